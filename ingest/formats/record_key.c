/* Reads a keyed table's record keys, however their producers spell them:
 *
 *     a    "a"    ["a"]    {"id":"a"}    {"schema":…,"payload":{"id":"a"}}    Struct{id=a}
 *
 * or the same in MessagePack, or as Java's big-endian integers.
 *
 * A key may also be just what it looks like: text with quotes in it, or a masked column's digest.
 * Compaction would take a row with that key away, so a tombstone deletes it as well. */
#include "ingest/formats/record_key.h"

#include "core/fold.h"
#include "core/format.h"
#include "core/scan.h"
#include "ingest/formats/column_builder.h"
#include "ingest/values/names.h"

bool record_key_write(struct buffer *out, const struct table_schema *table,
                      const struct vector *columns, size_t row)
{
    struct column_list key = table->record_key;
    if (key.count == 1) {
        struct value value = vector_get(&columns[key.indexes[0]], row);
        if (!value.is_null)
            format_text(out, table->columns[key.indexes[0]].type, value);
        return !value.is_null;
    }
    for (size_t i = 0; i < key.count; i++) {
        size_t column = key.indexes[i];
        buffer_append_byte(out, i == 0 ? '[' : ',');
        format_json(out, table->columns[column].type, vector_get(&columns[column], row));
    }
    buffer_append_byte(out, ']');
    return true;
}

static const struct column *key_column(const struct column_builder *builder, size_t place)
{
    return &builder->table->columns[builder->table->primary_key.indexes[place]];
}

static bool read_text(struct column_builder *builder, size_t place, struct text text, size_t row,
                      struct error *error)
{
    size_t column = builder->table->primary_key.indexes[place];
    struct value value = {0};
    if (type_is_number(key_column(builder, place)->type)
            ? !field_from_number(builder->fields, column, text, &value, error)
            : !builder_convert_string(builder, column, text, &value, error))
        return false;
    builder_store(builder, column, row, value);
    return true;
}

static bool fail_several(const struct column_builder *builder, struct error *error)
{
    return error_set(error, "it is not a JSON array of %zu values, or an object that names them",
                     builder->table->primary_key.count);
}

static bool read_literally(struct column_builder *builder, struct text key, size_t row,
                           struct error *error)
{
    if (builder->table->primary_key.count > 1)
        return fail_several(builder, error);
    return (utf8_is_valid(key) || error_set(error, "it is not text")) &&
           read_text(builder, 0, key, row, error);
}

/* Maxwell puts "pk." before each name. */
static const struct json_node *find_member(const struct json_node *object, const char *column)
{
    const struct json_node *found = NULL;
    int best = 0;
    const struct json_node *key = json_first(object);
    for (size_t i = 0; i < object->count; i++, key = json_next(key + 1)) {
        struct text name = key->text;
        int likeness = name_likeness(name, text_of(column));
        if (likeness == 0 && scan_word(&name, text_of("pk.")))
            likeness = name_likeness(name, text_of(column));
        if (likeness > best) {
            found = key + 1;
            best = likeness;
        }
    }
    return found;
}

static const struct json_node *unwrap_connect(const struct json_node *node)
{
    const struct json_node *payload = json_member(node, text_of("payload"));
    const struct json_node *schema = json_member(node, text_of("schema"));
    bool has_schema = schema && (schema->kind == JSON_OBJECT || schema->kind == JSON_NULL);
    return payload && has_schema && node->count == 2 ? payload : node;
}

static bool read_node(struct column_builder *builder, const struct json_node *node, size_t row,
                      struct error *error)
{
    struct column_list columns = builder->table->primary_key;
    node = unwrap_connect(node);
    size_t count = node->kind == JSON_ARRAY ? node->count : 1;
    if (node->kind != JSON_OBJECT && count != columns.count)
        return error_set(error, "it has %zu value%s, and the primary key has %zu", count,
                         plural(count), columns.count);
    for (size_t i = 0; i < columns.count; i++) {
        const struct column *column = key_column(builder, i);
        const struct json_node *part = node;
        if (node->kind == JSON_OBJECT)
            part = find_member(node, column->name);
        else if (node->kind == JSON_ARRAY)
            part = json_element(node, i);
        if (!part)
            return error_set(error, "it does not name column %s", column->name);
        if (!builder_json_value(builder, columns.indexes[i], row, part, error))
            return false;
    }
    return true;
}

static bool is_name_byte(int byte)
{
    return is_letter(byte) || is_digit(byte) || byte == '_';
}

/* Takes name=value. Nothing is escaped, so the value runs up to the next ",name=". */
static bool take_struct_field(struct text *in, struct text *name, struct text *value)
{
    *name = scan_while(in, is_name_byte);
    if (!scan_byte(in, '='))
        return false;
    size_t length = 0;
    for (; length < in->length; length++) {
        struct text ahead = text_after(*in, length);
        if (scan_byte(&ahead, ',') && scan_while(&ahead, is_name_byte).length > 0 &&
            scan_byte(&ahead, '='))
            break;
    }
    *value = scan_take(in, length);
    scan_byte(in, ',');
    return true;
}

