/* Delimited text to batches, in three passes: find the chunk's separators, pick a batch of rows
 * that have the right shape, then convert them a column at a time. */
#include <ctype.h>
#include <stdatomic.h>

#include "core/json.h"
#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/files/csv_column.h"
#include "ingest/files/escapes.h"
#include "ingest/files/plain.h"
#include "ingest/files/row_screen.h"
#include "ingest/files/sniff.h"
#include "ingest/files/split.h"
#include "ingest/files/totals.h"
#include "ingest/values/field.h"

enum { QUOTES_UNKNOWN, QUOTES_AS_NEEDED, QUOTES_EVERYTHING };

struct csv {
    struct chunk_decoder decoder;
    struct fault_handler handler;
    const struct table_schema *table;
    struct field_parser *parser;
    struct batch batch;
    struct arena arena;

    /* The chunk. */
    const char *bytes;
    const struct file_layout *layout;
    struct dialect dialect;
    const struct totals_habits *totals;
    const char *last_totals;
    _Atomic uint8_t *marks_seen;
    struct separators separators;
    bool is_utf8;
    bool seeks_any_label; /* in any field, and at either end of it */
    bool screens_rows;    /* or else each gets a closer look */
    size_t next_row, next_field;

    /* The batch. */
    uint32_t first_fields[BATCH_ROWS];
    const char *causes[BATCH_ROWS]; /* why a row is bad; all NULL between batches */
    uint8_t quotings[BATCH_ROWS];   /* per row, found when first needed */
    bool has_bad_rows;
    bool has_gaps; /* fields that belong to no row of it, or to no column */
    struct column_fields fields;
    struct arena scratch;

    struct row_screen screen; /* for `layout` */
};

static void start(struct chunk_decoder *decoder, const struct chunk *chunk)
{
    struct csv *csv = (struct csv *)decoder;
    csv->bytes = chunk->text.bytes;
    if (csv->layout != &chunk->part->layout)
        row_screen_prepare(&csv->screen, &chunk->part->layout);
    csv->layout = &chunk->part->layout;
    csv->dialect = chunk->dialect;
    csv->totals = &chunk->part->totals;
    csv->last_totals = chunk->last_totals;
    csv->marks_seen = chunk->part->marks_seen;
    csv->next_row = csv->next_field = 0;
    split_text(csv->fields.kernel, &csv->dialect, chunk->text, &csv->separators);
    csv->is_utf8 = !csv->separators.has_non_ascii || utf8_is_valid(chunk->text);
    csv->seeks_any_label = csv->table->text.totals == TOTALS_SKIP ||
                           csv->totals->verdicts[LABEL_QUALIFIED] == VERDICT_TOTALS;
    csv->screens_rows = csv->is_utf8 && csv->separators.tidy && !csv->seeks_any_label;
}

/* `field` counts from the start of the chunk. */
static struct bare_field bare_field_at(const struct csv *csv, size_t field)
{
    const struct dialect *dialect = &csv->dialect;
    const int32_t *end = &csv->separators.field_ends[field];
    const char *from = field == 0 ? csv->bytes : dialect_step_over(dialect, csv->bytes + end[-1]);
    const char *to = csv->bytes + end[0];
    return dialect_unwrap(dialect, (struct text){from, (size_t)(to - from)},
                          *to == dialect->line_break);
}

static bool are_empty(const struct csv *csv, size_t field, size_t end)
{
    while (field < end && text_trim(bare_field_at(csv, field).text).length == 0)
        field++;
    return field == end;
}

/* With one column, a row that spells its name may be a value, and so may "". */
static bool holds_no_data(struct csv *csv, struct text row, size_t first, size_t count)
{
    const struct file_layout *layout = csv->layout;
    if (layout->width == 1 && count == 1)
        return text_trim(row).length == 0;
    if (are_empty(csv, first, first + count))
        return true;
    if (!layout->names || count < layout->width || layout->width == 1)
        return false;
    const struct text second = text_trim(bare_field_at(csv, first + 1).text);
    return text_equal_nocase(second, layout->names[1]) &&
           file_layout_is_header(layout, dialect_read_row(&csv->dialect, row, &csv->scratch));
}

static bool may_have_label(const struct csv *csv, size_t first, size_t count)
{
    const struct totals_filter *labels = csv->screen.labels;
    for (size_t i = 0; i + 1 < count; i++) {
        const struct text text = text_trim(bare_field_at(csv, first + i).text);
        if (text.length >= 3 && totals_filter_passes(labels, text.bytes))
            return true;
        if (text.length >= 3 && csv->seeks_any_label &&
            totals_filter_passes(labels, text.bytes + text.length - 3))
            return true;
        if (text.length > 0 && csv->totals->verdicts[LABEL_QUALIFIED] != VERDICT_TOTALS)
            break;
    }
    return false;
}

