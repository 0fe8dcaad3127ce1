#include "ingest/values/convert.h"

#include <stdlib.h>

#include "core/fold.h"
#include "core/ordered.h"
#include "core/parse.h"
#include "core/scan.h"
#include "core/utf8.h"

void converter_free(struct converter *converter)
{
    arena_free(&converter->texts);
    json_parser_destroy(converter->json);
}

static struct json_parser *parser_of(struct converter *converter)
{
    if (!converter->json)
        converter->json = json_parser_create();
    return converter->json;
}

/* A list or map under construction. */
struct collection {
    struct buffer encoded;
    struct text *keys; /* a map's, encoded */
    size_t key_count;
};

static void add_value(struct collection *collection, struct type type, struct value value)
{
    if (type.id == TYPE_TIMESTAMP)
        value.integer = fold_local(value.integer);
    ordered_write(&collection->encoded, type_storage(type), ASCENDING, value);
}

static const char *add_key(struct converter *converter, struct collection *map, struct text text,
                           struct type type)
{
    struct value key;
    const char *cause = convert_text(converter, text, type, &key);
    if (cause || key.is_null)
        return cause ? cause : "has a NULL key";
    const size_t start = map->encoded.length;
    add_value(map, type, key);
    map->keys = arena_extend(&converter->texts, map->keys, map->key_count, sizeof *map->keys);
    map->keys[map->key_count++] =
        arena_text(&converter->texts, text_after(buffer_text(&map->encoded), start));
    return NULL;
}

/* Releases the collection, whether or not there is a cause. */
static const char *finish(struct converter *converter, struct collection *collection,
                          const char *cause, struct value *out)
{
    if (collection->key_count > 1)
        qsort(collection->keys, collection->key_count, sizeof *collection->keys,
              text_compare_items);
    for (size_t i = 1; !cause && i < collection->key_count; i++) {
        if (text_equal(collection->keys[i - 1], collection->keys[i]))
            cause = "has the same key twice";
    }
    *out = (struct value){.text = arena_text(&converter->texts, buffer_text(&collection->encoded))};
    buffer_free(&collection->encoded);
    return cause;
}

static const char *convert_node(struct converter *converter, const struct json_node *node,
                                struct type type, struct value *out);

static const char *convert_container(struct converter *converter, const struct json_node *node,
                                     struct type type, struct value *out)
{
    if (node->kind != (type.id == TYPE_LIST ? JSON_ARRAY : JSON_OBJECT))
        return LOOSE_INVALID;
    struct collection collection = {0};
    const char *cause = NULL;
    const struct json_node *child = json_first(node);
    for (size_t i = 0; !cause && i < node->count; i++, child = json_next(child)) {
        struct value value;
        if (type.id == TYPE_MAP)
            cause = add_key(converter, &collection, child++->text, *type.key);
        if (!cause && !(cause = convert_node(converter, child, *type.element, &value)))
            add_value(&collection, *type.element, value);
    }
    return finish(converter, &collection, cause, out);
}

/* Never parses JSON, which would end the life of the nodes. */
static const char *convert_node(struct converter *converter, const struct json_node *node,
                                struct type type, struct value *out)
{
    *out = (struct value){.is_null = node->kind == JSON_NULL};
    if (out->is_null)
        return NULL;
    if (type.id == TYPE_LIST || type.id == TYPE_MAP)
        return convert_container(converter, node, type, out);

    const bool is_container = node->kind == JSON_ARRAY || node->kind == JSON_OBJECT;
    if (type.id == TYPE_JSON || (type.id == TYPE_TEXT && is_container)) {
        struct buffer json = {0};
        json_write(&json, node);
        out->text = arena_text(&converter->texts, buffer_text(&json));
        buffer_free(&json);
        return NULL;
    }
    if (is_container)
        return LOOSE_INVALID;
    return node->kind == JSON_NUMBER ? convert_number(converter, node->text, type, out)
                                     : convert_text(converter, node->text, type, out);
}

/* Takes the text up to the first of the separators that is outside brackets and leading quotes. */
static struct text scan_item(struct text *in, const char *separators)
{
    scan_spaces(in);
    size_t length = 0, depth = 0;
    const int quote = scan_peek(in);
    const char *closing =
        quote == '\'' || quote == '"' ? memchr(in->bytes + 1, quote, in->length - 1) : NULL;
    if (closing)
        length = (size_t)(closing - in->bytes) + 1;
    for (; length < in->length; length++) {
        const char byte = in->bytes[length];
        if (depth == 0 && byte && strchr(separators, byte))
            break;
        depth += byte == '[' || byte == '{';
        depth -= depth > 0 && (byte == ']' || byte == '}');
    }
    return text_trim(scan_take(in, length));
}

static bool strip_ends(struct text *text, char first, char last)
{
    if (text->length < 2 || text->bytes[0] != first || text->bytes[text->length - 1] != last)
        return false;
    *text = (struct text){text->bytes + 1, text->length - 2};
    return true;
}

