#include "ingest/files/inference/sample.h"

#include "core/json.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/files/escapes.h"
#include "ingest/files/file_layout.h"
#include "ingest/files/header_rows.h"
#include "ingest/files/sniff.h"
#include "ingest/files/stream.h"
#include "ingest/values/loose.h"

struct head {
    const char *name;
    struct text text;
    bool is_whole;
    bool is_alone; /* and no other file follows it in an archive */
};

static bool read_head(const char *path, const char *encoding, struct arena *arena, struct head *out,
                      struct error *error)
{
    struct stream *stream = stream_open(path, encoding, error);
    if (!stream)
        return false;
    struct buffer name = {0}, bytes = {0};
    enum stream_result result = stream_next_member(stream, &name, error);
    while (result != STREAM_END && result != STREAM_FAILED && bytes.length < SAMPLE_BYTES)
        result = stream_read(stream, &bytes, 1 << 16, -1, error);
    out->name = arena_string(arena, buffer_text(&name));
    if (result == STREAM_END && bytes.length > 0)
        buffer_append_byte(&bytes, file_line_break(buffer_text(&bytes)));
    out->text = utf8_without_mark(arena_text(arena, buffer_text(&bytes)));
    out->is_whole = result == STREAM_END;
    out->is_alone = out->is_whole && stream_next_member(stream, &name, error) == STREAM_END;
    buffer_free(&name);
    buffer_free(&bytes);
    stream_close(stream);
    return result != STREAM_FAILED;
}

static void add_value(struct sample_column *column, struct text value, struct arena *arena)
{
    if (text_trim(value).length == 0)
        return;
    column->values = arena_extend(arena, column->values, column->value_count, sizeof value);
    column->values[column->value_count++] = value;
}

/* Adds the column if it is new. Returns NULL if there are too many. */
static struct sample_column *column_named(struct sample *sample, struct text name,
                                          struct arena *arena)
{
    for (size_t i = 0; i < sample->column_count; i++) {
        if (text_equal(sample->columns[i].name, name))
            return &sample->columns[i];
    }
    if (sample->column_count == SAMPLE_COLUMNS_MAX)
        return NULL;
    sample->columns =
        arena_extend(arena, sample->columns, sample->column_count, sizeof *sample->columns);
    sample->columns[sample->column_count] = (struct sample_column){.name = arena_text(arena, name)};
    return &sample->columns[sample->column_count++];
}

static void add_object(struct sample *sample, const struct json_node *object, struct arena *arena)
{
    struct buffer nested = {0};
    const struct json_node *key = json_first(object);
    for (size_t i = 0; i < object->count; i++, key = json_next(key + 1)) {
        struct sample_column *column = column_named(sample, key->text, arena);
        struct text value = key[1].text;
        if (key[1].kind == JSON_ARRAY || key[1].kind == JSON_OBJECT) {
            nested.length = 0;
            json_write(&nested, key + 1);
            value = buffer_text(&nested);
        }
        if (column && key[1].kind != JSON_NULL) {
            add_value(column, arena_text(arena, value), arena);
            column->has_strings |= key[1].kind == JSON_STRING;
        }
    }
    buffer_free(&nested);
    sample->row_count++;
}

static void read_json_lines(struct text rest, struct sample *sample, struct arena *arena)
{
    struct json_parser *parser = json_parser_create();
    const char line_break = file_line_break(rest);
    while (rest.length > 0) {
        const char *end = memchr(rest.bytes, line_break, rest.length);
        const size_t length = end ? (size_t)(end - rest.bytes) + 1 : rest.length;
        const struct json_node *root = json_parse(parser, text_before(rest, length));
        if (root && root->kind == JSON_OBJECT)
            add_object(sample, root, arena);
        rest = text_after(rest, length);
    }
    json_parser_destroy(parser);
}

/* A lone "Total" far down the file could be data, unless it is the last row. */
static bool set_totals_aside(struct sample *sample, struct row_fields row)
{
    const bool is_totals = totals_in_row(&sample->habits, row);
    if (is_totals && totals_label_of(row) == LABEL_BARE &&
        sample->habits.verdicts[LABEL_BARE] == VERDICT_UNSEEN)
        sample->unsure_totals++;
    else
        sample->sure_totals += is_totals;
    const bool skips = sample->sure_totals > 0 || (is_totals && sample->unsure_totals == 1);
    sample->options.totals = skips ? TOTALS_SKIP : TOTALS_REFUSE;
    return is_totals;
}

static void add_fields(struct sample *sample, struct row_fields row, struct arena *arena)
{
    const size_t width = sample->column_count;
    const struct file_layout layout = {.names = sample->outline.header.texts, .width = width};
    if (row.filled == 0 || (width > 1 && file_layout_is_header(&layout, row)) ||
        set_totals_aside(sample, row) || row.filled > width || row.count < width)
        return;
    for (size_t i = 0; i < row.filled; i++)
        add_value(&sample->columns[i], arena_text(arena, row.texts[i]), arena);
    sample->row_count++;
}

