/* tally init: a starting pipeline from sample files. */
#include <errno.h>
#include <pg_query.h>
#include <stdlib.h>

#include "app/command.h"
#include "core/json.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/files/file_layout.h"
#include "ingest/files/files.h"
#include "ingest/files/infer.h"
#include "ingest/values/names.h"

enum {
    NAME_BYTES_MAX = 63,      /* the SQL grammar cuts off the rest */
    STEM_CHARACTERS_MAX = 14, /* of a column's name within a view's */
    LEADERBOARDS_MAX = 3,
};

struct draft {
    struct buffer sql;
    struct arena arena;
    const char **names; /* of tables and views so far */
    size_t name_count;
};

/* A table, with its names as SQL spells them. */
struct draft_table {
    const char *stem, *name;
    struct sample sample;
    const struct column_guess *guesses;
    const char **stems, **columns; /* NULL for a column that cannot be declared */
};

/* Lower case, with one underscore for each run of punctuation. */
static const char *snake_case(struct arena *arena, struct text text)
{
    char *name = arena_bytes(arena, text.length + 1);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.bytes[i];
        if (is_letter(byte) || is_digit(byte) || byte >= 0x80)
            name[length++] = (char)(is_letter(byte) ? byte | 0x20 : byte);
        else if (length > 0 && name[length - 1] != '_')
            name[length++] = '_';
    }
    name[length - (length > 0 && name[length - 1] == '_')] = '\0';
    return name;
}

static const char *enclose(struct arena *arena, struct text text, char quote)
{
    char *quoted = arena_bytes(arena, 2 * text.length + 3), *end = quoted;
    *end++ = quote;
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == quote)
            *end++ = quote;
        *end++ = text.bytes[i];
    }
    *end++ = quote;
    *end = '\0';
    return quoted;
}

/* Quotes the name unless it is plain. The grammar knows which words are reserved. */
static const char *identifier(struct arena *arena, const char *name)
{
    bool is_plain = strcmp(name, snake_case(arena, text_of(name))) == 0 && !is_digit(name[0]);
    if (is_plain) {
        const PgQueryParseResult result =
            pg_query_parse(arena_printf(arena, "CREATE TABLE t (%s INT)", name));
        is_plain = !result.error && strcmp(name, "like") != 0;
        pg_query_free_parse_result(result);
    }
    return is_plain ? name : enclose(arena, text_of(name), '"');
}

static bool is_taken(const struct draft *draft, const char *name)
{
    for (size_t i = 0; i < draft->name_count; i++) {
        if (strcmp(draft->names[i], name) == 0)
            return true;
    }
    return false;
}

/* A name for a table or view that no other has. */
static const char *claim_name(struct draft *draft, const char *wish)
{
    struct text stem = text_of(wish);
    while (stem.length > NAME_BYTES_MAX - 16)
        stem = utf8_head(stem, utf8_length(stem) - 1);
    const char *name = wish = arena_string(&draft->arena, stem);
    for (int number = 2; is_taken(draft, name); number++)
        name = arena_printf(&draft->arena, "%s_%d", wish, number);
    draft->names = arena_extend(&draft->arena, draft->names, draft->name_count, sizeof name);
    return draft->names[draft->name_count++] = name;
}

static const char *table_stem(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    const char *stem = snake_case(arena, (struct text){base, strcspn(base, ".")});
    if (!stem[0] || !utf8_is_valid(text_of(stem)))
        return "events";
    return is_digit(stem[0]) ? arena_printf(arena, "t_%s", stem) : stem;
}

static bool is_control(char byte)
{
    return (unsigned char)byte < ' ' || byte == 0x7f;
}

/* The name under which a table finds this column and no other, or NULL. */
static const char *column_name(struct arena *arena, const struct sample *sample, size_t index)
{
    const struct text name = sample->columns[index].name;
    if (!sample->options.header && !sample->is_json)
        return arena_printf(arena, "column%zu", index + 1);
    for (size_t i = 0; i < sample->column_count; i++) {
        if (i != index && name_likeness(name, sample->columns[i].name))
            return NULL;
    }
    const char *plain = snake_case(arena, name);
    if (!sample->is_json && plain[0] && name_likeness(name, text_of(plain)))
        return strlen(plain) <= NAME_BYTES_MAX ? plain : NULL;
    for (size_t i = 0; i < name.length; i++) {
        if (is_control(name.bytes[i]))
            return NULL;
    }
    return name.length > 0 && name.length <= NAME_BYTES_MAX ? arena_string(arena, name) : NULL;
}

