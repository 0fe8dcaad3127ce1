#include "ingest/formats/encode.h"

#include <endian.h>
#include <math.h>

#include "core/calendar.h"
#include "core/cpu.h"
#include "core/fold.h"
#include "core/format.h"
#include "core/format_number.h"
#include "core/memory.h"
#include "ingest/formats/pack.h"
#include "ingest/formats/record.h"
#include "ingest/formats/record_key.h"

enum { NUMBER_BYTES_MAX = 5, SHORT_NAME_BYTES = 16 };

struct encoded_column {
    size_t index;
    struct type type;
    bool is_integer;  /* of at most 64 bits */
    struct text lead; /* what precedes its value in a row; SHORT_NAME_BYTES are readable */
    const struct vector *vector;

    /* In MessagePack, the bytes that every whole number of this batch takes, or 0 if they vary.
     * One form per column makes the branches of both writer and reader predictable. */
    size_t number_size;
};

struct record_encoder {
    const struct table_schema *table;
    bool is_json, is_batched;
    struct encoded_column *columns;
    size_t column_count;
    struct text batch_head; /* what precedes the rows of a batch */
    struct text seal;

    const struct batch *batch;
    struct buffer record;
    size_t row_count;
    bool is_full;

    msgpack_packer packer; /* appends to `record` */
    struct buffer spelling, key;
    struct arena arena, scratch;
};

static void write_string(struct record_encoder *encoder, struct text text)
{
    if (encoder->is_json)
        format_json_string(&encoder->record, text);
    else
        msgpack_pack_str_with_body(&encoder->packer, text.bytes, text.length);
}

/* Moves what was written so far to the arena, with slack for a fixed-size copy. */
static struct text keep_written(struct record_encoder *encoder)
{
    size_t length = encoder->record.length;
    char *kept = arena_array(&encoder->arena, length + SHORT_NAME_BYTES, 1);
    if (length > 0)
        memcpy(kept, encoder->record.bytes, length);
    encoder->record.length = 0;
    return (struct text){kept, length};
}

static struct text make_lead(struct record_encoder *encoder, size_t position)
{
    if (encoder->is_json && position > 0)
        buffer_append_byte(&encoder->record, ',');
    else if (encoder->is_json)
        buffer_append_string(&encoder->record, encoder->is_batched ? ",[" : "{");
    else if (position == 0 && encoder->is_batched)
        msgpack_pack_array(&encoder->packer, encoder->column_count);
    else if (position == 0)
        msgpack_pack_map(&encoder->packer, encoder->column_count);

    if (!encoder->is_batched) {
        size_t index = encoder->columns[position].index;
        write_string(encoder, text_of(encoder->table->columns[index].name));
        buffer_append_string(&encoder->record, encoder->is_json ? ":" : "");
    }
    return keep_written(encoder);
}

static struct text make_batch_head(struct record_encoder *encoder)
{
    if (encoder->is_json) {
        buffer_append_string(&encoder->record, "[[");
    } else {
        /* The 32-bit form, whose count record_encoder_take() overwrites. */
        msgpack_pack_array(&encoder->packer, UINT32_MAX);
        msgpack_pack_array(&encoder->packer, encoder->column_count);
    }
    for (size_t i = 0; i < encoder->column_count; i++) {
        buffer_append_string(&encoder->record, encoder->is_json && i > 0 ? "," : "");
        write_string(encoder, text_of(encoder->table->columns[encoder->columns[i].index].name));
    }
    buffer_append_string(&encoder->record, encoder->is_json ? "]" : "");
    return keep_written(encoder);
}

static struct text make_seal(struct record_encoder *encoder)
{
    const struct table_schema *table = encoder->table;
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].masked)
            buffer_printf(&encoder->record, "%s%s", encoder->record.length ? "," : "",
                          table->columns[i].name);
    }
    return record_seal_matters(table) ? keep_written(encoder) : (struct text){0};
}

struct record_encoder *record_encoder_create(const struct table_schema *table)
{
    struct record_encoder *encoder = memory_zeroed(1, sizeof *encoder);
    encoder->table = table;
    encoder->is_json = table->format == RECORD_JSON;
    encoder->is_batched = table->batch_rows > 1;
    encoder->packer = packer_into(&encoder->record);