/* What Kafka Connect's StringConverter makes of a key, between the braces. */
static bool read_struct(struct column_builder *builder, struct text fields, size_t row,
                        struct error *error)
{
    for (size_t i = 0; i < builder->table->primary_key.count; i++) {
        const char *column = key_column(builder, i)->name;
        struct text in = fields;
        struct text name;
        struct text value;
        do {
            if (!take_struct_field(&in, &name, &value))
                return error_set(error, "it does not name column %s", column);
        } while (!name_likeness(name, text_of(column)));
        if (!read_text(builder, i, value, row, error))
            return false;
    }
    return true;
}

/* No text starts as such a number does, unless it is very large. */
static bool is_big_endian(const struct column_builder *builder, struct text key)
{
    return builder->table->primary_key.count == 1 &&
           type_is_integer(key_column(builder, 0)->type) && (key.length == 4 || key.length == 8) &&
           (scan_peek(&key) < ' ' || scan_peek(&key) == 0xff);
}

static bool read_big_endian(struct column_builder *builder, struct text key, size_t row,
                            struct error *error)
{
    int128 number = scan_peek(&key) == 0xff ? -1 : 0;
    for (size_t i = 0; i < key.length; i++)
        number = number * 256 + (unsigned char)key.bytes[i];
    size_t column = builder->table->primary_key.indexes[0];
    struct value value = {0};
    if (!field_from_integer(builder->fields, column, number, &value, error))
        return false;
    builder_store(builder, column, row, value);
    return true;
}

static bool read_binary(struct column_builder *builder, struct text key, size_t row,
                        struct error *error)
{
    if (is_big_endian(builder, key))
        return read_big_endian(builder, key, row, error);
    const struct json_node *node = builder_parse_msgpack(builder, key);
    if (node)
        return read_node(builder, node, row, error);
    if (key.length > 5 && key.bytes[0] == 0)
        return error_set(error, "it looks like Avro or Protobuf for a schema registry");
    return error_set(error, "it is not text, JSON or MessagePack");
}

static bool opens_json(struct text key)
{
    int first = scan_peek(&key);
    return first == '{' || first == '[' || first == '"';
}

/* As {"id":…}, {'id':…}, {id:…} and {id=…} do, but not a GUID in braces. */
static bool opens_object(struct text key)
{
    if (!scan_byte(&key, '{'))
        return false;
    scan_while(&key, is_space);
    if (scan_peek(&key) == '"' || scan_peek(&key) == '\'')
        return true;
    return scan_while(&key, is_name_byte).length > 0 &&
           (scan_peek(&key) == ':' || scan_peek(&key) == '=');
}

/* Some binary keys are valid UTF-8 by chance, but open as no spelling of their type does. */
static bool is_binary(const struct column_builder *builder, struct text key)
{
    int first = scan_peek(&key);
    bool is_control = first >= 0 && first < ' ';
    if (builder->table->primary_key.count == 1 && type_is_number(key_column(builder, 0)->type))
        return is_control || (first >= 0xcc && first <= 0xd3); /* MessagePack's integers */
    return is_control && !is_space(first);
}

static bool is_nested_type(struct type type)
{
    return type.id == TYPE_JSON || type.id == TYPE_LIST || type.id == TYPE_MAP;
}

/* Under a seal, a column of its own is spelt as SQL spells it, whatever it holds. */
static bool is_spelt_by_sql(const struct column_builder *builder)
{
    const struct column *column = key_column(builder, 0);
    return builder->table->primary_key.count == 1 &&
           (is_nested_type(column->type) ||
            (builder->fields == builder->sealed_fields && !column->masked));
}

/* The likeliest reading. */
static bool read_key(struct column_builder *builder, struct text key, size_t row,
                     struct error *error)
{
    if (!utf8_is_valid(key))
        return read_binary(builder, key, row, error);
    struct text trimmed = text_trim(key);
    const struct json_node *node = opens_json(trimmed) ? json_parse(builder->json, key) : NULL;
    if (is_spelt_by_sql(builder))
        return (node && node->kind == JSON_OBJECT && read_node(builder, node, row, error)) ||
               read_literally(builder, key, row, error);
    if (node)
        return read_node(builder, node, row, error);
    if (is_binary(builder, key))
        return read_binary(builder, key, row, error);
    if (text_ends_with(trimmed, text_of("}")) && scan_word(&trimmed, text_of("Struct{")))
        return read_struct(builder, text_before(trimmed, trimmed.length - 1), row, error);
    if (opens_object(trimmed))
        return error_set(error, "it is not valid JSON: %s", json_failure(builder->json));
    return read_literally(builder, key, row, error);
}

