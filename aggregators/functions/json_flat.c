#include "aggregators/functions/json_flat.h"

#include <math.h>

#include "core/format.h"
#include "core/format_number.h"
#include "core/parse.h"

static void release_parser(void *parser)
{
    json_parser_destroy(parser);
}

const struct json_node *call_parse_json(struct call *call, struct text text)
{
    if (!call->scratch)
        call_keep_scratch(call, json_parser_create(), release_parser);
    return json_parse(call->scratch, text);
}

static char *encode(char *header, const struct json_node *node)
{
    char *end = header + FLAT_HEADER_SIZE;
    if (node->text.length > 0)
        end = mempcpy(end, node->text.bytes, node->text.length);
    for (const struct json_node *child = node + 1; child < json_next(node);
         child = json_next(child))
        end = encode(end, child);

    uint32_t length = (uint32_t)(end - header - FLAT_HEADER_SIZE);
    header[0] = (char)node->kind;
    memcpy(header + 1, &length, sizeof length);
    return end;
}

struct text flat_encode(struct arena *arena, const struct json_node *root)
{
    size_t length = 0;
    for (size_t i = 0; i < root->span; i++)
        length += FLAT_HEADER_SIZE + root[i].text.length;
    char *bytes = arena_bytes(arena, length);
    encode(bytes, root);
    return (struct text){bytes, length};
}

size_t flat_element_count(struct flat_value value)
{
    size_t count = 0;
    for (; value.kind == JSON_ARRAY && value.body.length > 0; flat_take(&value.body))
        count++;
    return count;
}

bool flat_is_integer(struct flat_value number)
{
    for (size_t i = 0; i < number.body.length; i++)
        if (number.body.bytes[i] == '.' || (number.body.bytes[i] | 0x20) == 'e')
            return false;
    return true;
}

static void write_number(struct buffer *out, struct flat_value number)
{
    struct value parsed;
    if (!flat_is_integer(number) &&
        parse_value(number.body, type_of(TYPE_DOUBLE), NULL, &parsed) == PARSE_OK &&
        isfinite(parsed.real))
        format_real_in_json(out, parsed.real);
    else
        buffer_append_text(out,
                           text_equal(number.body, text_of("-0")) ? text_of("0") : number.body);
}

static void write_container(struct buffer *out, struct flat_value container)
{
    bool is_object = container.kind == JSON_OBJECT;
    buffer_append_byte(out, is_object ? '{' : '[');
    for (size_t i = 0; container.body.length > 0; i++) {
        if (i > 0)
            buffer_append_byte(out, is_object && i % 2 == 1 ? ':' : ',');
        flat_write(out, flat_take(&container.body));
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}

void flat_write(struct buffer *out, struct flat_value value)
{
    if (value.kind == JSON_ARRAY || value.kind == JSON_OBJECT)
        write_container(out, value);
    else if (value.kind == JSON_STRING)
        format_json_string(out, value.body);
    else if (value.kind == JSON_NUMBER)
        write_number(out, value);
    else
        buffer_append_text(out, value.body);
}
