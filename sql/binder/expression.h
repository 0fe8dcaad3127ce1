/* From the parse tree's expressions to typed ones. */
#ifndef SQL_BINDER_EXPRESSION_H
#define SQL_BINDER_EXPRESSION_H

#include "sql/binder/scope.h"

const struct expr *bind_expression(struct scope *scope, const PgQuery__Node *node);

/* The same, cast to BOOLEAN. */
const struct expr *bind_boolean(struct scope *scope, const PgQuery__Node *node);

/* Adds each node's expression to the list. */
bool bind_each(struct scope *scope, PgQuery__Node *const *nodes, size_t count,
               struct expr_list *out);

/* With `or_null`, a value that cannot be cast is NULL. */
const struct expr *bind_type_cast(struct scope *scope, const PgQuery__TypeCast *cast, bool or_null);

bool bind_direction(struct binder *binder, const PgQuery__SortBy *sort, struct direction *out);

/* The ORDER BY of an aggregate or a window. */
bool bind_sort_list(struct scope *scope, PgQuery__Node *const *nodes, size_t count,
                    struct expr_list *out, const struct direction **directions);

#endif
