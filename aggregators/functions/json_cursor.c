#include "aggregators/functions/json_cursor.h"

#include <endian.h>
#include <math.h>

#include "aggregators/functions/compiled.h"
#include "core/cpu.h"
#include "core/format.h"
#include "core/format_number.h"
#include "core/parse.h"

static void release_parser(void *workspace)
{
    json_parser_destroy(*(struct json_parser **)workspace);
}

const struct json_node *call_parse_json(struct call *call, struct text text)
{
    struct json_parser **parser =
        call_workspace(call, sizeof(struct json_parser *), release_parser);
    if (!*parser)
        *parser = json_parser_create();
    return json_parse(*parser, text);
}

enum json_kind cursor_kind(struct text cursor)
{
    switch (scan_peek(&cursor)) {
    case '{':
        return JSON_OBJECT;
    case '[':
        return JSON_ARRAY;
    case '"':
        return JSON_STRING;
    case 't':
    case 'f':
        return JSON_BOOLEAN;
    case 'n':
        return JSON_NULL;
    default:
        return JSON_NUMBER;
    }
}

/* The first quote or backslash from `at` on, or the end. Eight bytes at a time: subtracting 1 from
 * each sets the high bit of the first that was 0. */
static inline size_t find_quote_or_escape(struct text text, size_t at)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (; at + 8 <= text.length; at += 8) {
        uint64_t word;
        memcpy(&word, text.bytes + at, sizeof word);
        word = le64toh(word);
        uint64_t found =
            (((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones)) & ~word & ones << 7;
        if (found)
            return at + (size_t)__builtin_ctzll(found) / 8;
    }
    while (at < text.length && text.bytes[at] != '"' && text.bytes[at] != '\\')
        at++;
    return at;
}

/* With its quotes. */
static inline struct text take_quoted(struct text *in, bool *has_escapes)
{
    size_t at = find_quote_or_escape(*in, 1);
    for (*has_escapes = false; at < in->length && in->bytes[at] == '\\'; *has_escapes = true)
        at = find_quote_or_escape(*in, at + 2);
    return scan_take(in, at < in->length ? at + 1 : in->length);
}

static inline bool is_between_values(int byte)
{
    return byte == ',' || byte == ':' || byte <= ' ';
}

static inline bool is_in_bare_word(int byte)
{
    return !is_between_values(byte) && byte != ']' && byte != '}';
}

static size_t container_length(struct text container)
{
    struct text rest = container;
    size_t depth = 0;
    do {
        int byte = scan_peek(&rest);
        bool has_escapes;
        if (byte == '"')
            take_quoted(&rest, &has_escapes);
        else
            scan_take(&rest, 1);
        depth += (size_t)((byte == '[' || byte == '{') - (byte == ']' || byte == '}'));
    } while (depth > 0 && rest.length > 0);
    return container.length - rest.length;
}

static ALWAYS_INLINE struct text take_value(struct text *cursor)
{
    int first = scan_peek(cursor);
    bool has_escapes;
    struct text value;
    if (first == '"')
        value = take_quoted(cursor, &has_escapes);
    else if (first == '[' || first == '{')
        value = scan_take(cursor, container_length(*cursor));
    else
        value = scan_while(cursor, is_in_bare_word);
    scan_while(cursor, is_between_values);
    return value;
}

static struct text unescaped(struct call *call, struct text quoted)
{
    return arena_text(call->arena, call_parse_json(call, quoted)->text);
}

static ALWAYS_INLINE struct text take_string(struct call *call, struct text *cursor)
{
    bool has_escapes;
    struct text quoted = take_quoted(cursor, &has_escapes);
    scan_while(cursor, is_between_values);
    return has_escapes ? unescaped(call, quoted)
                       : (struct text){quoted.bytes + 1, quoted.length - 2};
}

struct text cursor_take(struct text *cursor)
{
    return take_value(cursor);
}

struct text cursor_take_string(struct call *call, struct text *cursor)
{
    return take_string(call, cursor);
}

bool cursor_find_member(struct call *call, struct text *cursor, struct text key)
{
    for (struct text rest = cursor_inside(*cursor); !cursor_is_at_end(rest); take_value(&rest)) {
        if (text_equal(take_string(call, &rest), key)) {
            *cursor = rest;
            return true;
        }
    }
    return false;
}

size_t cursor_element_count(struct text cursor)
{
    if (cursor_kind(cursor) != JSON_ARRAY)
        return 0;
    size_t count = 0;
    for (cursor = cursor_inside(cursor); !cursor_is_at_end(cursor); cursor_take(&cursor))
        count++;
    return count;
}

bool json_number_is_integer(struct text number)
{
    scan_byte(&number, '-');
    scan_while(&number, is_digit);
    return number.length == 0;
}

static void write_bare_word(struct buffer *out, struct text word)
{
    struct value parsed;
    if (cursor_kind(word) == JSON_NUMBER && !json_number_is_integer(word) &&
        parse_value(word, type_of(TYPE_DOUBLE), NULL, &parsed) == PARSE_OK && isfinite(parsed.real))
        format_real_in_json(out, parsed.real);
    else
        buffer_append_text(out, text_equal(word, text_of("-0")) ? text_of("0") : word);
}

static void write_string(struct call *call, struct text *in)
{
    bool has_escapes;
    struct text quoted = take_quoted(in, &has_escapes);
    if (has_escapes)
        format_json_string(call->text, unescaped(call, quoted));
    else
        buffer_append_text(call->text, quoted);
}

void cursor_write(struct call *call, struct text cursor)
{
    for (struct text rest = cursor_take(&cursor); rest.length > 0; scan_spaces(&rest)) {
        int byte = scan_peek(&rest);
        if (byte == '"')
            write_string(call, &rest);
        else if (byte != '[' && byte != '{' && is_in_bare_word(byte))
            write_bare_word(call->text, scan_while(&rest, is_in_bare_word));
        else
            buffer_append_text(call->text, scan_take(&rest, 1));
    }
}
