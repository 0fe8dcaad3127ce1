/* JSON text to a flat tree, and UTF-8 validation, both by simdjson.
 *
 * Numbers stay as they were written, so decimals and long ids never pass through a double. Nodes
 * lie in document order, each container before its contents, an object's keys and values in turn:
 *
 *     const struct json_node *key = json_first(object);
 *     for (size_t i = 0; i < object->count; i++, key = json_next(key + 1))
 *         use(key->text, key + 1);
 */
#ifndef CORE_JSON_H
#define CORE_JSON_H

#include <stddef.h>
#include <stdint.h>

#include "core/text.h"

struct buffer;

enum { JSON_DEPTH_MAX = 256 };

enum json_kind { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };

struct json_node {
    struct text text; /* a string unescaped, any other scalar as written; empty for containers */
    enum json_kind kind;
    uint32_t count; /* an array's elements, or an object's members */
    uint32_t span;  /* nodes in this value, itself included */
};

/* Keeps its memory between documents. Belongs to one thread at a time. */
struct json_parser;

struct json_parser *json_parser_create(void);

/* Accepts NULL. */
void json_parser_destroy(struct json_parser *parser);

/* Checks the whole text and returns its root, or NULL if it is not one valid JSON value. The
 * nodes and their text belong to the parser, and last until it next parses. */
const struct json_node *json_parse(struct json_parser *parser, struct text text);

/* Whether json_parse() would succeed. Also ends the life of the last nodes. */
bool json_is_valid(struct json_parser *parser, struct text text);

/* Why the last of those two failed. A static string. */
const char *json_failure(const struct json_parser *parser);

/* A container's first element or key. */
static inline const struct json_node *json_first(const struct json_node *container)
{
    return container + 1;
}

/* What follows a value and all its contents. */
static inline const struct json_node *json_next(const struct json_node *node)
{
    return node + node->span;
}

/* The first member with exactly that name. NULL if there is none, or the node is no object. */
const struct json_node *json_member(const struct json_node *object, struct text name);

/* Counts from 0. NULL if there is no such element, or the node is no array. */
const struct json_node *json_element(const struct json_node *array, size_t index);

/* Appends the value as JSON with no white space. */
void json_write(struct buffer *out, const struct json_node *node);

bool utf8_is_valid(struct text text);

#endif
