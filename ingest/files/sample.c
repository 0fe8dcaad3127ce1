#include "ingest/files/sample.h"

#include "core/json.h"
#include "core/utf8.h"
#include "ingest/files/file_layout.h"
#include "ingest/files/sniff.h"
#include "ingest/files/stream.h"
#include "ingest/values/loose.h"

struct head {
    const char *name;
    struct text text;
    bool is_whole;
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
    out->text = utf8_without_mark(arena_text(arena, buffer_text(&bytes)));
    out->is_whole = result == STREAM_END;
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
        if (column && key[1].kind != JSON_NULL)
            add_value(column, arena_text(arena, value), arena);
    }
    buffer_free(&nested);
    sample->row_count++;
}

static void read_json_lines(struct text rest, struct sample *sample, struct arena *arena)
{
    struct json_parser *parser = json_parser_create();
    while (rest.length > 0) {
        const char *end = memchr(rest.bytes, '\n', rest.length);
        const size_t length = end ? (size_t)(end - rest.bytes) + 1 : rest.length;
        const struct json_node *root = json_parse(parser, text_before(rest, length));
        if (root && root->kind == JSON_OBJECT)
            add_object(sample, root, arena);
        rest = text_after(rest, length);
    }
    json_parser_destroy(parser);
}

/* What one delimiter makes of the first rows. */
struct shape {
    struct dialect dialect;
    size_t count, rows; /* the commonest number of fields, and how many rows have it */
    size_t filled;      /* the most that those rows use */
};

static struct shape measure(struct dialect dialect, struct text rest)
{
    struct arena scratch = {0};
    struct row_fields rows[HEADER_LINES_MAX];
    size_t count = 0;
    while (count < HEADER_LINES_MAX && rest.length > 0) {
        rows[count] = dialect_read_row(&dialect, rest, &scratch);
        rest = text_after(rest, rows[count].length);
        count += rows[count].filled > 0;
    }
    struct shape best = {.dialect = dialect};
    for (size_t i = 0; i < count; i++) {
        struct shape shape = {.dialect = dialect, .count = rows[i].count};
        for (size_t j = 0; j < count; j++) {
            shape.rows += rows[j].count == shape.count;
            if (rows[j].count == shape.count && rows[j].filled > shape.filled)
                shape.filled = rows[j].filled;
        }
        if (shape.rows > best.rows || (shape.rows == best.rows && shape.count > best.count))
            best = shape;
    }
    arena_free(&scratch);
    return best;
}

/* The delimiter that cuts the most rows alike into several fields. */
static struct shape choose_shape(struct dialect dialect, struct text text)
{
    if (dialect.delimiter.length > 0)
        return measure(dialect, text);
    struct shape best = {0};
    for (const char *delimiter = USUAL_DELIMITERS; *delimiter; delimiter++) {
        dialect.delimiter = (struct text){delimiter, 1};
        const struct shape shape = measure(dialect, text);
        const bool is_better = best.count <= 1 || shape.rows > best.rows ||
                               (shape.rows == best.rows && shape.count > best.count);
        if (best.count == 0 || (shape.count > 1 && is_better))
            best = shape;
    }
    return best;
}

/* Names are not numbers or dates, bar the odd year. */
static bool looks_like_header(struct row_fields row)
{
    size_t years = 0;
    for (size_t i = 0; i < row.filled; i++) {
        const struct text text = loose_trim(row.texts[i]);
        struct value value;
        if (!loose_temporal(text, TYPE_TIMESTAMP, &(struct spelling){0}, &value.integer))
            return false;
        if (loose_number(text, type_of(TYPE_DOUBLE), 0, &value))
            continue;
        if (!(value.real >= 1900 && value.real <= 2100))
            return false;
        years++;
    }
    return years == 0 || (years > 1 && years < row.filled);
}

/* Takes the first row that is full, and the titles above it, if that row is a header. */
static struct row_fields take_header(const struct shape *shape, struct text *rest,
                                     struct arena *arena)
{
    struct text below = *rest;
    for (size_t line = 0; line < HEADER_LINES_MAX && below.length > 0; line++) {
        const struct row_fields row = dialect_read_row(&shape->dialect, below, arena);
        below = text_after(below, row.length);
        const bool is_title = row.count != shape->count
                                  ? row.filled <= 2 && row.filled < shape->filled
                                  : row.filled <= shape->filled / 2;
        if (is_title)
            continue;
        if (!looks_like_header(row))
            break;
        *rest = below;
        return row;
    }
    return (struct row_fields){0};
}

static bool read_delimited(struct head head, struct sample *sample, struct arena *arena,
                           struct error *error)
{
    struct text_options *options = &sample->options;
    struct dialect dialect;
    if (!dialect_from_options(options, &dialect, error))
        return false;
    dialect.line_break = file_line_break(head.text);
    const struct shape shape = choose_shape(dialect, head.text);
    struct text rest = head.text;
    struct row_fields header = {0};
    if (options->header)
        header = take_header(&shape, &rest, arena);
    options->header = header.filled > 0;
    if (!options->header && !options->delimiter)
        options->delimiter = arena_string(arena, shape.dialect.delimiter);

    const size_t width = options->header ? header.filled : shape.count;
    if (width > SAMPLE_COLUMNS_MAX)
        return error_set(error, "it has more than %d columns", SAMPLE_COLUMNS_MAX);
    sample->column_count = width;
    sample->columns = arena_array(arena, width, sizeof *sample->columns);
    for (size_t i = 0; i < header.filled; i++)
        sample->columns[i].name = loose_trim(header.texts[i]);

    const struct file_layout layout = {.names = header.texts, .width = width};
    struct arena scratch = {0};
    while (rest.length > 0) {
        const struct row_fields row = dialect_read_row(&shape.dialect, rest, &scratch);
        rest = text_after(rest, row.length);
        if (row.filled > 0 && row.filled <= width && row.count >= width &&
            (row.terminated || head.is_whole) && !file_layout_is_header(&layout, row)) {
            for (size_t i = 0; i < row.filled; i++)
                add_value(&sample->columns[i], arena_text(arena, row.texts[i]), arena);
            sample->row_count++;
        }
        arena_reset(&scratch);
    }
    arena_free(&scratch);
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

    out->is_json = file_is_json_lines(head.name, head.text);
    if (!out->is_json)
        return read_delimited(head, out, arena, error);
    read_json_lines(head.text, out, arena);
    return out->column_count > 0 || error_set(error, "no line holds a JSON object");
}

bool sample_read(const char *path, struct text_options options, struct arena *arena,
                 struct sample *out, struct error *error)
{
    *out = (struct sample){.options = options};
    return read_sample(path, arena, out, error) || error_prefix(error, "%s: ", path);
}
