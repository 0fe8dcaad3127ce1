#include "core/format.h"

#include <math.h>

#include "core/format_number.h"
#include "core/format_time.h"
#include "core/ordered.h"
#include "core/scan.h"

enum { LITERAL_LENGTH_MAX = 80 };

/* How a style spells the things that lists and maps are made of. */
struct nesting_style {
    void (*key)(struct buffer *out, struct type type, struct value value);
    void (*map_value)(struct buffer *out, struct type type, struct value value);
    void (*element)(struct buffer *out, struct type type, struct value value);
    const char *after_key;
    const char *between;
};

static void format_bytes(struct buffer *out, struct text bytes)
{
    for (size_t i = 0; i < bytes.length; i++)
        buffer_printf(out, "\\x%02X", (unsigned char)bytes.bytes[i]);
}

static void format_nested(struct buffer *out, struct type type, struct text encoded,
                          const struct nesting_style *style)
{
    bool is_map = type.id == TYPE_MAP;
    struct arena arena = {0};
    buffer_append_byte(out, is_map ? '{' : '[');
    while (encoded.length > 0) {
        if (is_map) {
            struct value key = ordered_read(&encoded, type_storage(*type.key), ASCENDING, &arena);
            style->key(out, *type.key, key);
            buffer_append_string(out, style->after_key);
        }
        struct value value = ordered_read(&encoded, type_storage(*type.element), ASCENDING, &arena);
        (is_map ? style->map_value : style->element)(out, *type.element, value);
        if (encoded.length > 0)
            buffer_append_string(out, style->between);
    }
    buffer_append_byte(out, is_map ? '}' : ']');
    arena_free(&arena);
}

static bool is_nested(struct type type)
{
    return type.id == TYPE_LIST || type.id == TYPE_MAP;
}

/* Whether, bare inside a list, the text would read back as something else. */
static bool needs_quotes(struct text text)
{
    static const char SPECIAL[] = "\"'(),:=[\\]{}";
    if (text.length == 0 || is_space(text.bytes[0]) || is_space(text.bytes[text.length - 1]))
        return true;
    for (size_t i = 0; i < text.length; i++)
        if (memchr(SPECIAL, text.bytes[i], sizeof SPECIAL - 1))
            return true;
    return text_equal_nocase(text, text_of("null"));
}

/* Takes back what was appended from `start` on. Release with buffer_free(). */
static struct buffer take_back(struct buffer *out, size_t start)
{
    struct buffer taken = {0};
    if (out->length > start)
        buffer_append(&taken, out->bytes + start, out->length - start);
    out->length = start;
    return taken;
}

static void format_item(struct buffer *out, struct type type, struct value value)
{
    size_t start = out->length;
    buffer_reserve(out, 1);
    format_text(out, type, value);
    if (value.is_null || is_nested(type) ||
        !needs_quotes((struct text){out->bytes + start, out->length - start}))
        return;

    struct buffer bare = take_back(out, start);
    buffer_append_byte(out, '\'');
    for (size_t i = 0; i < bare.length; i++) {
        if (bare.bytes[i] == '\'' || bare.bytes[i] == '\\')
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, bare.bytes[i]);
    }
    buffer_append_byte(out, '\'');
    buffer_free(&bare);
}

static void format_element(struct buffer *out, struct type type, struct value value)
{
    (type.id == TYPE_JSON ? format_text : format_item)(out, type, value);
}

void format_text(struct buffer *out, struct type type, struct value value)
{
    static const struct nesting_style STYLE = {format_item, format_item, format_element, "=", ", "};
    enum type_id id = value.is_null ? TYPE_NULL : type.id;
    switch (id) {
    case TYPE_NULL:
    case TYPE_DECAYED:
        buffer_append_string(out, "NULL");
        break;
    case TYPE_BOOLEAN:
        buffer_append_string(out, value.integer ? "true" : "false");
        break;
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INTEGER:
    case TYPE_BIGINT:
        format_integer(out, value.integer);
        break;
    case TYPE_HUGEINT:
        format_decimal(out, value.wide, 0, true);
        break;
    case TYPE_DECIMAL:
        format_decimal(out, number_from_value(type, value), type.scale,
                       type.precision > type.scale);
        break;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        format_real(out, value.real, type.id == TYPE_FLOAT);
        break;
    case TYPE_DATE:
        format_date(out, value.integer, false);
        break;
    case TYPE_TIME:
        format_time_of_day(out, (uint64_t)value.integer);
        break;
    case TYPE_TIMESTAMP:
        format_timestamp(out, value.integer, false);
        break;
    case TYPE_TIMESTAMPTZ:
        format_instant(out, type.zone, value.integer, false);
        break;
    case TYPE_INTERVAL:
        format_interval(out, interval_unpack(value.wide));
        break;
    case TYPE_TEXT:
    case TYPE_JSON:
        buffer_append_text(out, value.text);
        break;
    case TYPE_LIST:
    case TYPE_MAP:
        format_nested(out, type, value.text, &STYLE);
        break;
    case TYPE_BYTES:
        format_bytes(out, value.text);
        break;
    }
}

