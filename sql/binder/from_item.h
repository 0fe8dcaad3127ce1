/* A part of a FROM that has been joined, and the steps that combine such parts. */
#ifndef SQL_BINDER_FROM_ITEM_H
#define SQL_BINDER_FROM_ITEM_H

#include "sql/binder/condition.h"

/* Expressions passed with an item read the columns of the whole FROM. */
struct from_item {
    struct relation relation;
    const struct expr **columns; /* where each of those is in the relation; NULL if it is not */
    size_t width;
};

/* The relation's columns are those of the FROM from `first` on. */
struct from_item from_item_create(struct binder *binder, struct relation relation, size_t first,
                                  size_t width);

/* Whether the item has every column that the expression reads. */
bool from_item_covers(struct from_item item, const struct expr *expr);

/* Whether the condition equates two expressions, each of which reads some column. */
bool condition_is_equation(const struct condition *condition);

/* Applies the conditions that the item covers, and removes them from the list. */
void from_item_filter(struct binder *binder, struct from_item *item, struct conditions *conditions);

/* Gives the FROM's `column` each element of the list in turn. */
void from_item_unnest(struct binder *binder, struct from_item *item, const struct expr *list,
                      size_t column);

/* Joins on the equations between the two, then filters. Removes the conditions that it used. */
struct from_item from_item_inner_join(struct binder *binder, struct from_item left,
                                      struct from_item right, struct conditions *conditions);

/* The two items must cover the conditions between them, and none may be a gate. */
struct from_item from_item_left_join(struct binder *binder, struct from_item left,
                                     struct from_item right, struct conditions on);
bool from_item_full_join(struct binder *binder, int location, struct from_item left,
                         struct from_item right, struct conditions on, struct from_item *out);

#endif
