#include "app/terminal/output.h"

#include <errno.h>
#include <stdio.h>

#include "app/terminal/grid.h"
#include "core/format.h"
#include "publish/view_rows.h"
#include "state/tables/sort.h"

enum { FLUSH_BYTES = 1 << 16 };

struct output {
    FILE *file;
    struct buffer *target; /* in place of a file */
    const char *name;
    enum output_format format;
    int failure; /* errno of the first write that failed */
    bool is_blank;
    struct buffer pending, cell;
    struct arena arena;

    /* Between output_begin() and output_end(). */
    struct row_writer rows;
    struct grid *grid;
};

bool output_parse_format(const char *name, enum output_format *format, struct error *error)
{
    static const char *const NAMES[] = {
        [OUTPUT_TABLE] = "table", [OUTPUT_CSV] = "csv", [OUTPUT_JSON] = "json"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        if (strcmp(name, NAMES[i]) == 0) {
            *format = (enum output_format)i;
            return true;
        }
    }
    return error_set_as(error, ERROR_USAGE, "--format: '%s' is not table, csv or json", name);
}

struct output *output_open(const char *path, enum output_format format, struct error *error)
{
    FILE *file = path ? fopen(path, "we") : stdout;
    if (!file) {
        error_set(error, "%s: cannot write: %s", path, strerror(errno));
        return NULL;
    }
    struct output *output = memory_alloc(sizeof *output);
    *output = (struct output){.file = file, .format = format, .is_blank = true};
    output->name = arena_string(&output->arena, text_of(path ? path : "standard output"));
    return output;
}

struct output *output_open_buffer(struct buffer *target, enum output_format format)
{
    struct output *output = memory_alloc(sizeof *output);
    *output = (struct output){.target = target, .format = format, .is_blank = true};
    return output;
}

static void write_pending(struct output *output)
{
    struct buffer *pending = &output->pending;
    if (output->target)
        buffer_append_text(output->target, buffer_text(pending));
    else if (pending->length > 0 && !output->failure &&
             (fwrite(pending->bytes, pending->length, 1, output->file) != 1 ||
              fflush(output->file)))
        output->failure = errno;
    pending->length = 0;
}

static void flush_if_full(struct output *output)
{
    if (output->pending.length >= FLUSH_BYTES)
        write_pending(output);
}

bool output_flush(struct output *output, struct error *error)
{
    write_pending(output);
    return !output->failure ||
           error_set(error, "%s: cannot write: %s", output->name, strerror(output->failure));
}

enum output_format output_format_of(const struct output *output)
{
    return output->format;
}

bool output_close(struct output *output, struct error *error)
{
    write_pending(output);
    if (output->file && output->file != stdout && fclose(output->file) != 0 && !output->failure)
        output->failure = errno;
    bool written = output_flush(output, error);
    buffer_free(&output->pending);
    buffer_free(&output->cell);
    arena_free(&output->arena);
    memory_free(output);
    return written;
}

void output_line(struct output *output, struct text line)
{
    if (output->format == OUTPUT_TABLE)
        grid_escape(&output->pending, line);
    else
        buffer_append_text(&output->pending, line);
    buffer_append_byte(&output->pending, '\n');
    output->is_blank = false;
    flush_if_full(output);
}

void output_title(struct output *output, const char *title)
{
    if (output->format != OUTPUT_TABLE)
        return;
    if (!output->is_blank)
        buffer_append_byte(&output->pending, '\n');
    output_line(output, text_of(title));
}

static bool is_one_of(char byte, const char *set)
{
    return byte != '\0' && strchr(set, byte);
}

static bool looks_like_formula(struct text text)
{
    struct text trimmed = text_trim(text);
    return (text.length > 0 && is_one_of(text.bytes[0], "\t\r")) ||
           (trimmed.length > 0 && is_one_of(trimmed.bytes[0], "=+-@"));
}

/* Spreadsheets in other locales split on semicolons or tabs. Bare, an empty cell is NULL. */
static bool needs_quotes(struct text text)
{
    static const bool SPECIAL[UINT8_MAX + 1] = {[','] = true,  [';'] = true,  ['"'] = true,
                                                ['\t'] = true, ['\r'] = true, ['\n'] = true};
    bool found = text.length == 0;
    for (size_t i = 0; i < text.length; i++)
        found |= SPECIAL[(uint8_t)text.bytes[i]];
    return found;
}

static void write_csv_text(struct buffer *out, struct text text)
{
    bool quoted = needs_quotes(text);
    if (quoted)
        buffer_append_byte(out, '"');
    if (looks_like_formula(text))
        buffer_append_byte(out, '\'');
    if (!quoted) {
        buffer_append_text(out, text);
        return;
    }
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == '"')
            buffer_append_byte(out, '"');
        buffer_append_byte(out, text.bytes[i]);
    }
    buffer_append_byte(out, '"');
}