static bool strip_quotes(struct text *text)
{
    return strip_ends(text, '\'', '\'') || strip_ends(text, '"', '"');
}

/* a,b or k:v,k:v, with or without brackets, as Hive, Python and SQL print them. */
static const char *convert_items(struct converter *converter, struct text in, struct type type,
                                 struct value *out)
{
    const bool is_map = type.id == TYPE_MAP;
    if (!strip_ends(&in, '{', '}') && !is_map)
        strip_ends(&in, '[', ']');
    in = text_trim(in);
    if (scan_peek(&in) == '{' && is_map)
        return LOOSE_INVALID;
    if (scan_peek(&in) == '[' && in.bytes[in.length - 1] != ']')
        return LOOSE_INVALID;

    struct collection collection = {0};
    const char *cause = NULL;
    for (bool has_more = in.length > 0; has_more && !cause;) {
        if (is_map) {
            struct text key = scan_item(&in, ",\002:=\003");
            strip_quotes(&key);
            const bool has_value = scan_byte(&in, ':') || scan_byte(&in, '=') || scan_byte(&in, 3);
            cause = has_value ? add_key(converter, &collection, key, *type.key)
                              : "has an entry that is not key:value";
        }
        struct text item = scan_item(&in, ",\002");
        struct value value = {.is_null = true};
        const bool is_null = !strip_quotes(&item) && text_equal(item, text_of("NULL"));
        if (!cause && (is_null || !(cause = convert_text(converter, item, *type.element, &value))))
            add_value(&collection, *type.element, value);
        has_more = scan_byte(&in, ',') || scan_byte(&in, 2);
    }
    return finish(converter, &collection, cause, out);
}

static const char *convert_collection(struct converter *converter, struct text text,
                                      struct type type, struct value *out)
{
    const bool may_be_json = scan_peek(&text) == (type.id == TYPE_LIST ? '[' : '{');
    const struct json_node *root = may_be_json ? json_parse(parser_of(converter), text) : NULL;
    return root ? convert_container(converter, root, type, out)
                : convert_items(converter, text, type, out);
}

/* Chinese and Japanese keyboards type １２．５ for 12.5. */
static struct text narrow(struct converter *converter, struct text text)
{
    if (!memchr(text.bytes, 0xef, text.length))
        return text;
    char *bytes = arena_bytes(&converter->texts, text.length), *end = bytes;
    while (text.length > 0) {
        const char *start = text.bytes;
        const int32_t character = utf8_take(&text);
        if (character >= 0xff01 && character <= 0xff5e)
            *end++ = (char)(character - 0xff01 + '!');
        else
            end = mempcpy(end, start, (size_t)(text.bytes - start));
    }
    return (struct text){bytes, (size_t)(end - bytes)};
}

/* "NaN" and "null" are values where the type has them. */
static bool spells_null(struct text text, struct type type)
{
    if (!loose_is_null(text))
        return false;
    if (type_storage(type) == STORAGE_REAL)
        return !text_equal_nocase(text, text_of("nan"));
    return type.id != TYPE_JSON || !text_equal(text, text_of("null"));
}

const char *convert_text(struct converter *converter, struct text text, struct type type,
                         struct value *out)
{
    *out = (struct value){.text = text};
    if (type.id == TYPE_TEXT)
        return NULL;
    struct text trimmed = loose_trim(text);
    *out = (struct value){.is_null = spells_null(trimmed, type)};
    if (out->is_null)
        return NULL;
    if (type_storage(type) != STORAGE_TEXT)
        trimmed = narrow(converter, trimmed);
    if (type_is_number(type) && converter->spelling.refuses_codes && loose_is_code(trimmed))
        return "would lose its leading zero or plus as a number; declare the column TEXT, or set "
               "leading_zeros = 'drop'";
    if (type_is_number(type))
        return loose_number(trimmed, type, converter->spelling.decimal_mark, out);

    switch (type.id) {
    case TYPE_BOOLEAN:
        return loose_boolean(trimmed, &out->integer);
    case TYPE_DATE:
    case TYPE_TIME:
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return loose_temporal(trimmed, type.id, &converter->spelling, &out->integer);
    case TYPE_JSON:
        out->text = trimmed;
        return json_is_valid(parser_of(converter), trimmed) ? NULL : LOOSE_INVALID;
    case TYPE_LIST:
    case TYPE_MAP:
        return convert_collection(converter, trimmed, type, out);
    default:
        return parse_value(trimmed, type, NULL, out) == PARSE_OK ? NULL : LOOSE_INVALID;
    }
}

const char *convert_number(struct converter *converter, struct text number, struct type type,
                           struct value *out)
{
    *out = (struct value){0};
    if (type_is_number(type))
        return loose_number(number, type, '.', out);
    if (type.id == TYPE_LIST || type.id == TYPE_MAP || type.id == TYPE_TIME)
        return LOOSE_INVALID;
    return convert_text(converter, number, type, out);
}
