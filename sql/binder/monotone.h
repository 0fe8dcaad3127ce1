/* Which expressions of a clock move only forward. */
#ifndef SQL_BINDER_MONOTONE_H
#define SQL_BINDER_MONOTONE_H

#include "aggregators/expressions/expr.h"

/* Whether the expression never decreases while the one column that it reads increases. False when
 * that cannot be shown. Changes of a zone's clock are left to sql/optimiser/setback.c. */
bool monotone_never_decreases(const struct expr *expr);

/* Whether every value of it is the start of a day. */
bool monotone_is_midnight(const struct expr *expr);

#endif
