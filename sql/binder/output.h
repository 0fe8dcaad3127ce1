/* The end of a query: its select list, DISTINCT, ORDER BY and LIMIT. */
#ifndef SQL_BINDER_OUTPUT_H
#define SQL_BINDER_OUTPUT_H

#include "sql/binder/query.h"

bool bind_output(struct scope *scope, bool is_view, struct query *out);

#endif