static bool name_columns(struct draft_table *table, struct arena *arena)
{
    const size_t count = table->sample.column_count;
    table->stems = arena_array(arena, count, sizeof *table->stems);
    table->columns = arena_array(arena, count, sizeof *table->columns);
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        const char *name = column_name(arena, &table->sample, i);
        if (!name)
            continue;
        table->columns[i] = identifier(arena, name);
        table->stems[i] = snake_case(arena, utf8_head(text_of(name), 2 * STEM_CHARACTERS_MAX));
        if (strlen(table->stems[i]) > NAME_BYTES_MAX - sizeof "total_")
            table->stems[i] = snake_case(arena, utf8_head(text_of(name), STEM_CHARACTERS_MAX));
        any = true;
    }
    return any;
}

static void write_option(struct draft *draft, const char **separator, const char *name,
                         const char *value)
{
    if (!value)
        return;
    const struct text text = text_of(strcmp(value, "\t") == 0 ? "\\t" : value);
    buffer_printf(&draft->sql, "%s%s = %s", *separator, name, enclose(&draft->arena, text, '\''));
    *separator = ",\n    ";
}

static void write_table(struct draft *draft, const struct draft_table *table, const char *file)
{
    struct buffer *sql = &draft->sql;
    const struct sample *sample = &table->sample;
    size_t last = sample->column_count - 1;
    while (!table->columns[last])
        last--;
    buffer_printf(sql, "\nCREATE TABLE %s (\n", table->name);
    for (size_t i = 0; i < sample->column_count; i++) {
        const struct column_guess *guess = &table->guesses[i];
        if (!table->columns[i])
            buffer_printf(sql,
                          "    -- column %zu is skipped: its name is empty, repeated or too long",
                          i + 1);
        else
            buffer_printf(sql, "    %s %s%s", table->columns[i], type_name(guess->type).text,
                          i < last ? "," : "");
        if (table->columns[i] && guess->doubt)
            buffer_printf(sql, "  -- %s", guess->doubt);
        buffer_append_byte(sql, '\n');
    }

    const char *const opening = ") WITH (\n    ", *separator = opening;
    write_option(draft, &separator, "file", file);
    write_option(draft, &separator, "encoding", sample->options.encoding);
    write_option(draft, &separator, "delimiter", sample->options.delimiter);
    write_option(draft, &separator, "quote", sample->options.quote);
    write_option(draft, &separator, "decimal", sample->options.decimal);
    write_option(draft, &separator, "date_format", sample->options.date_format);
    if (!sample->options.header)
        buffer_printf(sql, "%sheader = false\n);\n", separator);
    else
        buffer_append_string(sql, separator == opening ? ");\n" : "\n);\n");
}

/* The first column from `start` on that has the role, or NO_COLUMN. */
static size_t find_role(const struct draft_table *table, enum column_role role, size_t start)
{
    for (size_t i = start; i < table->sample.column_count; i++) {
        if (table->columns[i] && table->guesses[i].role == role)
            return i;
    }
    return NO_COLUMN;
}

/* Starts a view that counts rows and adds up the first measure, by `key` unless that is NULL. */
static void write_view(struct draft *draft, const struct draft_table *table, const char *wish,
                       const char *key)
{
    struct arena *arena = &draft->arena;
    buffer_printf(&draft->sql, "\nCREATE VIEW %s AS\nSELECT %s%scount(*) AS row_count",
                  identifier(arena, claim_name(draft, wish)), key ? key : "", key ? ", " : "");
    const size_t measure = find_role(table, ROLE_MEASURE, 0);
    if (measure != NO_COLUMN)
        buffer_printf(&draft->sql, ", sum(%s) AS %s", table->columns[measure],
                      identifier(arena, arena_printf(arena, "total_%s", table->stems[measure])));
    buffer_printf(&draft->sql, "\nFROM %s", table->name);
}

