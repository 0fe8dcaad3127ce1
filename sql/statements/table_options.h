/* The options of CREATE TABLE. */
#ifndef SQL_STATEMENTS_TABLE_OPTIONS_H
#define SQL_STATEMENTS_TABLE_OPTIONS_H

#include "sql/binder/binder.h"

/* Completes a table that has its name, columns and primary key. */
bool bind_table_options(struct binder *binder, const PgQuery__CreateStmt *statement,
                        struct table_schema *table);

#endif
