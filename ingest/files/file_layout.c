#include "ingest/files/file_layout.h"

#include <sys/param.h>

#include "core/json.h"
#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/files/header_rows.h"
#include "ingest/files/sniff.h"
#include "ingest/files/titles.h"
#include "ingest/values/names.h"

#define NO_FIELD SIZE_MAX
#define SEVERAL_FIELDS (SIZE_MAX - 1)

static size_t find_field(struct row_fields row, const char *name)
{
    size_t found = NO_FIELD;
    int best = 0;
    for (size_t i = 0; i < row.filled; i++) {
        const int score = name_likeness(row.texts[i], text_of(name));
        if (score > 0 && score >= best)
            found = score > best ? i : SEVERAL_FIELDS;
        best = MAX(score, best);
    }
    return found;
}

bool file_layout_is_header(const struct file_layout *layout, struct row_fields row)
{
    if (!layout->names || row.filled != layout->width)
        return false;
    for (size_t i = 0; i < row.filled; i++) {
        if (!name_likeness(row.texts[i], layout->names[i]))
            return false;
    }
    return true;
}

/* One attempt at a file's layout. */
struct search {
    const struct table_schema *table;
    size_t stored_count;
    struct text head;
    bool is_whole;
    struct file_layout layout;
    struct text delimiters[sizeof USUAL_DELIMITERS - 1];
    size_t delimiter_count;
    struct arena scratch;
    size_t starts[HEADER_LINES_MAX]; /* of the lines tried so far */
    size_t line_count;

    /* The line that names the most columns, to explain a failure. */
    struct row_fields best;
    size_t best_matches, best_line;
};

static size_t count_matches(const struct table_schema *table, struct row_fields row)
{
    size_t matches = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        matches += !column->generated && find_field(row, column->name) != NO_FIELD;
    }
    return matches;
}

static bool explain_missing_header(const struct search *search, struct error *error)
{
    const struct table_schema *table = search->table;
    if (search->best.filled == 0)
        return error_set(error, "it is empty, but table %s expects a header", table->name);

    struct buffer names = {0}, missing = {0};
    for (size_t i = 0; i < search->best.filled && names.length < 600; i++) {
        const struct text name = search->best.texts[i];
        buffer_append_string(&names, i ? ", " : "");
        buffer_append_text(&names, name);
    }
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column->generated && find_field(search->best, column->name) == NO_FIELD)
            buffer_printf(&missing, "%s%s", missing.length ? ", " : "", column->name);
    }

    if (!utf8_is_valid(buffer_text(&names)))
        file_encoding_error(&table->text, error);
    else if (search->best_matches > 0 && table_has_mask(table)) /* the line could be a row */
        error_set(error, "the header on line %zu lacks %.600s, which table %s declares",
                  search->best_line, buffer_string(&missing), table->name);
    else if (search->best_matches > 0)
        error_set(error,
                  "the header on line %zu lacks %.600s, which table %s declares; it has %.700s",
                  search->best_line, buffer_string(&missing), table->name, buffer_string(&names));
    else
        error_set(error,
                  "no header names the columns of table %s (%.600s); set header = false if the "
                  "file has none, or `delimiter` if that is not a comma, semicolon, tab or pipe",
                  table->name, buffer_string(&missing));
    buffer_free(&names);
    buffer_free(&missing);
    return false;
}

static bool adopt_header(struct search *search, struct row_fields row, struct arena *arena,
                         struct error *error)
{
    const struct table_schema *table = search->table;
    struct file_layout *layout = &search->layout;
    layout->dialect.padded |= row.indented;
    layout->width = row.filled;
    layout->names = arena_array(arena, row.filled, sizeof *layout->names);
    for (size_t i = 0; i < row.filled; i++)
        layout->names[i] = arena_text(arena, text_trim(row.texts[i]));

    layout->fields = arena_array(arena, table->column_count, sizeof *layout->fields);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        layout->fields[i] = column->generated ? NO_FIELD : find_field(row, column->name);
        if (layout->fields[i] == SEVERAL_FIELDS)
            return error_set(error, "the header names %s more than once", column->name);
    }
    return true;
}