static bool is_number(struct type type, struct value value)
{
    if (type.id == TYPE_JSON && !value.is_null && value.text.length > 0)
        return is_one_of(value.text.bytes[0], "-0123456789");
    return type_is_number(type);
}

static struct text spell(struct output *output, struct type type, struct value value)
{
    output->cell.length = 0;
    format_text(&output->cell, type, value);
    return buffer_text(&output->cell);
}

static void write_csv_row(struct output *output, const struct value *values)
{
    for (size_t i = 0; i < output->rows.column_count; i++) {
        struct type type = output->rows.columns[i].type;
        if (i > 0)
            buffer_append_byte(&output->pending, ',');
        if (values[i].is_null)
            continue;
        if (type_storage(type) != STORAGE_TEXT || is_number(type, values[i]))
            format_text(&output->pending, type, values[i]);
        else
            write_csv_text(&output->pending, spell(output, type, values[i]));
    }
    buffer_append_byte(&output->pending, '\n');
}

void output_begin(struct output *output, const struct column *columns, size_t column_count)
{
    output->rows = row_writer_create(columns, column_count, &output->arena);
    output->is_blank = false;
    if (output->format == OUTPUT_TABLE) {
        output->grid = grid_create(column_count);
        for (size_t i = 0; i < column_count; i++)
            grid_add(output->grid, text_of(columns[i].name), false);
    } else if (output->format == OUTPUT_CSV) {
        for (size_t i = 0; i < column_count; i++) {
            write_csv_text(&output->pending, text_of(columns[i].name));
            buffer_append_byte(&output->pending, i + 1 < column_count ? ',' : '\n');
        }
    }
}

void output_row(struct output *output, const struct value *values)
{
    switch (output->format) {
    case OUTPUT_TABLE:
        for (size_t i = 0; i < output->rows.column_count; i++) {
            struct type type = output->rows.columns[i].type;
            grid_add(output->grid, spell(output, type, values[i]), is_number(type, values[i]));
        }
        break;
    case OUTPUT_CSV:
        write_csv_row(output, values);
        break;
    case OUTPUT_JSON:
        row_write_json(&output->pending, &output->rows, values);
        buffer_append_byte(&output->pending, '\n');
        break;
    }
    flush_if_full(output);
}

void output_end(struct output *output)
{
    if (output->grid) {
        while (grid_next_line(output->grid, &output->pending))
            flush_if_full(output);
        grid_destroy(output->grid);
        output->grid = NULL;
    }
    write_pending(output);
}

bool output_published(struct output *output, struct published *published,
                      const struct published_view *view, const struct page *page,
                      struct error *error)
{
    struct value *values = arena_array(&output->arena, view->column_count, sizeof *values);
    struct arena scratch = {0};
    bool valid = true;
    output_begin(output, view->columns, view->column_count);
    for (size_t i = 0; valid && i < page->count; i++) {
        valid = published_row_values(published, view, page->items[i], &scratch, values, error);
        if (valid)
            output_row(output, values);
        arena_reset(&scratch);
    }
    output_end(output);
    arena_free(&scratch);
    return valid;
}

/* One item per row, in the view's order, with the row's weight as its payload. */
static struct sort_item *sort_rows(const struct view_schema *view, const struct rowset *rows,
                                   struct value *values, struct arena *arena)
{
    struct sort_item *items = arena_array(arena, rows->row_count, sizeof *items);
    struct sort_item *item = items;
    struct buffer key = {0};
    for (size_t i = 0; i < rows->batch_count; i++) {
        const struct batch *batch = &rows->batches[i];
        for (size_t row = 0; row < batch->row_count; row++, item++) {
            key.length = 0;
            row_load(values, batch, row);
            row_encode(&key, view, values);
            item->key = arena_text(arena, buffer_text(&key));
            item->payload = batch_weight(batch, row);
        }
    }
    buffer_free(&key);
    sort_items(items, rows->row_count);
    return items;
}

void output_view(struct output *output, const struct view_schema *view, const struct rowset *rows,
                 const int64_t *stream_times)
{
    struct arena arena = {0};
    struct value *values = arena_array(&arena, view->column_count, sizeof *values);
    const struct sort_item *items = sort_rows(view, rows, values, &arena);

    output_begin(output, view_shown_columns(view, &arena), view->visible_count);
    for (size_t i = 0; i < rows->row_count && !output->failure; i++) {
        row_decode(values, view, items[i].key, &arena);
        row_finish(values, view, stream_times);
        for (int64_t copy = 0; copy < items[i].payload; copy++)
            output_row(output, values);
    }
    output_end(output);
    arena_free(&arena);
}