static bool read_key_as_digests(struct column_builder *builder, struct text key, size_t row,
                                struct error *error)
{
    const bool *usual = builder->takes_digest;
    builder->takes_digest = builder->masked;
    bool is_read = read_key(builder, key, row, error);
    builder->takes_digest = usual;
    return is_read;
}

static bool has_masked_key(const struct column_builder *builder)
{
    for (size_t i = 0; i < builder->table->primary_key.count; i++) {
        if (key_column(builder, i)->masked)
            return true;
    }
    return false;
}

static bool have_same_key(const struct column_builder *builder, size_t a, size_t b)
{
    struct column_list columns = builder->table->primary_key;
    for (size_t i = 0; i < columns.count; i++) {
        const struct vector *vector = &builder->columns[columns.indexes[i]];
        struct value left = vector_get(vector, a), right = vector_get(vector, b);
        if (key_column(builder, i)->type.id == TYPE_TIMESTAMP) {
            left.integer = fold_local(left.integer);
            right.integer = fold_local(right.integer);
        }
        if (value_compare(vector->storage, left, right) != 0)
            return false;
    }
    return true;
}

typedef bool key_reading(struct column_builder *builder, struct text key, size_t row,
                         struct error *error);

/* Adds a row that is NULL in all but its key. On failure, the caller truncates. */
static bool add_key_row(struct column_builder *builder, key_reading *read, struct text key,
                        struct error *error)
{
    size_t row = builder_add_rows(builder, 1);
    for (size_t i = 0; i < builder->table->column_count; i++) {
        if (!builder->table->columns[i].generated)
            vector_set_missing(&builder->columns[i], row, MISSING_NULL);
    }
    return read(builder, key, row, error);
}

static void add_other_reading(struct column_builder *builder, key_reading *read, struct text key,
                              size_t first_row)
{
    size_t row = builder->row_count;
    struct error ignored;
    if (!add_key_row(builder, read, key, &ignored) || have_same_key(builder, first_row, row))
        builder_truncate(builder, row);
}

bool builder_tombstone(struct column_builder *builder, struct text key, struct error *error)
{
    const struct table_schema *table = builder->table;
    if (table->primary_key.count == 0)
        return error_set(error, "the record is a tombstone, but table %s has no primary key",
                         table->name);
    if (!key.bytes)
        return error_set(error, "the record has neither a key nor a value");

    size_t row = builder->row_count;
    if (!add_key_row(builder, read_key, key, error))
        return error_prefix(error, "the tombstone's key: ");
    if (scan_peek(&key) == '"' || scan_peek(&key) == '[')
        add_other_reading(builder, read_literally, key, row);
    if (has_masked_key(builder))
        add_other_reading(builder, read_key_as_digests, key, row);
    return true;
}

/* Fails only if the key cannot be read. */
static bool compare_reading(struct column_builder *builder, key_reading *read, struct text key,
                            size_t row, bool *agrees, struct error *error)
{
    size_t spare = builder->row_count;
    bool is_read = add_key_row(builder, read, key, error);
    *agrees = is_read && have_same_key(builder, row, spare);
    builder_truncate(builder, spare);
    return is_read;
}

/* The commonest case by far, and the commonest types need nothing written. */
static bool is_spelt_as_written(struct column_builder *builder, struct text key, size_t row)
{
    struct column_list columns = builder->table->primary_key;
    const struct vector *vector = &builder->columns[columns.indexes[0]];
    struct type type = key_column(builder, 0)->type;
    if (columns.count == 1 && type.id == TYPE_TEXT)
        return text_equal(key, vector->texts[row]);
    struct text rest = key;
    int64_t number;
    if (columns.count == 1 && type_is_narrow_integer(type) && scan_number(&rest, 18, &number) &&
        rest.length == 0)
        return number == vector->integers[row];
    builder->nested.length = 0;
    return record_key_write(&builder->nested, builder->table, builder->columns, row) &&
           text_equal(key, buffer_text(&builder->nested));
}

bool builder_check_key(struct column_builder *builder, struct text key, size_t row,
                       struct error *error)
{
    if (is_spelt_as_written(builder, key, row))
        return true;

    bool agrees;
    struct error ignored;
    bool is_understood = compare_reading(builder, read_key, key, row, &agrees, error);
    if (!agrees)
        compare_reading(builder, read_literally, key, row, &agrees, &ignored);
    if (!agrees && has_masked_key(builder))
        compare_reading(builder, read_key_as_digests, key, row, &agrees, &ignored);
    /* MessagePack's 120 is also the letter x. With no row to agree with, it is refused. */
    if (!agrees && !is_understood)
        compare_reading(builder, read_binary, key, row, &agrees, &ignored);
    if (agrees)
        return true;
    if (!is_understood)
        return error_prefix(error, "the record's key: ");
    return error_set(error, "the record's key disagrees with its row's primary key, so compaction "
                            "and tombstones would take the wrong rows");
}
