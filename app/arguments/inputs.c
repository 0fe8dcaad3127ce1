#include "app/arguments/inputs.h"

#include <glob.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/buffer.h"

struct resolver {
    const struct schema *schema;
    struct arena *arena;
    struct file_list files;
    bool reads_stdin;
};

static void add_file(struct resolver *resolver, size_t table, const char *path)
{
    struct file_list *files = &resolver->files;
    files->sources =
        arena_extend(resolver->arena, files->sources, files->count, sizeof *files->sources);
    files->sources[files->count++] =
        (struct file_source){table, arena_string(resolver->arena, text_of(path))};
}

static bool add_pattern(struct resolver *resolver, size_t table, const char *pattern,
                        struct error *error)
{
    if (strcmp(pattern, "-") == 0) {
        if (resolver->reads_stdin)
            return error_set_as(error, ERROR_USAGE, "standard input (-) can be read only once");
        resolver->reads_stdin = true;
    }
    /* A file may have brackets in its name. And after "TABLE=", not every shell expands a tilde. */
    if ((!strpbrk(pattern, "*?[") && pattern[0] != '~') || access(pattern, F_OK) == 0) {
        add_file(resolver, table, pattern);
        return true;
    }

    glob_t found;
    const int status = glob(pattern, GLOB_TILDE | GLOB_ERR, NULL, &found);
    for (size_t i = 0; status == 0 && i < found.gl_pathc; i++)
        add_file(resolver, table, found.gl_pathv[i]);
    globfree(&found);
    return status == 0 || error_set(error, "no file that can be read matches %s", pattern);
}

/* An exact match wins over one in another case. Returns table_count if there is neither. */
static size_t find_table(const struct schema *schema, struct text name)
{
    size_t found = schema->table_count;
    for (size_t i = 0; i < schema->table_count; i++) {
        if (text_equal(text_of(schema->tables[i].name), name))
            return i;
        if (text_equal_nocase(text_of(schema->tables[i].name), name))
            found = i;
    }
    return found;
}

static bool explain_operand(const struct schema *schema, const char *operand, struct error *error)
{
    struct buffer tables = {0};
    for (size_t i = 0; i < schema->table_count; i++)
        buffer_printf(&tables, "%s%s", i ? ", " : "", schema->tables[i].name);
    const char *names = tables.length ? buffer_string(&tables) : "none";
    const char *equals = strchr(operand, '=');
    if (equals)
        error_set(error, "%s: the pipeline has no table %.*s (its tables: %s)", operand,
                  (int)(equals - operand), operand, names);
    else
        error_set(error, "say which table %s is for, as TABLE=%s (the pipeline's tables: %s)",
                  operand, operand, names);
    buffer_free(&tables);
    return error_mark(error, ERROR_USAGE);
}

static bool add_operand(struct resolver *resolver, const char *operand, struct error *error)
{
    const struct schema *schema = resolver->schema;
    const char *equals = strchr(operand, '=');
    const struct text name = {operand, equals ? (size_t)(equals - operand) : 0};
    const size_t table = find_table(schema, name);
    if (table < schema->table_count && equals) {
        if (equals[1])
            return add_pattern(resolver, table, equals + 1, error);
        return error_set_as(error, ERROR_USAGE, "%s names no file", operand);
    }

    /* Paths hold equals signs too, as in logs/day=1/part.csv. */
    const bool is_path =
        !equals || memchr(name.bytes, '/', name.length) || access(operand, F_OK) == 0;
    if (is_path && schema->table_count == 1)
        return add_pattern(resolver, 0, operand, error);
    return explain_operand(schema, operand, error);
}

static bool has_file(struct file_list files, size_t table)
{
    for (size_t i = 0; i < files.count; i++) {
        if (files.sources[i].table == table)
            return true;
    }
    return false;
}

/* Stable, by each file's table. */
static void sort_files(struct file_list files, const uint64_t *table_ranks)
{
    struct file_source *unsorted = memory_copy(files.sources, files.count * sizeof *unsorted);
    for (size_t placed = 0, rank = 0; placed < files.count; rank++) {
        for (size_t i = 0; i < files.count; i++) {
            if (table_ranks[unsorted[i].table] == rank)
                files.sources[placed++] = unsorted[i];
        }
    }
    memory_free(unsorted);
}

static bool is_events(const struct schema *schema, size_t table)
{
    return schema->tables[table].primary_key.count == 0;
}

void inputs_take_turns(struct schema *schema, struct file_list files)
{
    /* A pipe may never end, so it counts as larger than any file. */
    double *sizes = memory_zeroed(schema->table_count, sizeof *sizes);
    for (size_t i = 0; i < files.count; i++) {
        struct stat status;
        const char *path = files.sources[i].path;
        bool is_regular =
            strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
        sizes[files.sources[i].table] += is_regular ? (double)status.st_size : INFINITY;
    }
    uint64_t *turns = memory_zeroed(schema->table_count, sizeof *turns);
    for (size_t table = 0; table < schema->table_count; table++) {
        for (size_t other = 0; other < schema->table_count; other++) {
            if (is_events(schema, other) != is_events(schema, table))
                turns[table] += is_events(schema, table);
            else
                turns[table] +=
                    sizes[other] == sizes[table] ? other <= table : sizes[other] < sizes[table];
        }
        schema->tables[table].turn = turns[table];
    }
    sort_files(files, turns);
    memory_free(turns);
    memory_free(sizes);
}

bool inputs_resolve(const struct schema *schema, const char *const *operands, size_t operand_count,
                    bool use_defaults, struct arena *arena, struct file_list *out,
                    struct error *error)
{
    struct resolver resolver = {.schema = schema, .arena = arena};
    bool ok = true;
    for (size_t i = 0; ok && i < operand_count; i++)
        ok = add_operand(&resolver, operands[i], error);
    for (size_t i = 0; use_defaults && ok && i < schema->table_count; i++) {
        if (schema->tables[i].file && !has_file(resolver.files, i))
            ok = add_pattern(&resolver, i, schema->tables[i].file, error);
    }
    if (ok && resolver.files.count == 0)
        return error_set_as(
            error, ERROR_USAGE,
            "there is nothing to read: name a file, as in %s=FILE, or give the table "
            "a `file` option",
            schema->table_count ? schema->tables[0].name : "TABLE");
    uint64_t *ranks = arena_array(arena, schema->table_count, sizeof *ranks);
    for (size_t table = 0; table < schema->table_count; table++)
        ranks[table] = is_events(schema, table);
    sort_files(resolver.files, ranks);
    *out = resolver.files;
    return ok;
}