/* The last `count` lines that were reached, as one header. */
static struct row_fields read_header(struct search *search, const struct dialect *dialect,
                                     size_t count)
{
    struct row_fields rows[HEADER_ROWS_MAX];
    for (size_t i = 0; i < count; i++) {
        const size_t start = search->starts[search->line_count - count + i];
        rows[i] = dialect_read_row(dialect, text_after(search->head, start), &search->scratch);
    }
    return count == 1 ? rows[0] : header_rows_join(rows, count, &search->scratch);
}

struct attempt {
    struct row_fields header;
    size_t rows, matches;
};

/* Tries each delimiter and height of header, and leaves the best delimiter in the layout. */
static struct attempt read_best_header(struct search *search)
{
    struct dialect dialect = search->layout.dialect;
    struct attempt best = {0};
    for (size_t rows = 1; rows <= MIN(search->line_count, HEADER_ROWS_MAX); rows++) {
        for (size_t i = 0; i < search->delimiter_count; i++) {
            dialect.delimiter = search->delimiters[i];
            const struct row_fields header = read_header(search, &dialect, rows);
            const size_t matches = count_matches(search->table, header);
            if (best.rows == 0 || matches > best.matches) {
                best = (struct attempt){header, rows, matches};
                search->layout.dialect = dialect;
            }
            if (matches == search->stored_count)
                return best;
        }
    }
    return best;
}

/* The length of the line at layout.body with its break, or 0 if it has not all arrived. */
static size_t line_length(const struct search *search)
{
    const struct text rest = text_after(search->head, search->layout.body);
    const char *end = memchr(rest.bytes, search->layout.dialect.line_break, rest.length);
    if (end)
        return (size_t)(end - rest.bytes) + 1;
    return search->is_whole ? rest.length : 0;
}

static enum layout_result take_header(struct search *search, struct attempt attempt,
                                      struct arena *arena, struct error *error)
{
    struct file_layout *layout = &search->layout;
    const struct text above =
        text_before(search->head, search->starts[search->line_count - attempt.rows]);
    layout->body += attempt.header.length;
    const struct row_fields below = dialect_read_row(
        &layout->dialect, text_after(search->head, layout->body), &search->scratch);
    if (!below.terminated && !search->is_whole)
        return LAYOUT_NEEDS_MORE;
    layout->body += header_rows_is_rule(below) ? below.length : 0;
    return adopt_header(search, attempt.header, arena, error) &&
                   titles_check(search->table, text_after(above, search->starts[0]), layout, error)
               ? LAYOUT_FOUND
               : LAYOUT_FAILED;
}

static enum layout_result find_header(struct search *search, struct arena *arena,
                                      struct error *error)
{
    struct file_layout *layout = &search->layout;
    while (search->line_count < HEADER_LINES_MAX) {
        const size_t length = line_length(search);
        if (length == 0 && !search->is_whole)
            return LAYOUT_NEEDS_MORE;
        if (length == 0)
            break;

        search->starts[search->line_count++] = layout->body;
        const struct attempt attempt = read_best_header(search);
        if (!attempt.header.terminated && !search->is_whole)
            return LAYOUT_NEEDS_MORE;
        if (attempt.matches == search->stored_count)
            return take_header(search, attempt, arena, error);
        if (attempt.matches > search->best_matches || search->best.filled == 0) {
            search->best = attempt.header;
            search->best_matches = attempt.matches;
            search->best_line = search->table->text.skip + search->line_count;
        }
        layout->body += length;
    }
    explain_missing_header(search, error);
    return LAYOUT_FAILED;
}

/* Takes the delimiter that gives the first row one field per column, or else a comma. */
static enum layout_result choose_delimiter(struct search *search, struct error *error)
{
    struct file_layout *layout = &search->layout;
    struct text rest = text_after(search->head, layout->body);
    while (text_starts_with_string(rest, "\n") || text_starts_with_string(rest, "\r"))
        rest = text_after(rest, 1);

    struct dialect dialect = layout->dialect;
    size_t fitting = 0;
    for (size_t i = 0; i < search->delimiter_count; i++) {
        dialect.delimiter = search->delimiters[i];
        const struct row_fields row = dialect_read_row(&dialect, rest, &search->scratch);
        if (!row.terminated && !search->is_whole)
            return LAYOUT_NEEDS_MORE;
        if (row.filled <= search->stored_count && row.count >= search->stored_count) {
            layout->dialect = dialect;
            /* One space could be part of a value. Several in step are the writer's habit. */
            layout->dialect.padded |= row.indented && row.filled > 2;
            fitting++;
        }
    }
    if (fitting <= 1)
        return LAYOUT_FOUND;
    error_set(error, "more than one delimiter fits the first row; set the table's `delimiter`");
    return LAYOUT_FAILED;
}

