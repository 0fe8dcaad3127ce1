#include "app/commands/init_table.h"

#include "app/commands/init_names.h"
#include "ingest/values/names.h"

/* That this many ids all differ says something about those to come. */
enum { KEY_ROWS_MIN = 20 };

/* A column, constraint or option, a comment on it, or both. */
struct item {
    const char *text, *comment;
};

struct items {
    struct item *items;
    size_t count;
};

struct statement {
    struct init_table *table;
    struct arena *arena;
    struct items columns, options;
};

static void add_item(struct arena *arena, struct items *list, const char *text, const char *comment)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof *list->items);
    list->items[list->count++] = (struct item){text, comment};
}

static void write_items(struct buffer *sql, struct items list)
{
    size_t end = list.count;
    while (end > 0 && !list.items[end - 1].text)
        end--;
    for (size_t i = 0; i < list.count; i++) {
        const struct item item = list.items[i];
        buffer_append_string(sql, "    ");
        if (item.text)
            buffer_printf(sql, "%s%s%s", item.text, i + 1 < end ? "," : "",
                          item.comment ? "  " : "");
        if (item.comment)
            buffer_printf(sql, "-- %s", item.comment);
        buffer_append_byte(sql, '\n');
    }
}

static void add_option(struct statement *statement, const char *name, const char *value,
                       const char *comment)
{
    if (!value)
        return;
    struct arena *arena = statement->arena;
    const struct text text = text_of(strcmp(value, "\t") == 0 ? "\\t" : value);
    add_item(arena, &statement->options,
             arena_printf(arena, "%s = %s", name, enclose(arena, text, '\'')), comment);
}

static void add_stored_columns(struct statement *statement)
{
    const struct init_table *table = statement->table;
    struct arena *arena = statement->arena;
    for (size_t i = 0; i < table->file->sample.column_count; i++) {
        struct column_guess guess = table->inference.guesses[i];
        if (i == table->inference.time_column && table->keeps_time_as_written) {
            guess.type = type_of(TYPE_TEXT);
            guess.note = "as written, so that each row counts on the day that it names";
        }
        if (table->names[i])
            add_item(arena, &statement->columns,
                     arena_printf(arena, "%s %s", identifier(arena, table->names[i]),
                                  type_name(guess.type).text),
                     guess.note);
        else
            add_item(arena, &statement->columns, NULL,
                     arena_printf(arena,
                                  "column %zu is skipped: its name is empty, repeated or too long",
                                  i + 1));
    }
}

/* Returns its name. */
static const char *add_generated_column(struct statement *statement, const char *suffix,
                                        const char *type, const char *operand)
{
    const struct init_table *table = statement->table;
    struct arena *arena = statement->arena;
    struct name_list used = {0};
    for (size_t i = 0; i < table->file->sample.column_count; i++)
        name_list_add(arena, &used, table->names[i] ? table->names[i] : "");
    const char *stem = snake_case(arena, text_of(table->names[table->inference.time_column]));
    const char *name = unused_name(arena, &used, arena_printf(arena, "%s_%s", stem, suffix));
    add_item(arena, &statement->columns,
             arena_printf(arena, "%s %s GENERATED ALWAYS AS (CAST(%s AS %s)) STORED",
                          identifier(arena, name), type, operand, type),
             NULL);
    return name;
}

static void add_time(struct statement *statement)
{
    struct init_table *table = statement->table;
    struct arena *arena = statement->arena;
    const size_t column = table->inference.time_column;
    if (column == NO_COLUMN)
        return;
    const char *time = table->names[column], *spelt = identifier(arena, time);
    table->day = arena_printf(arena, "CAST(%s AS DATE)", spelt);
    if (table->keeps_time_as_written) {
        const char *date = arena_printf(arena, "left(trim(%s), %d)", spelt, ISO_DATE_LENGTH);
        table->day = identifier(arena, add_generated_column(statement, "day", "DATE", date));
        time = table->inference.guesses[column].offsets.casts
                   ? add_generated_column(statement, "instant", "TIMESTAMPTZ", spelt)
                   : NULL;
    }
    /* The option is a list of names. */
    if (table->inference.is_event_time && time && !strpbrk(time, ",\""))
        add_option(statement, "time", time, NULL);
}

