/* Joins the tables of a FROM with the engine's two joins: inner and left, on equal keys. */
#ifndef SQL_BINDER_JOIN_H
#define SQL_BINDER_JOIN_H

#include "sql/binder/condition.h"

enum from_kind {
    FROM_ROWS,
    FROM_UNNEST,
    FROM_INNER,
    FROM_LEFT, /* a RIGHT JOIN is one with its sides swapped */
    FROM_FULL,
};

/* A FROM as it was written. Its columns are numbered from left to right over the whole clause,
 * and every expression here reads those numbers. */
struct from {
    enum from_kind kind;
    int location;
    size_t first, end; /* its columns */

    struct relation rows;    /* FROM_ROWS */
    const struct expr *list; /* FROM_UNNEST */
    const struct from *left, *right;
    struct conditions on;
};

/* The joined rows that pass `where`, with the columns in their written order. Columns before
 * `from->first` are the outer columns of a subquery, which take the values in `domain`. */
bool join_all(struct binder *binder, const struct from *from, struct relation domain,
              struct conditions where, struct relation *out);

#endif
