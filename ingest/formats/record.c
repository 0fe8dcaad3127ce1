#include "ingest/formats/record.h"

#include <sys/param.h>

#include "core/memory.h"
#include "ingest/formats/column_builder.h"
#include "ingest/formats/unpack.h"

enum { GATHERED_BYTES_MAX = 4 << 20 };

/* A good record, and where its rows begin. */
struct origin {
    int64_t partition, offset;
    size_t tag;
    size_t first_row;
};

struct record_decoder {
    struct column_builder builder;
    enum record_format format;

    struct origin *origins;
    size_t origin_count, origin_capacity;
    size_t byte_count;     /* of the records decoded since it was last empty */
    size_t last_row_count; /* of the last record: the best guess at the next one's */

    struct batch batch; /* the last taken: a window on the gathered columns */
    size_t batch_start;
    size_t taken_count;
};

bool record_seal_matters(const struct table_schema *table)
{
    return table_has_mask(table) || table->text.date_format || table->text.decimal ||
           table->text.null;
}

struct record_decoder *record_decoder_create(const struct table_schema *table,
                                             enum record_format format, struct error *error)
{
    struct record_decoder *decoder = memory_zeroed(1, sizeof *decoder);
    decoder->format = format;
    decoder->batch.columns = memory_zeroed(table_batch_width(table), sizeof(struct vector));
    if (builder_init(&decoder->builder, table, error))
        return decoder;
    record_decoder_destroy(decoder);
    return NULL;
}

void record_decoder_destroy(struct record_decoder *decoder)
{
    if (!decoder)
        return;
    builder_free(&decoder->builder);
    memory_free(decoder->origins);
    memory_free(decoder->batch.columns);
    memory_free(decoder);
}

bool record_decoder_has_rows(const struct record_decoder *decoder)
{
    return decoder->taken_count < decoder->builder.row_count;
}

bool record_decoder_has_room(const struct record_decoder *decoder)
{
    if (!record_decoder_has_rows(decoder))
        return true;
    return decoder->taken_count == 0 && decoder->byte_count < GATHERED_BYTES_MAX &&
           decoder->builder.row_count + decoder->last_row_count <= BATCH_ROWS;
}

static bool looks_like_json(struct text value)
{
    struct text trimmed = text_trim(value);
    return trimmed.length > 0 && (trimmed.bytes[0] == '{' || trimmed.bytes[0] == '[');
}

static bool looks_like_msgpack(struct text value)
{
    struct unpacker in = unpacker_of(value);
    struct unpacker head = in;
    struct item root;
    return unpack_item(&head, &root) && (root.kind == ITEM_MAP || root.kind == ITEM_ARRAY) &&
           unpack_skip(&in, 1) && in.at == in.end;
}

/* A Protobuf message nearly always opens with field 1, in one of its four wire types. */
static bool looks_like_protobuf(struct text value)
{
    unsigned char first = (unsigned char)value.bytes[0];
    return first == 0x08 || first == 0x09 || first == 0x0a || first == 0x0d;
}

/* Replaces the message about a record that failed, if it is in another format altogether. */
static void name_foreign_format(enum record_format format, struct text value, struct error *error)
{
    const char *advice = "which tally does not read: send MessagePack or JSON";
    if (looks_like_json(value)) {
        if (format != RECORD_JSON)
            error_set(error, "the record is JSON: give the table the option format = 'json'");
    } else if (looks_like_msgpack(value)) {
        if (format != RECORD_MSGPACK)
            error_set(error,
                      "the record is MessagePack: give the table the option format = 'msgpack'");
    } else if (value.length > 5 && value.bytes[0] == 0) {
        error_set(error, "the record looks like Avro or Protobuf for a schema registry, %s",
                  advice);
    } else if (text_starts_with_string(value, "Obj\x01") ||
               text_starts_with_string(value, "\xc3\x01")) {
        error_set(error, "the record is Avro, %s", advice);
    } else if (looks_like_protobuf(value)) {
        error_set(error, "the record looks like Protobuf, %s", advice);
    }
}

static bool read_value(struct record_decoder *decoder, struct text value, struct error *error)
{
    if (value.length == 0)
        return error_set(error, "the record is empty");
    if (value.length > RECORD_BYTES_MAX)
        return error_set(error, "the record has %zu bytes, and the limit is %d MiB", value.length,
                         RECORD_BYTES_MAX >> 20);
    if (decoder->format == RECORD_JSON ? builder_json(&decoder->builder, value, error)
                                       : builder_msgpack(&decoder->builder, value, error))
        return true;
    name_foreign_format(decoder->format, value, error);
    return false;
}

