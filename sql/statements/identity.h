/* What tells the rows of a view apart, for the keys that it gets in Redis. */
#ifndef SQL_STATEMENTS_IDENTITY_H
#define SQL_STATEMENTS_IDENTITY_H

#include "sql/binder/compose.h"

struct identity {
    struct column_list key;   /* empty if there is none; includes the group */
    struct column_list group; /* of a top-N per group; else empty */
    size_t place;             /* with a group: the row's rank in it, or NO_COLUMN */
};

/* Looks among the relation's columns for the GROUP BY columns and primary keys that identify a
 * row, and for the PARTITION BY of a limited ranking. The result indexes `outputs`, expressions
 * over the relation, to which those that it lacks are added. */
struct identity identity_find(struct binder *binder, struct relation relation,
                              struct expr_list *outputs);

#endif
