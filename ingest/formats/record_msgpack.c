/* MessagePack records. */
#include <math.h>

#include "core/format.h"
#include "core/instant.h"
#include "ingest/formats/column_builder.h"
#include "ingest/formats/unpack.h"

static bool fail_malformed(struct error *error)
{
    return error_set(error, "the record is cut short, or is not MessagePack");
}

static bool check_text(const struct item *item, struct error *error)
{
    return utf8_is_valid(item->bytes) || error_set(error, "its bytes are not UTF-8");
}

static bool read_instant(const struct item *item, int64_t *utc, struct error *error)
{
    return unpack_timestamp(item, utc) ||
           error_set(error, "MessagePack extension %d is not a valid timestamp", item->extension);
}

static bool is_container(const struct item *item)
{
    return item->kind == ITEM_ARRAY || item->kind == ITEM_MAP;
}

/* Which timestamps a list or map holds: only a TIMESTAMPTZ is spelt with its offset. */
static enum type_id time_type_in(struct type type)
{
    if (type.id == TYPE_TIMESTAMPTZ || (type.key && time_type_in(*type.key) == TYPE_TIMESTAMPTZ))
        return TYPE_TIMESTAMPTZ;
    return type.element ? time_type_in(*type.element) : TYPE_TIMESTAMP;
}

/* `time` is the type as which timestamps are spelt. */
static bool scalar_to_json(struct column_builder *builder, enum type_id time,
                           const struct item *item, struct error *error)
{
    const struct timezone *zone = builder->table->timezone;
    struct buffer *out = &builder->nested;
    int64_t utc;
    switch (item->kind) {
    case ITEM_NIL:
        buffer_append_string(out, "null");
        return true;
    case ITEM_BOOLEAN:
        buffer_append_string(out, item->boolean ? "true" : "false");
        return true;
    case ITEM_INTEGER:
        format_json(out, type_of(TYPE_HUGEINT), (struct value){.wide = item->integer});
        return true;
    case ITEM_FLOAT:
    case ITEM_DOUBLE:
        format_json(out, type_of(item->kind == ITEM_FLOAT ? TYPE_FLOAT : TYPE_DOUBLE),
                    (struct value){.real = item->real});
        return true;
    case ITEM_EXTENSION:
        if (!read_instant(item, &utc, error))
            return false;
        format_json(out, type_in_zone(time, zone),
                    (struct value){.integer = timestamp_from_instant(time, zone, utc)});
        return true;
    default:
        if (!check_text(item, error))
            return false;
        format_json_string(out, item->bytes);
        return true;
    }
}

/* MessagePack allows numbers as keys, and JSON wants them in quotes. */
static bool key_to_json(struct column_builder *builder, enum type_id time, struct unpacker *in,
                        struct error *error)
{
    struct item key;
    if (!unpack_item(in, &key))
        return fail_malformed(error);
    if (is_container(&key) || key.kind == ITEM_NIL)
        return error_set(error, "a key of a map is nil, an array or a map");
    bool is_bare = key.kind < ITEM_STRING;
    buffer_append_string(&builder->nested, is_bare ? "\"" : "");
    if (!scalar_to_json(builder, time, &key, error))
        return false;
    buffer_append_string(&builder->nested, is_bare ? "\":" : ":");
    return true;
}

static bool item_to_json(struct column_builder *builder, enum type_id time, struct unpacker *in,
                         const struct item *item, unsigned depth, struct error *error)
{
    if (!is_container(item))
        return scalar_to_json(builder, time, item, error);
    if (depth == RECORD_DEPTH_MAX)
        return builder_fail_depth(error);
    bool is_map = item->kind == ITEM_MAP;
    buffer_append_byte(&builder->nested, is_map ? '{' : '[');
    for (size_t i = 0; i < item->count; i++) {
        if (i > 0)
            buffer_append_byte(&builder->nested, ',');
        if (is_map && !key_to_json(builder, time, in, error))
            return false;
        struct item element;
        if (!unpack_item(in, &element))
            return fail_malformed(error);
        if (!item_to_json(builder, time, in, &element, depth + 1, error))
            return false;
    }
    buffer_append_byte(&builder->nested, is_map ? '}' : ']');
    return true;
}

const struct json_node *builder_parse_msgpack(struct column_builder *builder, struct text bytes)
{
    struct unpacker in = unpacker_of(bytes);
    struct item item;
    struct error ignored;
    builder->nested.length = 0;
    if (!unpack_item(&in, &item) ||
        !item_to_json(builder, TYPE_TIMESTAMPTZ, &in, &item, 0, &ignored) || in.at != in.end)
        return NULL;
    return json_parse(builder->json, buffer_text(&builder->nested));
}