static void write_views(struct draft *draft, const struct draft_table *table)
{
    struct arena *arena = &draft->arena;
    write_view(draft, table, arena_printf(arena, "%s_summary", table->stem), NULL);
    buffer_append_string(&draft->sql, ";\n");

    size_t key = find_role(table, ROLE_CATEGORY, 0);
    if (key == NO_COLUMN)
        key = find_role(table, ROLE_LABEL, 0);
    for (size_t count = 0; key != NO_COLUMN && count < LEADERBOARDS_MAX; count++) {
        write_view(draft, table, arena_printf(arena, "top_%s", table->stems[key]),
                   table->columns[key]);
        buffer_printf(&draft->sql, "\nGROUP BY %s\nORDER BY count(*) DESC\nLIMIT 10;\n",
                      table->columns[key]);
        key = find_role(table, ROLE_CATEGORY, key + 1);
    }

    const size_t time = find_role(table, ROLE_TIME, 0);
    if (time == NO_COLUMN)
        return;
    write_view(draft, table, arena_printf(arena, "%s_by_day", table->stem),
               arena_printf(arena, "CAST(%s AS DATE) AS day", table->columns[time]));
    buffer_append_string(&draft->sql, "\nGROUP BY 1\nORDER BY 1 DESC\nLIMIT 14;\n");
}

static bool add_file(struct draft *draft, const char *path, struct text_options options,
                     struct error *error)
{
    struct arena *arena = &draft->arena;
    struct draft_table table = {0};
    if (!sample_read(path, options, arena, &table.sample, error) ||
        !(table.guesses = infer_columns(&table.sample, arena, error)))
        return false;
    if (!name_columns(&table, arena))
        return error_set(error, "%s: no column has a name of its own; try --no-header", path);
    table.stem = claim_name(draft, table_stem(arena, path));
    table.name = identifier(arena, table.stem);

    /* The pipeline could be saved anywhere, so only a full path is sure to hold. */
    char *full = file_list_is_regular((struct file_list){&(struct file_source){0, path}, 1})
                     ? realpath(path, NULL)
                     : NULL;
    write_table(draft, &table, full);
    free(full);
    write_views(draft, &table);
    return true;
}

static enum exit_status run(const struct arguments *arguments, struct error *error)
{
    const struct text_options options = {
        .delimiter = flag_text(arguments, "delimiter"),
        .quote = flag_text(arguments, "quote"),
        .encoding = flag_text(arguments, "encoding"),
        .date_format = flag_text(arguments, "date-format"),
        .decimal = flag_text(arguments, "decimal"),
        .header = !flag_given(arguments, "no-header"),
    };
    struct draft draft = {0};
    buffer_append_string(
        &draft.sql,
        "-- A start from `tally init`. Check the types, then write the views that you need.\n");
    bool ok = true;
    for (size_t i = 0; ok && i < arguments->operand_count; i++)
        ok = add_file(&draft, arguments->operands[i], options, error);
    if (ok && (fputs(buffer_string(&draft.sql), stdout) == EOF || fflush(stdout) != 0))
        ok = error_set(error, "cannot write the pipeline: %s", strerror(errno));
    buffer_free(&draft.sql);
    arena_free(&draft.arena);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static const struct flag FLAGS[] = {
    {"encoding", "NAME", "the files' encoding, if not UTF-8", NULL, NULL},
    {"delimiter", "TEXT", "if not a comma, semicolon, tab or pipe", NULL, NULL},
    {"quote", "CHAR", "if not a double quote; '' for none", NULL, NULL},
    {"no-header", NULL, "take the first row as data, whatever it looks like", NULL, NULL},
    {"date-format", "FORMAT", "such as %d/%m/%Y", NULL, NULL},
    {"decimal", "MARK", ". or ,", NULL, NULL},
    {0},
};

const struct command init_command = {
    .name = "init",
    .operands = "FILE ...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "write a starting pipeline from sample files",
    .details = "Prints a table for each file, with the types and options that its first 8 MB call\n"
               "for, and a few views. A column that could be read in two ways is left as TEXT.",
    .flags = FLAGS,
    .examples = "  tally init orders.csv > shop.sql\n"
                "  tally run shop.sql\n",
    .run = run,
};
