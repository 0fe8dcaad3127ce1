/* JSON records. */
#include "core/cpu.h"
#include "ingest/formats/column_builder.h"

/* For a JSON number that is only digits, and too few of them to overflow. */
static inline bool read_digits(struct text number, uint64_t *out)
{
    if (number.length > 19)
        return false;
    uint64_t sum = 0;
    for (size_t i = 0; i < number.length; i++) {
        unsigned digit = (unsigned)(number.bytes[i] - '0');
        if (digit > 9)
            return false;
        sum = sum * 10 + digit;
    }
    *out = sum;
    return true;
}

static bool is_too_deep(const struct json_node *node, unsigned depth)
{
    if (node->kind != JSON_ARRAY && node->kind != JSON_OBJECT)
        return false;
    if (depth == RECORD_DEPTH_MAX)
        return true;
    for (const struct json_node *in = json_first(node); in != json_next(node); in = json_next(in)) {
        if (is_too_deep(in, depth + 1))
            return true;
    }
    return false;
}

static bool convert(struct column_builder *builder, size_t column, const struct json_node *node,
                    struct value *out, struct error *error)
{
    struct field_parser *fields = builder->fields;
    uint64_t whole;
    switch (node->kind) {
    case JSON_NULL:
        return field_from_null(fields, column, out, error);
    case JSON_BOOLEAN:
        return field_from_boolean(fields, column, node->text.bytes[0] == 't', out, error);
    case JSON_NUMBER:
        if (read_digits(node->text, &whole))
            return field_from_integer(fields, column, whole, out, error);
        return field_from_number(fields, column, node->text, out, error);
    case JSON_STRING:
        return builder_convert_string(builder, column, node->text, out, error);
    default:
        if (is_too_deep(node, 0)) {
            builder_fail_depth(error);
            return error_prefix(error, "column %s: ", builder->table->columns[column].name);
        }
        builder->nested.length = 0;
        json_write(&builder->nested, node);
        return field_from_json(fields, column, buffer_text(&builder->nested), out, error);
    }
}

bool builder_json_value(struct column_builder *builder, size_t column, size_t row,
                        const struct json_node *node, struct error *error)
{
    struct value value = {0};
    if (!convert(builder, column, node, &value, error))
        return false;
    builder_store(builder, column, row, value);
    return true;
}

static ALWAYS_INLINE bool read_field(struct column_builder *builder, const struct slot *slot,
                                     size_t row, const struct json_node *node, struct error *error)
{
    uint64_t whole;
    if (node->kind == JSON_NUMBER && read_digits(node->text, &whole) &&
        whole < slot->direct_limit) {
        slot->vector->integers[row] = (int64_t)whole;
        return true;
    }
    return slot->column == NO_COLUMN || builder_json_value(builder, slot->column, row, node, error);
}

static bool read_object(struct column_builder *builder, const struct json_node *object,
                        struct error *error)
{
    if (!builder_check_fields(object->count, error))
        return false;
    builder->was_nested = object->span > 1 + 2 * object->count;
    size_t row = builder_add_rows(builder, 1);
    const struct json_node *key = json_first(object);
    for (size_t i = 0; i < object->count; i++, key = json_next(key + 1))
        builder_bind(builder, i, key->text);
    bool is_settled = builder_settle(builder, object->count, row, error);
    if ((builder->may_be_envelope && !envelope_check(builder, object, error)) || !is_settled)
        return false;

    key = json_first(object);
    for (size_t i = 0; i < object->count; i++, key = json_next(key + 1)) {
        if (!read_field(builder, &builder->slots[i], row, key + 1, error))
            return false;
    }
    return true;
}

static bool read_row(struct column_builder *builder, const struct json_node *array, size_t row,
                     struct error *error)
{
    if (array->kind != JSON_ARRAY || array->count != builder->slot_count)
        return builder_fail_row(builder->slot_count, error);
    const struct json_node *node = json_first(array);
    for (size_t i = 0; i < array->count; i++, node = json_next(node)) {
        if (!read_field(builder, &builder->slots[i], row, node, error))
            return false;
    }
    return true;
}

static bool read_batch(struct column_builder *builder, const struct json_node *batch,
                       struct error *error)
{
    const struct json_node *names = json_first(batch);
    size_t row_count = batch->count - 1;
    if (names->kind != JSON_ARRAY)
        return builder_fail_shape(error);
    if (!builder_check_fields(names->count, error) || !builder_check_rows(row_count, error))
        return false;
    for (size_t i = 0; i < names->count; i++) {
        const struct json_node *name = json_first(names) + i;
        if (name->kind != JSON_STRING)
            return builder_fail_shape(error);
        builder_bind(builder, i, name->text);
    }

    size_t first = builder_add_rows(builder, row_count);
    if (!builder_settle(builder, names->count, first, error))
        return false;
    const struct json_node *array = json_next(names);
    for (size_t i = 0; i < row_count; i++, array = json_next(array)) {
        if (!read_row(builder, array, first + i, error))
            return error_prefix(error, "row %zu: ", i + 1);
    }
    return true;
}

bool builder_json(struct column_builder *builder, struct text record, struct error *error)
{
    if (!builder->was_nested && builder_flat_json(builder, record))
        return true;
    const struct json_node *root = json_parse(builder->json, record);
    if (!root)
        return error_set(error, "the record is not valid JSON: %s", json_failure(builder->json));
    if (root->kind == JSON_OBJECT)
        return read_object(builder, root, error);
    if (root->kind == JSON_ARRAY && root->count > 0)
        return read_batch(builder, root, error);
    return builder_fail_shape(error);
}

struct text *split_json(struct text batch, struct arena *arena, size_t *count)
{
    struct json_parser *parser = json_parser_create();
    const struct json_node *root = json_parse(parser, batch);
    struct text *pieces = NULL;
    if (root && root->kind == JSON_ARRAY && root->count >= 2) {
        *count = root->count - 1;
        pieces = arena_array(arena, *count, sizeof *pieces);
        struct buffer piece = {0};
        buffer_append_byte(&piece, '[');
        json_write(&piece, json_first(root));
        buffer_append_byte(&piece, ',');
        size_t head_length = piece.length;
        const struct json_node *row = json_next(json_first(root));
        for (size_t i = 0; i < *count; i++, row = json_next(row)) {
            piece.length = head_length;
            json_write(&piece, row);
            buffer_append_byte(&piece, ']');
            pieces[i] = arena_text(arena, buffer_text(&piece));
        }
        buffer_free(&piece);
    }
    json_parser_destroy(parser);
    return pieces;
}