static bool holds_totals(struct csv *csv, struct text row, size_t first, size_t count)
{
    const enum totals option = csv->table->text.totals;
    if (option == TOTALS_KEEP || !may_have_label(csv, first, count))
        return false;
    const struct row_fields fields = dialect_read_row(&csv->dialect, row, &csv->scratch);
    return row.bytes == csv->last_totals || totals_in_row(csv->totals, fields) ||
           (option == TOTALS_SKIP && totals_label_of(fields) == LABEL_BARE);
}

static bool check_row(const struct csv *csv, struct text row, size_t first, size_t count,
                      struct error *error)
{
    const struct file_layout *layout = csv->layout;
    if (!csv->is_utf8 && !utf8_is_valid(row))
        return file_encoding_error(&csv->table->text, error);
    for (size_t i = 0; !csv->separators.tidy && i < count; i++) {
        const char *fault = dialect_fault(&csv->dialect, bare_field_at(csv, first + i));
        if (fault)
            return error_set(error, "field %zu %s; %s", i + 1, fault,
                             escapes_advice(&csv->dialect, row));
    }
    if (count >= layout->width && are_empty(csv, first + layout->width, first + count))
        return true;

    const char *advice = "";
    if (count > layout->width)
        advice = "; a value that holds the delimiter, such as a decimal comma, must be quoted";
    else if (count == 1)
        advice = "; check the table's `delimiter` option";
    return error_set(error, "the row has %zu field%s, but the %s has %zu%s", count, plural(count),
                     layout->names ? "header" : "table", layout->width, advice);
}

/* Takes the next row, whatever its shape. Returns whether it has a place in the batch. */
static bool take_odd_row(struct csv *csv, struct span span, size_t place)
{
    const size_t first = csv->next_field;
    while (csv->separators.field_ends[csv->next_field++] != span.end)
        continue;
    csv->next_row++;

    const struct text row = span_text(csv->bytes, span);
    const size_t count = csv->next_field - first;
    if (holds_no_data(csv, row, first, count))
        return false;
    struct error error;
    if (holds_totals(csv, row, first, count)) {
        if (csv->table->text.totals == TOTALS_SKIP)
            return false;
        csv->causes[place] = "this looks like a row of totals, which would count its rows twice; "
                             "set totals = 'skip', or totals = 'keep' if it is data";
    } else if (!check_row(csv, row, first, count, &error)) {
        csv->causes[place] = arena_string(&csv->scratch, text_of(error.message));
    }
    csv->has_bad_rows = csv->causes[place] != NULL;
    return true;
}

/* Takes rows for as long as they plainly have the right shape. Returns the batch's new size. */
static size_t take_plain_rows(struct csv *csv, struct span *restrict rows, size_t count)
{
    const struct separators separators = csv->separators;
    if (!csv->screens_rows)
        return count;
    const char *bytes = csv->bytes;
    const size_t width = csv->layout->width;
    size_t row = csv->next_row, field = csv->next_field;
    /* A chunk ends with a row, so while there are fields left, there is a row left. */
    for (; count < BATCH_ROWS && field + width <= separators.field_count; count++) {
        const int32_t *end = &separators.row_ends[row];
        if (separators.field_ends[field + width - 1] != end[0] ||
            !row_screen_clears(&csv->screen, bytes + end[-1] + 1,
                               bytes + separators.field_ends[field]))
            break;
        memcpy(&rows[count], end - 1, sizeof *rows);
        csv->first_fields[count] = (uint32_t)field;
        field += width;
        row++;
    }
    csv->next_row = row;
    csv->next_field = field;
    return count;
}

/* Tells the handler of the bad rows, and returns how many others it has listed in `kept`. */
static size_t sift_rows(struct csv *csv, struct span *rows, size_t count, uint16_t *kept)
{
    size_t kept_count = 0;
    for (size_t row = 0; row < count; row++) {
        if (!csv->causes[row]) {
            rows[kept_count] = rows[row];
            kept[kept_count++] = (uint16_t)row;
        } else if (!csv->handler.bad_row(csv->handler.context, rows[row], csv->causes[row])) {
            csv->next_row = csv->separators.row_count;
            break;
        }
    }
    memset(csv->causes, 0, sizeof csv->causes);
    csv->has_bad_rows = false;
    return kept_count;
}