static bool read_row_of_key(struct record_decoder *decoder, const struct record *record,
                            struct error *error)
{
    struct column_builder *builder = &decoder->builder;
    size_t row = builder->row_count;
    if (!read_value(decoder, record->value, error))
        return false;
    if (builder->row_count > row + 1)
        return error_set(error, "a table with a primary key takes one row a record, no batches");
    return builder->row_count == row || !record->key.bytes ||
           builder_check_key(builder, record->key, row, error);
}

static void fill_keyed_columns(struct column_builder *builder, const struct record *record,
                               size_t row)
{
    struct vector *keyed = &builder->columns[builder->table->column_count];
    keyed[KEYED_TIMESTAMP].integers[row] = record->timestamp;
    keyed[KEYED_PARTITION].integers[row] = record->partition;
    keyed[KEYED_OFFSET].integers[row] = record->offset;
    keyed[KEYED_DELETED].integers[row] = record->is_tombstone;
}

static void start_afresh(struct record_decoder *decoder)
{
    builder_truncate(&decoder->builder, 0);
    decoder->origin_count = decoder->byte_count = decoder->taken_count = 0;
}

bool record_decode(struct record_decoder *decoder, const struct record *record, struct error *error)
{
    struct column_builder *builder = &decoder->builder;
    if (decoder->taken_count > 0) {
        assert(!record_decoder_has_rows(decoder));
        start_afresh(decoder);
    }
    builder_choose_fields(builder, record->seal);
    decoder->byte_count += record->value.length;

    size_t first = builder->row_count;
    bool is_keyed = builder->table->primary_key.count > 0;
    bool is_good;
    if (record->is_tombstone)
        is_good = builder_tombstone(builder, record->key, error);
    else if (is_keyed)
        is_good = read_row_of_key(decoder, record, error);
    else
        is_good = read_value(decoder, record->value, error);
    size_t row_count = builder->row_count - first;
    if (!is_good || row_count == 0) {
        builder_truncate(builder, first);
        return is_good;
    }

    for (size_t i = 0; is_keyed && i < row_count; i++)
        fill_keyed_columns(builder, record, first + i);
    if (decoder->origin_count == decoder->origin_capacity)
        decoder->origins = memory_grow(decoder->origins, &decoder->origin_capacity,
                                       decoder->origin_count + 1, sizeof *decoder->origins);
    decoder->origins[decoder->origin_count++] =
        (struct origin){record->partition, record->offset, record->tag, first};
    decoder->last_row_count = row_count;
    return true;
}

struct batch *record_decoder_take(struct record_decoder *decoder)
{
    const struct column_builder *builder = &decoder->builder;
    size_t start = decoder->taken_count;
    size_t left = builder->row_count - start;
    if (left == 0)
        return NULL;
    struct batch *batch = &decoder->batch;
    batch->row_count = MIN(left, BATCH_ROWS);
    batch->column_count = builder->width;
    batch->weights = NULL;
    for (size_t i = 0; i < builder->width; i++)
        batch->columns[i] = vector_slice(builder->columns[i], start, batch->row_count);
    decoder->batch_start = start;
    decoder->taken_count += batch->row_count;
    return batch;
}

struct record_place record_decoder_place(const struct record_decoder *decoder, size_t row)
{
    row += decoder->batch_start;
    assert(row < decoder->taken_count);
    size_t low = 0;
    size_t high = decoder->origin_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (decoder->origins[middle].first_row <= row)
            low = middle;
        else
            high = middle;
    }
    const struct origin *origin = &decoder->origins[low];
    size_t end = high < decoder->origin_count ? origin[1].first_row : decoder->builder.row_count;
    return (struct record_place){
        .partition = origin->partition,
        .offset = origin->offset,
        .tag = origin->tag,
        .row = row - origin->first_row,
        .row_count = end - origin->first_row,
    };
}

struct text *record_split(enum record_format format, struct text value, struct arena *arena,
                          size_t *count)
{
    struct text *pieces = format == RECORD_JSON ? split_json(value, arena, count)
                                                : split_msgpack(value, arena, count);
    if (pieces)
        return pieces;
    *count = 1;
    return arena_copy(arena, &value, sizeof value);
}
