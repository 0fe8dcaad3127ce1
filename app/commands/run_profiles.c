#include "app/commands/run_profiles.h"

#include "app/terminal/profile_output.h"
#include "publish/profiles/tag_table.h"

static struct tag_table *gather(const struct schema *schema, struct engine *engine)
{
    struct tag_table *table = tag_table_create(schema);
    int64_t *stream_times = arena_array(&table->arena, schema->table_count, sizeof *stream_times);
    for (size_t i = 0; i < schema->table_count; i++)
        stream_times[i] = engine_stream_time(engine, i);
    for (size_t i = 0; i < table->views.count; i++) {
        struct rowset rows = {0};
        engine_read_view(engine, (size_t)(table->schemas[i] - schema->views), &rows);
        tag_table_add(table, i, &rows, stream_times);
        rowset_free(&rows);
    }
    tag_table_consolidate(table);
    return table;
}

static void print_users(struct profile_output *printer, const struct tag_table *table,
                        const struct text *users, size_t count)
{
    struct arena arena = {0};
    for (size_t i = 0; i < count; i++) {
        struct profile profile = tag_table_profile(table, users[i], &arena);
        profile_output_add(printer, &profile);
        arena_reset(&arena);
    }
    arena_free(&arena);
    profile_output_end(printer);
}

static bool print_named(const struct arguments *arguments, struct tag_table *table,
                        struct output *output, struct error *error)
{
    struct text *users = NULL;
    size_t count = 0;
    for (const char *id; (id = flag_nth(arguments, "profile", count)); count++) {
        if (!dictionary_find(&table->users, text_of(id)))
            return error_set(error, "user '%s' has no profile", id);
        users = arena_extend(&table->arena, users, count, sizeof *users);
        users[count] = text_of(id);
    }
    print_users(profile_output_begin(output), table, users, count);
    return true;
}

bool run_print_profiles(const struct arguments *arguments, const struct schema *schema,
                        struct engine *engine, struct output *output, struct error *error)
{
    struct tag_table *table = gather(schema, engine);
    bool printed = true;
    if (flag_given(arguments, "profile")) {
        printed = print_named(arguments, table, output, error);
    } else {
        struct profile tags = tag_table_all_tags(table, &table->arena);
        print_users(profile_output_begin_wide(output, &tags), table,
                    dictionary_sorted_keys(&table->users, &table->arena), table->users.count);
    }
    tag_table_destroy(table);
    return printed;
}