/* A 32-bit 0.1 means 0.1, not the double nearest to it, unless the column is as narrow. */
static bool convert_float(struct column_builder *builder, size_t column, double real,
                          struct value *out, struct error *error)
{
    if (builder->table->columns[column].type.id == TYPE_FLOAT || !isfinite(real) ||
        real == floor(real))
        return field_from_real(builder->fields, column, real, out, error);
    builder->nested.length = 0;
    format_text(&builder->nested, type_of(TYPE_FLOAT), (struct value){.real = real});
    return field_from_number(builder->fields, column, buffer_text(&builder->nested), out, error);
}

static bool convert(struct column_builder *builder, struct unpacker *in, size_t column,
                    struct value *out, struct error *error)
{
    struct field_parser *fields = builder->fields;
    struct item item;
    int64_t utc;
    if (!unpack_item(in, &item))
        return fail_malformed(error);
    switch (item.kind) {
    case ITEM_NIL:
        return field_from_null(fields, column, out, error);
    case ITEM_BOOLEAN:
        return field_from_boolean(fields, column, item.boolean, out, error);
    case ITEM_INTEGER:
        return field_from_integer(fields, column, item.integer, out, error);
    case ITEM_FLOAT:
        return convert_float(builder, column, item.real, out, error);
    case ITEM_DOUBLE:
        return field_from_real(fields, column, item.real, out, error);
    case ITEM_STRING:
    case ITEM_BINARY:
        if (check_text(&item, error))
            return builder_convert_string(builder, column, item.bytes, out, error);
        break;
    case ITEM_EXTENSION:
        if (read_instant(&item, &utc, error))
            return field_from_instant(fields, column, utc, out, error);
        break;
    case ITEM_ARRAY:
    case ITEM_MAP:
        builder->nested.length = 0;
        if (item_to_json(builder, time_type_in(builder->table->columns[column].type), in, &item, 0,
                         error))
            return field_from_json(fields, column, buffer_text(&builder->nested), out, error);
        break;
    }
    return error_prefix(error, "column %s: ", builder->table->columns[column].name);
}

/* The functions that loops call off their fast path take the cursor by value and return where it
 * stopped, or NULL. Its address then never escapes, and it can stay in registers. */

static const unsigned char *read_any_field(struct column_builder *builder, struct unpacker in,
                                           const struct slot *slot, size_t row, struct error *error)
{
    if (slot->column == NO_COLUMN)
        return unpack_skip(&in, 1) || fail_malformed(error) ? in.at : NULL;
    struct value value = {0};
    if (!convert(builder, &in, slot->column, &value, error))
        return NULL;
    builder_store(builder, slot->column, row, value);
    return in.at;
}

static const unsigned char *read_any_name(struct unpacker in, struct text *name,
                                          struct error *error)
{
    struct item item;
    if (!unpack_item(&in, &item)) {
        fail_malformed(error);
        return NULL;
    }
    if (item.kind != ITEM_STRING && item.kind != ITEM_BINARY) {
        builder_fail_shape(error);
        return NULL;
    }
    *name = item.bytes;
    return in.at;
}

static const unsigned char *read_any_row_head(struct unpacker in, size_t field_count,
                                              struct error *error)
{
    struct item item;
    if (!unpack_item(&in, &item)) {
        fail_malformed(error);
        return NULL;
    }
    if (item.kind != ITEM_ARRAY || item.count != field_count) {
        builder_fail_row(field_count, error);
        return NULL;
    }
    return in.at;
}

static ALWAYS_INLINE bool read_field(struct column_builder *builder, struct unpacker *in,
                                     const struct slot *slot, size_t row, struct error *error)
{
    struct unpacker ahead = *in;
    uint32_t number;
    if (unpack_small_unsigned(&ahead, &number) && number < slot->direct_limit) {
        slot->vector->integers[row] = number;
        in->at = ahead.at;
        return true;
    }
    in->at = read_any_field(builder, *in, slot, row, error);
    return in->at != NULL;
}

static ALWAYS_INLINE bool read_name(struct unpacker *in, struct text *name, struct error *error)
{
    if (unpack_short_string(in, name))
        return true;
    in->at = read_any_name(*in, name, error);
    return in->at != NULL;
}

static bool check_end(struct unpacker in, struct error *error)
{
    return in.at == in.end ||
           error_set(error, "%zu bytes follow the record's value", unpacker_left(&in));
}

/* Fails with no message at a name that is not its slot's. */
static ALWAYS_INLINE bool read_fields(struct column_builder *builder, struct unpacker in,
                                      size_t row, struct error *error)
{
    const struct slot *slots = builder->slots;
    size_t field_count = builder->slot_count;
    for (size_t i = 0; i < field_count; i++) {
        struct text name;
        if (!read_name(&in, &name, error) || !slot_is_named(&slots[i], name) ||
            !read_field(builder, &in, &slots[i], row, error))
            return false;
    }
    return check_end(in, error);
}