    encoder->columns = arena_array(&encoder->arena, table->column_count, sizeof *encoder->columns);
    for (size_t i = 0; i < table->column_count; i++) {
        struct type type = table->columns[i].type;
        bool is_integer = type_is_narrow_integer(type);
        if (!table->columns[i].generated)
            encoder->columns[encoder->column_count++] =
                (struct encoded_column){.index = i, .type = type, .is_integer = is_integer};
    }
    for (size_t i = 0; i < encoder->column_count; i++)
        encoder->columns[i].lead = make_lead(encoder, i);
    if (encoder->is_batched)
        encoder->batch_head = make_batch_head(encoder);
    encoder->seal = make_seal(encoder);
    return encoder;
}

struct text record_encoder_seal(const struct record_encoder *encoder)
{
    return encoder->seal;
}

void record_encoder_destroy(struct record_encoder *encoder)
{
    if (!encoder)
        return;
    buffer_free(&encoder->record);
    buffer_free(&encoder->spelling);
    buffer_free(&encoder->key);
    arena_free(&encoder->arena);
    arena_free(&encoder->scratch);
    memory_free(encoder);
}

VECTORISED static size_t common_number_size(const struct vector *vector, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= vector->missing[i] ? 0 : (uint64_t)vector->integers[i];
    if (bits <= INT8_MAX)
        return 1;
    if (bits <= UINT16_MAX)
        return 3;
    return bits <= UINT32_MAX ? 5 : 0;
}

void record_encoder_use(struct record_encoder *encoder, const struct batch *batch)
{
    encoder->batch = batch;
    arena_reset(&encoder->scratch);
    for (size_t i = 0; i < encoder->column_count; i++) {
        struct encoded_column *column = &encoder->columns[i];
        column->vector = &batch->columns[column->index];
        if (!encoder->is_json && column->is_integer)
            column->number_size = common_number_size(column->vector, batch->row_count);
    }
}

static void write_spelling(struct record_encoder *encoder, struct type type, struct value value)
{
    encoder->spelling.length = 0;
    format_text(&encoder->spelling, type, value);
    write_string(encoder, buffer_text(&encoder->spelling));
}

/* A local time that daylight saving skips is no instant, so it goes as text. */
static void pack_timestamp(struct record_encoder *encoder, struct type type, struct value value)
{
    const struct timezone *zone = encoder->table->timezone;
    bool is_local = type.id == TYPE_TIMESTAMP;
    int64_t utc = is_local ? fold_instant(zone, value.integer) : value.integer;
    if (utc < 0 || (is_local && fold_of_instant(zone, utc) != value.integer)) {
        write_spelling(encoder, type, value);
        return;
    }
    msgpack_timestamp instant = {utc / MICROS_PER_SECOND,
                                 (uint32_t)(utc % MICROS_PER_SECOND) * 1000};
    msgpack_pack_timestamp(&encoder->packer, &instant);
}

static void pack_value(struct record_encoder *encoder, struct type type, struct value value);

static bool holds_json(struct type type)
{
    return type.id == TYPE_JSON ||
           ((type.id == TYPE_LIST || type.id == TYPE_MAP) && holds_json(*type.element));
}

/* Inside a list or map, a string of JSON would read back as a JSON string. */
static void pack_as_json_text(struct record_encoder *encoder, struct type type, struct value value)
{
    encoder->spelling.length = 0;
    format_json(&encoder->spelling, type, value);
    write_string(encoder, buffer_text(&encoder->spelling));
}

static void pack_collection(struct record_encoder *encoder, struct type type, struct text elements)
{
    bool is_map = type.id == TYPE_MAP;
    const struct type *types[2] = {is_map ? type.key : type.element, type.element};
    size_t count = 0;
    for (struct text rest = elements; rest.length > 0; count++)
        ordered_skip(&rest, type_storage(*types[count % 2]), ASCENDING);
    if (is_map)
        msgpack_pack_map(&encoder->packer, count / 2);
    else
        msgpack_pack_array(&encoder->packer, count);
    for (size_t i = 0; i < count; i++) {
        struct type element = *types[i % 2];
        struct value value =
            ordered_read(&elements, type_storage(element), ASCENDING, &encoder->scratch);
        pack_value(encoder, element, value);
    }
}

static void pack_value(struct record_encoder *encoder, struct type type, struct value value)
{
    msgpack_packer *packer = &encoder->packer;
    if (value.is_null)
        msgpack_pack_nil(packer);
    else if (type.id == TYPE_BOOLEAN)
        (value.integer ? msgpack_pack_true : msgpack_pack_false)(packer);
    else if (type_is_narrow_integer(type))
        msgpack_pack_int64(packer, value.integer);
    else if (type.id == TYPE_FLOAT)
        msgpack_pack_float(packer, (float)value.real);
    else if (type.id == TYPE_DOUBLE)
        msgpack_pack_double(packer, value.real);
    else if (type_is_timestamp(type))
        pack_timestamp(encoder, type, value);
    else if (type.id == TYPE_TEXT || type.id == TYPE_JSON)
        write_string(encoder, value.text);
    else if (holds_json(type))
        pack_as_json_text(encoder, type, value);
    else if (type.id == TYPE_LIST || type.id == TYPE_MAP)
        pack_collection(encoder, type, value.text);
    else
        write_spelling(encoder, type, value);
}

