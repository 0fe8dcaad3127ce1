/* Small tools that the plan builder and the optimiser share. All they make lives in the arena. */
#ifndef SQL_ALGEBRA_H
#define SQL_ALGEBRA_H

#include "aggregators/plan.h"

/* A zeroed list is empty. */
struct expr_list {
    const struct expr **items;
    size_t count;
};

void expr_list_append(struct arena *arena, struct expr_list *list, const struct expr *expr);

/* The index of an equal expression from `start` on, or NO_COLUMN. */
size_t expr_list_find(struct expr_list list, size_t start, const struct expr *expr);

/* The same, appending it if there is none. */
size_t expr_list_intern(struct arena *arena, struct expr_list *list, size_t start,
                        const struct expr *expr);

/* The terms of an AND. A NULL condition has none. */
struct expr_list conjuncts_of(struct arena *arena, const struct expr *condition);

/* Either may be NULL, for no condition. */
const struct expr *conjoin(const struct expr_context *context, const struct expr *a,
                           const struct expr *b);

/* A call of one or two arguments (`b` may be NULL) that is known to bind. */
const struct expr *known_call(const struct expr_context *context, const char *name,
                              const struct expr *a, const struct expr *b);

/* `value` where the condition holds, and otherwise NULL. */
const struct expr *only_when(const struct expr_context *context, const struct expr *condition,
                             const struct expr *value);

/* Whether the expression reads no column but those from `start` to before `end`. */
bool expr_reads_only(const struct expr *expr, size_t start, size_t end);

/* The expression with every occurrence of parts[i] replaced by column i. NULL if it reads a column
 * outside all the parts. */
const struct expr *expr_over_parts(struct arena *arena, const struct expr *expr,
                                   struct expr_list parts);

/* An expression over the relation's columns, as one over its source's. */
const struct expr *relation_inline(struct arena *arena, struct relation relation,
                                   const struct expr *expr);

/* The same source and filter, with other columns over that source. */
struct relation relation_with_columns(struct relation relation, struct expr_list columns);

/* `outer` reads a node that `inner` is to stand in for. */
struct relation relation_compose(const struct expr_context *context, struct relation outer,
                                 struct relation inner);

/* The batches of a table, or of WALL_CLOCK, as they arrive. */
struct relation scan_of(struct arena *arena, const struct schema *schema, size_t table);

/* A copy of `shape` with other inputs, and the output types that follow from them. */
struct node *node_create(struct arena *arena, struct node shape, const struct relation *inputs,
                         size_t input_count);

#endif
