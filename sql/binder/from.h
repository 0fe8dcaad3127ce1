/* FROM and WHERE. They go together, because WHERE may hold the keys of the joins. */
#ifndef SQL_BINDER_FROM_H
#define SQL_BINDER_FROM_H

#include "sql/binder/scope.h"

/* Gives the scope its names, its targets, and the relation of the rows that pass WHERE. */
bool bind_from_and_where(struct scope *scope);

#endif