/* A line such as "sep=;" is there for Excel. Above a header it is just a title. */
static void skip_separator_hint(struct search *search)
{
    const size_t length = line_length(search);
    struct text line = text_before(text_after(search->head, search->layout.body), length);
    if (scan_word(&line, text_of("sep=")) && text_trim(line).length <= 1)
        search->layout.body += length;
}

static enum layout_result lay_out_by_position(struct search *search, struct arena *arena,
                                              struct error *error)
{
    skip_separator_hint(search);
    if (search->stored_count > 1) {
        const enum layout_result result = choose_delimiter(search, error);
        if (result != LAYOUT_FOUND)
            return result;
    }
    struct file_layout *layout = &search->layout;
    const struct table_schema *table = search->table;
    layout->fields = arena_array(arena, table->column_count, sizeof *layout->fields);
    for (size_t i = 0; i < table->column_count; i++)
        layout->fields[i] = table->columns[i].generated ? NO_FIELD : layout->width++;
    return LAYOUT_FOUND;
}

/* Without a header, a first field that looks like JSON may well be one. */
static bool may_start_with_json_field(const struct table_schema *table)
{
    return !table->text.header && type_storage(table->columns[0].type) == STORAGE_TEXT &&
           (table->text.delimiter || table->columns[0].type.id != TYPE_TEXT ||
            table->column_count == 1);
}

static enum layout_result detect(struct search *search, const char *name, struct arena *arena,
                                 struct error *error)
{
    const struct table_schema *table = search->table;
    struct file_layout *layout = &search->layout;
    if (!dialect_from_options(&table->text, &layout->dialect, error) ||
        !file_check_is_text(&table->text, search->head, error))
        return LAYOUT_FAILED;

    search->delimiters[0] = layout->dialect.delimiter;
    search->delimiter_count = table->text.delimiter ? 1 : COUNT_OF(search->delimiters);
    for (size_t i = 0; !table->text.delimiter && i < search->delimiter_count; i++)
        search->delimiters[i] = (struct text){&USUAL_DELIMITERS[i], 1};
    layout->dialect.delimiter = search->delimiters[0];
    layout->dialect.line_break = file_line_break(search->head);
    layout->body = search->head.length - utf8_without_mark(search->head).length;

    /* A last '\r' could yet be followed by '\n'. */
    const bool may_be_crlf = layout->dialect.line_break == '\r' &&
                             line_length(search) == search->head.length - layout->body;
    const bool is_blank = text_trim(text_after(search->head, layout->body)).length == 0;
    if (!search->is_whole && (line_length(search) == 0 || may_be_crlf || is_blank))
        return LAYOUT_NEEDS_MORE;

    for (size_t line = 0; line < table->text.skip; line++) {
        layout->body += line_length(search);
        if (!search->is_whole && line_length(search) == 0)
            return LAYOUT_NEEDS_MORE;
    }
    const struct text rest = text_after(search->head, layout->body);
    if (file_is_json_lines(name, may_start_with_json_field(table) ? text_of("") : rest)) {
        layout->is_json = true;
        layout->dialect.quote = NO_QUOTE;
        return LAYOUT_FOUND;
    }
    return table->text.header ? find_header(search, arena, error)
                              : lay_out_by_position(search, arena, error);
}

enum layout_result file_layout_detect(const struct table_schema *table, const char *name,
                                      struct text head, bool is_whole, struct arena *arena,
                                      struct file_layout *out, struct error *error)
{
    struct search search = {.table = table, .head = head, .is_whole = is_whole};
    if (head.length == 0)
        search.head = text_of("");
    if (head.length >= HEADER_BYTES_MAX) {
        search.head.length = HEADER_BYTES_MAX;
        search.is_whole = true;
    }
    for (size_t i = 0; i < table->column_count; i++)
        search.stored_count += !table->columns[i].generated;

    const enum layout_result result = detect(&search, name, arena, error);
    arena_free(&search.scratch);
    *out = search.layout;
    return result;
}