static bool bind_names(struct column_builder *builder, struct unpacker in, size_t field_count,
                       struct error *error)
{
    for (size_t i = 0; i < field_count; i++) {
        struct text name;
        if (!read_name(&in, &name, error))
            return false;
        builder_bind(builder, i, name);
        uint32_t ignored;
        if (!unpack_small_unsigned(&in, &ignored) && !unpack_short_string(&in, &name) &&
            !unpack_skip(&in, 1))
            return fail_malformed(error);
    }
    return true;
}

/* Which field fills a column can depend on the names that follow it. So unless the names are those
 * of the last record, they are all read before any value. */
static bool read_map(struct column_builder *builder, struct text record, struct unpacker in,
                     size_t field_count, struct error *error)
{
    size_t row = builder_add_rows(builder, 1);
    if (builder_is_routine(builder) && field_count == builder->slot_count) {
        if (read_fields(builder, in, row, error))
            return builder_settle(builder, field_count, row, error);
        builder_truncate(builder, row);
        builder_add_rows(builder, 1);
    }
    if (!builder_check_fields(field_count, error) || !bind_names(builder, in, field_count, error))
        return false;
    bool is_settled = builder_settle(builder, field_count, row, error);
    const struct json_node *root =
        builder->may_be_envelope ? builder_parse_msgpack(builder, record) : NULL;
    return (!root || envelope_check(builder, root, error)) && is_settled &&
           read_fields(builder, in, row, error);
}

static bool read_rows(struct column_builder *builder, struct unpacker in, size_t first,
                      struct error *error)
{
    const struct slot *slots = builder->slots;
    size_t field_count = builder->slot_count;
    size_t end = builder->row_count;
    for (size_t row = first; row < end; row++) {
        if (!unpack_short_array(&in, field_count)) {
            in.at = read_any_row_head(in, field_count, error);
            if (!in.at)
                return error_prefix(error, "row %zu: ", row - first + 1);
        }
        for (size_t i = 0; i < field_count; i++) {
            if (!read_field(builder, &in, &slots[i], row, error))
                return error_prefix(error, "row %zu: ", row - first + 1);
        }
    }
    return check_end(in, error);
}

static bool read_batch(struct column_builder *builder, struct unpacker in, size_t row_count,
                       struct error *error)
{
    struct item names;
    if (!unpack_item(&in, &names))
        return fail_malformed(error);
    if (names.kind != ITEM_ARRAY)
        return builder_fail_shape(error);
    if (!builder_check_fields(names.count, error) || !builder_check_rows(row_count, error))
        return false;
    for (size_t i = 0; i < names.count; i++) {
        struct text name;
        if (!read_name(&in, &name, error))
            return false;
        builder_bind(builder, i, name);
    }
    size_t first = builder_add_rows(builder, row_count);
    return builder_settle(builder, names.count, first, error) &&
           read_rows(builder, in, first, error);
}

bool builder_msgpack(struct column_builder *builder, struct text record, struct error *error)
{
    struct unpacker in = unpacker_of(record);
    struct item root;
    if (!unpack_item(&in, &root))
        return fail_malformed(error);
    if (root.kind == ITEM_MAP)
        return read_map(builder, record, in, root.count, error);
    if (root.kind == ITEM_ARRAY && root.count > 0)
        return read_batch(builder, in, root.count - 1, error);
    return builder_fail_shape(error);
}

static bool take_value(struct unpacker *in, struct text *out)
{
    const unsigned char *start = in->at;
    bool is_whole = unpack_skip(in, 1);
    *out = (struct text){(const char *)start, (size_t)(in->at - start)};
    return is_whole;
}

struct text *split_msgpack(struct text batch, struct arena *arena, size_t *count)
{
    struct unpacker in = unpacker_of(batch);
    struct item root;
    struct text names;
    if (!unpack_item(&in, &root) || root.kind != ITEM_ARRAY || root.count < 2 ||
        !take_value(&in, &names))
        return NULL;
    *count = root.count - 1;
    struct text *pieces = arena_array(arena, *count, sizeof *pieces);
    for (size_t i = 0; i < *count; i++) {
        struct text row;
        if (!take_value(&in, &row))
            return NULL;
        size_t length = 1 + names.length + row.length;
        char *piece = arena_bytes(arena, length);
        piece[0] = (char)0x92; /* an array of two */
        memcpy(mempcpy(piece + 1, names.bytes, names.length), row.bytes, row.length);
        pieces[i] = (struct text){piece, length};
    }
    return pieces;
}