static bool is_plain_in_json(int byte)
{
    return byte >= ' ' && byte != '"' && byte != '\\';
}

void format_json_string(struct buffer *out, struct text text)
{
    static const char SHORT_ESCAPES[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n',  ['\f'] = 'f',
        ['\r'] = 'r', ['"'] = '"',  ['\\'] = '\\',
    };
    buffer_append_byte(out, '"');
    buffer_append_text(out, scan_while(&text, is_plain_in_json));
    while (text.length > 0) {
        unsigned char byte = (unsigned char)*scan_take(&text, 1).bytes;
        if (SHORT_ESCAPES[byte])
            buffer_append(out, (char[]){'\\', SHORT_ESCAPES[byte]}, 2);
        else
            buffer_printf(out, "\\u%04X", byte);
        buffer_append_text(out, scan_while(&text, is_plain_in_json));
    }
    buffer_append_byte(out, '"');
}

void format_json_after(struct buffer *out, const char *before, const char *string)
{
    buffer_append_string(out, before);
    format_json_string(out, text_of(string));
}

/* Any value's text as a JSON string, which is also what an object's key must be. */
static void format_as_json_string(struct buffer *out, struct type type, struct value value)
{
    if (type.id == TYPE_TEXT) {
        format_json_string(out, value.text);
        return;
    }
    struct buffer text = {0};
    format_text(&text, type, value);
    format_json_string(out, buffer_text(&text));
    buffer_free(&text);
}

/* Valid JSON holds line breaks only between tokens, and a row must stay on one line. */
static void format_json_on_one_line(struct buffer *out, struct text json)
{
    char *copy = buffer_reserve(out, json.length);
    for (size_t i = 0; i < json.length; i++)
        copy[i] = (char)(is_space(json.bytes[i]) ? ' ' : json.bytes[i]);
    out->length += json.length;
}

static void format_json_time(struct buffer *out, struct type type, struct value value)
{
    buffer_append_byte(out, '"');
    if (type.id == TYPE_DATE)
        format_date(out, value.integer, true);
    else if (type.id == TYPE_TIMESTAMP)
        format_timestamp(out, value.integer, true);
    else if (type.id == TYPE_TIMESTAMPTZ)
        format_instant(out, type.zone, value.integer, true);
    else
        format_text(out, type, value);
    buffer_append_byte(out, '"');
}

void format_json(struct buffer *out, struct type type, struct value value)
{
    static const struct nesting_style STYLE = {format_as_json_string, format_json, format_json, ":",
                                               ","};
    if (value.is_null || (type_storage(type) == STORAGE_REAL && !isfinite(value.real)))
        buffer_append_string(out, "null");
    else if (type.id == TYPE_DECIMAL)
        format_decimal(out, number_from_value(type, value), type.scale, true);
    else if (type.id == TYPE_BOOLEAN || type_is_number(type))
        format_text(out, type, value);
    else if (type.id == TYPE_JSON)
        format_json_on_one_line(out, value.text);
    else if (is_nested(type))
        format_nested(out, type, value.text, &STYLE);
    else if (type_storage(type) == STORAGE_TEXT)
        format_as_json_string(out, type, value);
    else
        format_json_time(out, type, value);
}

/* Control characters are spelt out, so that no value can break a log line or steer a terminal. */
static void format_shortened(struct buffer *out, struct text text, bool in_quotes)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        bool continues_character = (byte & 0xc0) == 0x80 && i < LITERAL_LENGTH_MAX + 3;
        if (i >= LITERAL_LENGTH_MAX && !continues_character) {
            buffer_append_string(out, "...");
            break;
        }
        if (byte < ' ' || byte == 0x7f)
            format_bytes(out, (struct text){&text.bytes[i], 1});
        else if (byte == '\'' && in_quotes)
            buffer_append_string(out, "''");
        else
            buffer_append_byte(out, byte);
    }
}

void format_literal(struct buffer *out, struct type type, struct value value)
{
    if (value.is_null || type.id == TYPE_BOOLEAN || type_is_number(type)) {
        format_text(out, type, value);
        return;
    }
    if (type_storage(type) != STORAGE_TEXT) {
        type_write(out, type);
        buffer_append_byte(out, ' ');
    }

    const char *quote = is_nested(type) ? "" : "'";
    struct buffer text = {0};
    format_text(&text, type, value);
    buffer_append_string(out, quote);
    format_shortened(out, buffer_text(&text), !is_nested(type));
    buffer_append_string(out, quote);
    buffer_free(&text);
}