/* A row of the wrong shape ends the batch, as its last row, and has no fields to convert. */
static size_t take_rows(struct csv *csv, struct span *rows)
{
    const size_t first_field = csv->next_field;
    size_t count = 0;
    while (!csv->has_bad_rows && (count = take_plain_rows(csv, rows, count)) < BATCH_ROWS &&
           csv->next_row < csv->separators.row_count) {
        const int32_t *end = &csv->separators.row_ends[csv->next_row];
        rows[count] = (struct span){end[-1], end[0]};
        csv->first_fields[count] = (uint32_t)csv->next_field;
        count += take_odd_row(csv, rows[count], count);
    }
    csv->has_gaps =
        csv->has_bad_rows || csv->next_field - first_field != count * csv->layout->width;
    return count;
}

/* Where there is nothing to strip, and the rows' fields follow each other with none between. */
static void gather_plain(struct csv *csv, size_t place)
{
    struct column_fields *fields = &csv->fields;
    const int32_t *before = csv->separators.field_ends + csv->first_fields[0] + place - 1;
    const char *bytes = csv->bytes;
    const size_t count = fields->count, width = csv->layout->width;
#pragma GCC unroll 4
    for (size_t row = 0; row < count; row++) {
        const uint64_t span = plain_word((const char *)&before[row * width]);
        fields->tails[row] = plain_word(bytes + (span >> 32) - 8);
        memcpy(&fields->spans[row], &span, sizeof span);
    }
}

/* Where the only things to strip are the '\r' of a line break, and quotes at the very ends. */
static void gather_tidy(struct csv *csv, size_t place)
{
    struct column_fields *fields = &csv->fields;
    const int32_t *ends = csv->separators.field_ends + place;
    const unsigned char *bytes = (const unsigned char *)csv->bytes;
    const bool may_end_line = place + 1 == csv->layout->width;
    const int quote = fields->quote;
    for (size_t row = 0; row < fields->count; row++) {
        const int32_t *end = ends + csv->first_fields[row];
        struct span span = {end[-1], end[0]};
        if (may_end_line && bytes[span.end] == '\n') {
            while (span.end - 1 > span.before && bytes[span.end - 1] == '\r')
                span.end--;
        }
        const bool quoted = bytes[span.before + 1] == quote;
        fields->spans[row] = (struct span){span.before + quoted, span.end - quoted};
        fields->tails[row] = plain_word(csv->bytes + span.end - quoted - 8);
    }
}

static void gather_any(struct csv *csv, size_t place)
{
    struct column_fields *fields = &csv->fields;
    for (size_t row = 0; row < fields->count; row++) {
        const struct text text = bare_field_at(csv, csv->first_fields[row] + place).text;
        const int32_t offset = (int32_t)(text.bytes - csv->bytes);
        fields->spans[row] = (struct span){offset - 1, offset + (int32_t)text.length};
        fields->tails[row] = plain_word(text.bytes + text.length - 8);
    }
}

static void gather(struct csv *csv, size_t place)
{
    const struct separators *separators = &csv->separators;
    const struct file_layout *layout = csv->layout;
    if (!separators->tidy || csv->dialect.padded)
        gather_any(csv, place);
    else if (csv->has_gaps || separators->has_quotes ||
             (separators->has_returns && place + 1 == layout->width))
        gather_tidy(csv, place);
    else
        gather_plain(csv, place);
}

/* Each spelling is fine by itself, so the verdict is on the file, whichever comes first. */
static void check_marks(struct csv *csv, size_t column, const uint16_t *unusual, size_t count)
{
    const struct column *declared = &csv->table->columns[column];
    const bool takes_three_places =
        type_storage(declared->type) == STORAGE_REAL ||
        (declared->type.id == TYPE_DECIMAL && declared->type.scale >= 3);
    if (!takes_three_places || csv->table->text.decimal)
        return;
    const unsigned marks = csv_column_marks(&csv->fields, unusual, count);
    _Atomic uint8_t *seen = &csv->marks_seen[column];
    if (!(marks & ~(unsigned)atomic_load(seen)) ||
        (atomic_fetch_or(seen, marks) | marks) != MARKS_IN_CONFLICT)
        return;
    struct error error;
    error_set(
        &error,
        "column %s has numbers like 2,5 or 1.000.000, so those like 1.234 could be thousands; "
        "set decimal = ',' or decimal = '.'",
        declared->name);
    csv->handler.bad_file(csv->handler.context, error.message);
}

static bool needs_quotes(const struct dialect *dialect, struct text text)
{
    return text.length == 0 || text_trim(text).length < text.length ||
           memchr(text.bytes, dialect->quote, text.length) ||
           memchr(text.bytes, '\n', text.length) || memchr(text.bytes, '\r', text.length) ||
           memmem(text.bytes, text.length, dialect->delimiter.bytes, dialect->delimiter.length);
}

