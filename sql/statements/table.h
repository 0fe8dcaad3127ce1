/* CREATE TABLE. */
#ifndef SQL_STATEMENTS_TABLE_H
#define SQL_STATEMENTS_TABLE_H

#include "sql/binder/binder.h"

/* Adds the table to the schema, which has room for it, and declares it for views to read.
 * `*generated` becomes its entry of `struct plan`. */
bool bind_table(struct binder *binder, const PgQuery__CreateStmt *statement,
                const struct expr ***generated);

#endif
