/* Type names and literals. */
#ifndef SQL_BINDER_TYPES_H
#define SQL_BINDER_TYPES_H

#include "sql/binder/binder.h"

bool bind_type(struct binder *binder, const PgQuery__TypeName *name, struct type *out);

/* Typed as in DuckDB: 1 is an INTEGER, 1.5 a DECIMAL(2,1) and 1e3 a DOUBLE. */
const struct expr *bind_literal(struct binder *binder, const PgQuery__AConst *literal);

/* The unit of INTERVAL '1' HOUR; NULL if the type names none, and "" if it names a range. */
const char *type_interval_unit(const PgQuery__TypeName *name);

#endif