static void write_json_value(struct record_encoder *encoder, struct type type, struct value value)
{
    /* Only its offset tells which of its two instants it is. */
    const struct timezone *zone = encoder->table->timezone;
    if (!value.is_null && type.id == TYPE_TIMESTAMP && fold_is_repeated(zone, value.integer)) {
        type = type_instant(zone);
        value.integer = fold_instant(zone, value.integer);
    }
    if (!value.is_null && type.id == TYPE_JSON)
        write_string(encoder, value.text); /* keeps its spacing, and tells null from NULL */
    else if (!value.is_null && type_storage(type) == STORAGE_REAL && !isfinite(value.real))
        write_spelling(encoder, type, value);
    else
        format_json(&encoder->record, type, value);
}

/* Writes NUMBER_BYTES_MAX bytes, of which `size` count. */
static inline void pack_number(char *out, uint32_t number, size_t size)
{
    uint32_t big_endian = htobe32(size == 3 ? number << 16 : number);
    out[0] = (char)(size == 1 ? number : size == 3 ? 0xcd : 0xce);
    memcpy(out + 1, &big_endian, sizeof big_endian);
}

static void write_row(struct record_encoder *encoder, size_t row)
{
    struct buffer *record = &encoder->record;
    const struct encoded_column *end = encoder->columns + encoder->column_count;
    for (const struct encoded_column *column = encoder->columns; column != end; column++) {
        const struct vector *vector = column->vector;
        size_t lead_length = column->lead.length;
        size_t number_size = column->number_size;
        if (number_size && !vector->missing[row] && lead_length <= SHORT_NAME_BYTES) {
            uint32_t number = (uint32_t)vector->integers[row];
            char *out = buffer_reserve(record, SHORT_NAME_BYTES + NUMBER_BYTES_MAX);
            record->length += lead_length + number_size;
            memcpy(out, column->lead.bytes, SHORT_NAME_BYTES);
            pack_number(out + lead_length, number, number_size);
            continue;
        }
        buffer_append_text(record, column->lead);
        if (encoder->is_json && column->is_integer && !vector->missing[row])
            format_integer(record, vector->integers[row]);
        else if (encoder->is_json)
            write_json_value(encoder, column->type, vector_get(vector, row));
        else
            pack_value(encoder, column->type, vector_get(vector, row));
    }
    if (encoder->is_json)
        buffer_append_byte(record, encoder->is_batched ? ']' : '}');
}

size_t record_encoder_add(struct record_encoder *encoder, size_t first, size_t end)
{
    struct buffer *record = &encoder->record;
    if (encoder->row_count == 0) {
        record->length = 0;
        buffer_append_text(record, encoder->batch_head);
    }
    size_t row = first;
    for (; row < end && !encoder->is_full; row++) {
        size_t length_before = record->length;
        write_row(encoder, row);
        if (record->length > BATCH_RECORD_BYTES_MAX && encoder->row_count > 0) {
            record->length = length_before;
            encoder->is_full = true;
            break;
        }
        encoder->row_count++;
        encoder->is_full = encoder->row_count >= encoder->table->batch_rows ||
                           encoder->row_count == RECORD_ROWS_MAX;
    }
    return row;
}

bool record_encoder_is_full(const struct record_encoder *encoder)
{
    return encoder->is_full;
}

struct text record_encoder_take(struct record_encoder *encoder)
{
    if (encoder->row_count == 0)
        return (struct text){0};
    if (encoder->is_batched && encoder->is_json) {
        buffer_append_byte(&encoder->record, ']');
    } else if (encoder->is_batched) {
        uint32_t count = htobe32((uint32_t)encoder->row_count + 1);
        memcpy(encoder->record.bytes + 1, &count, sizeof count);
    }
    encoder->row_count = 0;
    encoder->is_full = false;
    return buffer_text(&encoder->record);
}

struct text record_encoder_key(struct record_encoder *encoder, size_t row)
{
    struct buffer *key = &encoder->key;
    key->length = 0;
    if (encoder->table->record_key.count == 0 || encoder->is_batched ||
        !record_key_write(key, encoder->table, encoder->batch->columns, row))
        return (struct text){0};
    return (struct text){buffer_string(key), key->length};
}
