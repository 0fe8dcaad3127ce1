/* Reading libpg_query's parse tree. */
#ifndef SQL_PARSER_TREE_H
#define SQL_PARSER_TREE_H

#include <pg_query/pg_query.pb-c.h>

/* Shorter names for the generated enumerations. */
#define NODE_CASE(name) PG_QUERY__NODE__NODE_##name
#define EXPR_CASE(name) PG_QUERY__A__EXPR__KIND__AEXPR_##name

/* Accepts NULL. */
#define NODE_IS(node, name) (tree_case(node) == NODE_CASE(name))

static inline PgQuery__Node__NodeCase tree_case(const PgQuery__Node *node)
{
    return node ? node->node_case : PG_QUERY__NODE__NODE__NOT_SET;
}

/* Where a message about the node should point, or -1. */
int tree_location(const PgQuery__Node *node);

/* The last part of a dotted name, or "*". */
const char *tree_last_name(PgQuery__Node *const *names, size_t count);

/* The function that the node calls, or NULL if it is no call. */
const char *tree_function(const PgQuery__Node *node);

/* The name that the node consists of, or NULL if it is anything more. */
const char *tree_bare_name(const PgQuery__Node *node);

/* The text of a string literal, or NULL. */
const char *tree_string(const PgQuery__Node *node);

/* Returns the first node at or below `root`, parents first, for which `test` holds, or NULL. It
 * does not look inside subqueries. `root` may be NULL. */
const PgQuery__Node *tree_find(const PgQuery__Node *root,
                               bool (*test)(const PgQuery__Node *node, void *argument),
                               void *argument);

bool tree_has_subquery(const PgQuery__Node *root);
bool tree_has_column(const PgQuery__Node *root);

#endif
