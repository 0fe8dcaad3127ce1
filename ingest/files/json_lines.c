/* Each line of a JSON Lines file is a record, decoded as those in Kafka are. */
#include "core/json.h"
#include "core/memory.h"
#include "ingest/files/chunk_decoder.h"
#include "ingest/files/sniff.h"
#include "ingest/formats/record.h"

struct json_lines {
    struct chunk_decoder decoder;
    struct fault_handler handler;
    struct record_decoder *records;
    const struct chunk *chunk;
    size_t offset;
};

static void start(struct chunk_decoder *decoder, const struct chunk *chunk)
{
    struct json_lines *lines = (struct json_lines *)decoder;
    lines->chunk = chunk;
    lines->offset = 0;
}

static bool decode_line(struct json_lines *lines, struct span span, struct error *error)
{
    const struct text line = text_trim(span_text(lines->chunk->text.bytes, span));
    if (line.length == 0)
        return true;
    if (line.bytes[0] != '{')
        return error_set(error, "expected one JSON object on each line; `jq -c '.[]'` makes that "
                                "from an array");
    /* A row's place is handed back with it, so the span travels there. */
    const struct record record = {.value = line, .partition = span.before, .offset = span.end};
    if (record_decode(lines->records, &record, error))
        return true;
    return !utf8_is_valid(line) && file_encoding_error(&lines->chunk->part->table->text, error);
}

static struct batch *next(struct chunk_decoder *decoder, struct span rows[BATCH_ROWS])
{
    struct json_lines *lines = (struct json_lines *)decoder;
    const struct text text = lines->chunk->text;
    const char line_break = lines->chunk->part->layout.dialect.line_break;
    struct batch *batch = record_decoder_take(lines->records);
    while (!batch && lines->offset < text.length) {
        const char *end = rawmemchr(text.bytes + lines->offset, line_break);
        const struct span span = {(int32_t)lines->offset - 1, (int32_t)(end - text.bytes)};
        lines->offset = (size_t)span.end + 1;

        struct error error;
        if (!decode_line(lines, span, &error) &&
            !lines->handler.bad_row(lines->handler.context, span, error.message))
            lines->offset = text.length;
        if (lines->offset == text.length || !record_decoder_has_room(lines->records))
            batch = record_decoder_take(lines->records);
    }
    for (size_t row = 0; batch && row < batch->row_count; row++) {
        const struct record_place place = record_decoder_place(lines->records, row);
        rows[row] = (struct span){(int32_t)place.partition, (int32_t)place.offset};
    }
    return batch;
}

static void destroy(struct chunk_decoder *decoder)
{
    record_decoder_destroy(((struct json_lines *)decoder)->records);
    memory_free(decoder);
}

struct chunk_decoder *json_lines_decoder_create(const struct table_schema *table,
                                                struct fault_handler handler, struct error *error)
{
    struct record_decoder *records = record_decoder_create(table, RECORD_JSON, error);
    if (!records)
        return NULL;
    struct json_lines *lines = memory_alloc(sizeof *lines);
    *lines = (struct json_lines){{start, next, destroy}, handler, records, NULL, 0};
    return &lines->decoder;
}
