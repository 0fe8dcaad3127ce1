/* Operators, and the forms that the grammar treats as such: IN lists, LIKE, BETWEEN and NULLIF. */
#ifndef SQL_BINDER_OPERATOR_H
#define SQL_BINDER_OPERATOR_H

#include "sql/binder/scope.h"

const struct expr *bind_operator(struct scope *scope, const PgQuery__AExpr *operation);

#endif
