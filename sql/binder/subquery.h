/* Subqueries in expressions, each written as a join with the rows around it. */
#ifndef SQL_BINDER_SUBQUERY_H
#define SQL_BINDER_SUBQUERY_H

#include "sql/binder/scope.h"

/* The value of IN, EXISTS or a scalar subquery. */
const struct expr *bind_subquery(struct scope *scope, const PgQuery__Node *node);

/* IN or EXISTS as a whole condition needs no value: an inner join keeps the rows that pass. */
bool subquery_is_semi_join(const PgQuery__Node *node);
bool bind_semi_join(struct scope *scope, const PgQuery__Node *node);

#endif