/* As user_id is for users. */
static bool is_named_for_table(struct arena *arena, const char *column, const char *table)
{
    struct text stem = text_of(snake_case(arena, text_of(column)));
    if (!text_ends_with(stem, text_of("id")))
        return false;
    stem.length -= strlen("id");
    stem.length -= text_ends_with(stem, text_of("_"));
    const size_t at = stem.length > 0 ? text_find(text_of(table), stem) : NOT_FOUND;
    return at != NOT_FOUND &&
           (!table[at + stem.length] || strcmp(table + at + stem.length, "s") == 0);
}

/* A key makes a row replace those before it. So it is only declared where the whole file bears it
 * out, and more than chance speaks for it. */
static void add_key(struct statement *statement)
{
    const struct init_table *table = statement->table;
    const struct sample *sample = &table->file->sample;
    struct arena *arena = statement->arena;
    size_t key = 0;
    while (key < sample->column_count &&
           !(table->names[key] && table->inference.guesses[key].role == ROLE_ID))
        key++;
    if (key == sample->column_count)
        return;

    const char *name = table->names[key];
    const bool leads = name_likeness(text_of(name), text_of("id")) ||
                       (key == 0 && sample->row_count >= KEY_ROWS_MIN);
    const bool is_sure = sample->is_whole && (is_named_for_table(arena, name, table->stem) ||
                                              (leads && !table->inference.is_event_time));
    const char *constraint = arena_printf(arena, "PRIMARY KEY (%s)", identifier(arena, name));
    if (is_sure)
        add_item(arena, &statement->columns, constraint,
                 "unique in the file; a later row would replace one with the same key");
    else
        add_item(arena, &statement->columns, NULL,
                 arena_printf(arena,
                              "%s fits the sample; add it if a later row should replace "
                              "one with the same key",
                              constraint));
}

static void add_file_options(struct statement *statement)
{
    const struct init_file *file = statement->table->file;
    const struct text_options *options = &statement->table->inference.options;
    struct arena *arena = statement->arena;
    add_option(statement, "file", file->full_path, NULL);
    add_option(statement, "format", file->sample.is_json ? "json" : NULL, NULL);
    add_option(statement, "encoding", options->encoding, NULL);
    if (options->skip > 0)
        add_item(arena, &statement->options, arena_printf(arena, "skip = %zu", options->skip),
                 NULL);
    if (!options->header && !file->sample.is_json)
        add_item(arena, &statement->options, "header = false", NULL);
    add_option(statement, "delimiter", options->delimiter, NULL);
    add_option(statement, "quote", options->quote, NULL);
    add_option(statement, "escape", options->escape, NULL);
    add_option(statement, "decimal", options->decimal, NULL);
    add_option(statement, "date_format", options->date_format, NULL);
    add_option(statement, "totals", options->totals == TOTALS_SKIP ? "skip" : NULL,
               "the file has rows of totals");
    add_option(statement, "leading_zeros",
               options->leading_zeros == LEADING_ZEROS_REFUSE ? "refuse" : NULL,
               "so that a code like 00501 never becomes 501");
}

void init_table_write(struct init_table *table, struct arena *arena, struct buffer *sql)
{
    struct statement statement = {.table = table, .arena = arena};
    add_stored_columns(&statement);
    add_file_options(&statement);
    add_time(&statement);
    add_key(&statement);

    buffer_printf(sql, "\nCREATE TABLE %s (\n", table->name);
    write_items(sql, statement.columns);
    if (statement.options.count > 0) {
        buffer_append_string(sql, ") WITH (\n");
        write_items(sql, statement.options);
    }
    buffer_append_string(sql, ");\n");
}