/* A writer that quotes every field, needed or not, has no other way to write NULL. */
static bool quotes_everything(const struct csv *csv, size_t row)
{
    const struct file_layout *layout = csv->layout;
    bool needlessly = false;
    for (size_t i = 0; i < layout->width; i++) {
        const struct bare_field field = bare_field_at(csv, csv->first_fields[row] + i);
        if (!field.quoted)
            return false;
        needlessly = needlessly || !needs_quotes(&csv->dialect, field.text);
    }
    return needlessly && layout->width > 1;
}

/* Whether the field's quotes say that it is text, even if it spells NULL. */
static bool quotes_count(struct csv *csv, size_t row, struct bare_field field)
{
    const char *null = csv->table->text.null;
    if (!field.quoted ||
        (field.text.length > 0 && !(null && text_equal(field.text, text_of(null)))))
        return field.quoted;
    if (!csv->quotings[row])
        csv->quotings[row] = quotes_everything(csv, row) ? QUOTES_EVERYTHING : QUOTES_AS_NEEDED;
    return csv->quotings[row] == QUOTES_AS_NEEDED;
}

static void convert_column(struct csv *csv, size_t column)
{
    gather(csv, csv->layout->fields[column]);
    struct vector *vector = &csv->batch.columns[column];
    uint16_t unusual[BATCH_ROWS];
    const size_t count = csv_column_convert(csv->table, column, field_parser_spelling(csv->parser),
                                            &csv->fields, vector, unusual);
    for (size_t i = 0; i < count; i++) {
        const size_t row = unusual[i];
        if (csv->causes[row])
            continue;
        const struct bare_field field = {span_text(csv->bytes, csv->fields.spans[row]),
                                         column_field_is_quoted(&csv->fields, row)};
        const struct text text = dialect_unescape(&csv->dialect, field, &csv->scratch);
        struct value value;
        struct error error;
        if (field_from_text(csv->parser, column, text, quotes_count(csv, row, field), &value,
                            &error)) {
            vector_set(vector, row, value);
        } else {
            const bool looks_quoted = csv->dialect.quote == NO_QUOTE && scan_peek(&text) == '"';
            csv->causes[row] = arena_printf(
                &csv->scratch, "%s%s", error.message,
                looks_quoted ? "; the table's quote = '' makes its quotes part of it" : "");
            csv->has_bad_rows = true;
        }
    }
    check_marks(csv, column, unusual, count);
}

static struct batch *next(struct chunk_decoder *decoder, struct span rows[BATCH_ROWS])
{
    struct csv *csv = (struct csv *)decoder;
    const struct table_schema *table = csv->table;
    if (csv->next_row == csv->separators.row_count)
        return NULL;
    arena_reset(&csv->scratch);
    field_parser_reset(csv->parser);
    memset(csv->quotings, QUOTES_UNKNOWN, sizeof csv->quotings);

    size_t count = take_rows(csv, rows);
    csv->fields.count = count - csv->has_bad_rows;
    csv->fields.bytes = csv->bytes;
    csv->fields.quote = csv->dialect.quote;
    csv->fields.has_backslashes = csv->dialect.backslashes;
    csv->fields.has_doubled_quotes = csv->separators.has_doubled_quotes;
    for (size_t column = 0; column < table->column_count; column++) {
        if (!csv_column_is_ignored(&table->columns[column]))
            convert_column(csv, column);
    }

    if (csv->has_bad_rows) {
        uint16_t kept[BATCH_ROWS];
        count = sift_rows(csv, rows, count, kept);
        for (size_t column = 0; column < table->column_count; column++) {
            struct vector *vector = &csv->batch.columns[column];
            if (!csv_column_is_ignored(&table->columns[column]))
                vector_gather(vector, vector, kept, count);
        }
    }
    batch_resize(&csv->batch, count);
    return &csv->batch;
}

static void destroy(struct chunk_decoder *decoder)
{
    struct csv *csv = (struct csv *)decoder;
    field_parser_destroy(csv->parser);
    separators_free(&csv->separators);
    arena_free(&csv->scratch);
    arena_free(&csv->arena);
    memory_free(csv);
}

struct chunk_decoder *csv_decoder_create(const struct table_schema *table,
                                         struct fault_handler handler, struct error *error)
{
    struct field_parser *parser = field_parser_create(table, error);
    if (!parser)
        return NULL;
    struct csv *csv = memory_zeroed(1, sizeof *csv);
    csv->decoder = (struct chunk_decoder){start, next, destroy};
    csv->handler = handler;
    csv->table = table;
    csv->fields.kernel = split_best_kernel();
    csv->parser = parser;

    const size_t width = table_batch_width(table);
    struct type *types = arena_array(&csv->arena, width, sizeof *types);
    for (size_t i = 0; i < width; i++)
        types[i] = table_batch_type(table, i);
    csv->batch = batch_create(&csv->arena, types, width);
    return &csv->decoder;
}
