/* A parsed JSON document as plain bytes, so that it can be a value. Every function that looks into
 * a document takes it from one shared call, and a row is parsed once however many fields are read.
 *
 *   value = kind (1 byte), length of the body (4 bytes), body
 *
 * A string's body is its unescaped text, and another scalar's is its spelling. A container's is its
 * elements, or its keys and values in turn. The bytes never leave the process. */
#ifndef AGGREGATORS_FUNCTIONS_JSON_FLAT_H
#define AGGREGATORS_FUNCTIONS_JSON_FLAT_H

#include "aggregators/function.h"
#include "core/json.h"

enum { FLAT_HEADER_SIZE = 1 + sizeof(uint32_t) };

struct flat_value {
    enum json_kind kind;
    struct text body;
};

/* json_parse(), with a parser that is kept in call->scratch. */
const struct json_node *call_parse_json(struct call *call, struct text text);

struct text flat_encode(struct arena *arena, const struct json_node *root);

/* Takes a value from the front of a document or a body, which is not empty. */
static inline struct flat_value flat_take(struct text *in)
{
    uint32_t length;
    memcpy(&length, in->bytes + 1, sizeof length);
    struct flat_value value = {(enum json_kind)in->bytes[0],
                               {in->bytes + FLAT_HEADER_SIZE, length}};
    *in = (struct text){value.body.bytes + length, in->length - FLAT_HEADER_SIZE - length};
    return value;
}

/* Of an array; 0 for anything else. */
size_t flat_element_count(struct flat_value value);

/* Whether a number has neither a fraction nor an exponent. */
bool flat_is_integer(struct flat_value number);

/* Appends it as DuckDB would: with no white space, and with 1.50 as 1.5. */
void flat_write(struct buffer *out, struct flat_value value);

#endif
