/* Function calls: sorts them by kind, and binds the scalar ones. */
#ifndef SQL_BINDER_CALL_H
#define SQL_BINDER_CALL_H

#include "sql/binder/scope.h"

const struct expr *bind_call(struct scope *scope, const PgQuery__Node *node);

/* A scalar function of these arguments. */
const struct expr *bind_named_call(struct scope *scope, int location, const char *name,
                                   PgQuery__Node *const *args, size_t count);

/* Whether the node calls unnest(), or Hive's explode(). */
bool call_is_unnest(const PgQuery__Node *node);

/* The list that such a call takes apart. */
const struct expr *bind_unnest_argument(struct scope *scope, const PgQuery__FuncCall *call);

#endif
