/* The select list: its items, their names, and references to them. */
#ifndef SQL_BINDER_TARGETS_H
#define SQL_BINDER_TARGETS_H

#include "sql/binder/scope.h"

/* Fills the scope's targets from its SELECT and its names. Binds nothing. */
bool targets_read(struct scope *scope);

/* Makes each of the scope's names a target, as `*` does. */
void targets_add_all(struct scope *scope, int location);

/* Sets `*out` to the target whose position or name the node is, or else to NULL. */
bool targets_find(struct scope *scope, const PgQuery__Node *node, struct target **out);

#endif