/* Returns what is left of a row that is cut short. */
static struct text read_rows(struct text rest, bool is_whole, struct sample *sample,
                             struct arena *arena)
{
    struct arena scratch = {0};
    while (rest.length > 0) {
        const struct row_fields row = dialect_read_row(&sample->outline.dialect, rest, &scratch);
        if (!row.terminated && !is_whole)
            break;
        rest = text_after(rest, row.length);
        add_fields(sample, row, arena);
        arena_reset(&scratch);
    }
    arena_free(&scratch);
    return rest;
}

void sample_add_row(struct sample *sample, struct text row, struct arena *arena)
{
    if (!utf8_is_valid(row))
        return;
    if (sample->is_json)
        read_json_lines(row, sample, arena);
    else
        read_rows(row, true, sample, arena);
}

bool sample_any_value(const struct sample_column *column, bool (*test)(struct text trimmed))
{
    for (size_t i = 0; i < column->value_count; i++) {
        if (test(loose_trim(column->values[i])))
            return true;
    }
    return false;
}

static bool has_single_quotes(struct row_fields header)
{
    for (size_t i = 0; i < header.filled; i++) {
        struct text name = row_field(header, i);
        if (!scan_byte(&name, '\'') || !text_ends_with(name, text_of("'")))
            return false;
    }
    return header.filled > 0;
}

/* Quotes and escapes hide separators, so the outline is found again if they are not the usual. */
static bool find_outline(struct sample *sample, struct arena *arena, struct error *error)
{
    struct outline *outline = &sample->outline;
    struct text_options *options = &sample->options;
    if (!outline_find(options, sample->text, arena, outline, error))
        return false;
    if (!options->quote && has_single_quotes(outline->header))
        options->quote = "'";
    else if (!options->escape && escapes_matter(&outline->dialect, sample->text) &&
             escapes_fit_better(outline->dialect, outline->width, sample->text))
        options->escape = "\\";
    else
        return true;
    return find_outline(sample, arena, error);
}

static bool read_delimited(struct head head, struct sample *sample, struct arena *arena,
                           struct error *error)
{
    if (!find_outline(sample, arena, error))
        return false;
    const struct outline *outline = &sample->outline;
    if (outline->width > SAMPLE_COLUMNS_MAX)
        return error_set(error, "it has more than %d columns", SAMPLE_COLUMNS_MAX);

    /* A header is found again by its names. Without one, the table has to be told. */
    struct text_options *options = &sample->options;
    options->header = outline->header.filled > 0;
    if (!options->header && !options->delimiter)
        options->delimiter = arena_string(arena, outline->dialect.delimiter);
    if (!options->header || outline->title_lines + HEADER_ROWS_MAX > HEADER_LINES_MAX)
        options->skip = outline->title_lines;

    sample->column_count = outline->width;
    sample->columns = arena_array(arena, outline->width, sizeof *sample->columns);
    for (size_t i = 0; i < outline->header.filled; i++)
        sample->columns[i].name = loose_trim(outline->header.texts[i]);
    const struct text body = text_after(head.text, outline->body);
    sample->habits = totals_survey(&outline->dialect, TOTALS_SKIP, body, head.is_whole);
    sample->text.length -= read_rows(body, head.is_whole, sample, arena).length;
    return true;
}

static bool read_sample(const char *path, struct arena *arena, struct sample *out,
                        struct error *error)
{
    struct head head;
    if (!read_head(path, out->options.encoding, arena, &head, error))
        return false;
    if (text_trim(head.text).length == 0)
        return error_set(error, "it is empty");
    /* Not to end in the middle of a character. */
    const char *last = memrchr(head.text.bytes, file_line_break(head.text), head.text.length);
    if (!head.is_whole && last)
        head.text.length = (size_t)(last - head.text.bytes) + 1;
    if (!file_check_is_text(&out->options, head.text, error))
        return false;
    if (!utf8_is_valid(head.text))
        return error_set(error,
                         "the text is not %s; name its encoding, such as --encoding gbk or "
                         "--encoding windows-1252",
                         out->options.encoding ? out->options.encoding : "UTF-8");

    out->text = head.text;
    out->is_whole = head.is_alone;
    out->is_json = file_is_json_lines(head.name, head.text);
    if (!out->is_json)
        return read_delimited(head, out, arena, error);
    read_json_lines(head.text, out, arena);
    return out->column_count > 0 ||
           error_set(error,
                     "no line holds a JSON object; `jq -c '.[]'` makes such lines from an array");
}

bool sample_read(const char *path, struct text_options options, struct arena *arena,
                 struct sample *out, struct error *error)
{
    *out = (struct sample){.options = options};
    return read_sample(path, arena, out, error) || error_prefix(error, "%s: ", path);
}
