/* A part of a FROM that has been joined, and the steps that combine such parts. */
#ifndef SQL_BINDER_PIECE_H
#define SQL_BINDER_PIECE_H

#include "sql/binder/condition.h"

/* Expressions passed with a piece read the columns of the whole FROM. */
struct piece {
    struct relation relation;
    const struct expr **columns; /* where each of those is in the relation; NULL if it is not */
    size_t width;
};

/* The relation's columns are those of the FROM from `first` on. */
struct piece piece_create(struct binder *binder, struct relation relation, size_t first,
                          size_t width);

/* Whether the piece has every column that the expression reads. */
bool piece_covers(struct piece piece, const struct expr *expr);

/* Whether the condition equates two expressions, each of which reads some column. */
bool condition_is_equation(const struct condition *condition);

/* Applies the conditions that the piece covers, and removes them from the list. */
void piece_filter(struct binder *binder, struct piece *piece, struct conditions *conditions);

/* Gives the FROM's `column` each element of the list in turn. */
void piece_unnest(struct binder *binder, struct piece *piece, const struct expr *list,
                  size_t column);

/* Joins on the equations between the two, then filters. Removes the conditions that it used. */
struct piece piece_inner_join(struct binder *binder, struct piece left, struct piece right,
                              struct conditions *conditions);

/* The two pieces must cover the conditions between them, and none may be a gate. */
struct piece piece_left_join(struct binder *binder, struct piece left, struct piece right,
                             struct conditions on);
bool piece_full_join(struct binder *binder, int location, struct piece left, struct piece right,
                     struct conditions on, struct piece *out);

#endif
