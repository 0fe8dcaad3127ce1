/* Moving about in JSON that is known to be valid, as every value of type JSON is. Stepping over
 * what a path does not need is several times faster than parsing it again.
 *
 * A cursor is the rest of a document, from the first byte of a value or from a closing bracket. */
#ifndef AGGREGATORS_FUNCTIONS_JSON_CURSOR_H
#define AGGREGATORS_FUNCTIONS_JSON_CURSOR_H

#include "aggregators/expressions/function.h"
#include "core/json.h"
#include "core/scan.h"

/* json_parse(), with a parser that is the call's workspace. */
const struct json_node *call_parse_json(struct call *call, struct text text);

static inline struct text cursor_at_root(struct text document)
{
    scan_spaces(&document);
    return document;
}

static inline bool cursor_is_at_end(struct text cursor)
{
    return cursor.length == 0 || cursor.bytes[0] == ']' || cursor.bytes[0] == '}';
}

enum json_kind cursor_kind(struct text cursor);

/* At the first element or key of a container. */
static inline struct text cursor_inside(struct text container)
{
    scan_take(&container, 1);
    return cursor_at_root(container);
}

/* Both move to the next key or value. One returns a value as it is written, and the other a string
 * as it is meant, which lasts as long as the batch. */
struct text cursor_take(struct text *cursor);
struct text cursor_take_string(struct call *call, struct text *cursor);

/* Moves from an object to the value of its first member with that key, if there is one. */
bool cursor_find_member(struct call *call, struct text *cursor, struct text key);

/* Of an array; 0 for anything else. */
size_t cursor_element_count(struct text cursor);

/* Whether a number, as written, has neither a fraction nor an exponent. */
bool json_number_is_integer(struct text number);

/* Appends the value to call->text as DuckDB would: with no white space, and with 1.50 as 1.5. */
void cursor_write(struct call *call, struct text cursor);

#endif
