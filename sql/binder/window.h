/* Window functions, and unnest() in the select list.
 *
 * An aggregate with OVER is a grouping joined back to the rows. A ranking has to know the whole
 * select list, on which its ties break, and unnest() comes after every window. So each of those is
 * at first only a column of NULLs, which window_finish() fills. */
#ifndef SQL_BINDER_WINDOW_H
#define SQL_BINDER_WINDOW_H

#include "sql/binder/scope.h"

/* Whether the function means nothing without OVER. */
bool window_function_exists(const char *name);

const struct expr *bind_window(struct scope *scope, const PgQuery__Node *node);

const struct expr *bind_select_unnest(struct scope *scope, const PgQuery__FuncCall *call);

bool window_has_unnest(const struct scope *scope);

/* The projection of the scope's rows to `outputs`, with rankings and unnest() done. */
struct relation window_finish(struct scope *scope, struct expr_list outputs);

#endif
