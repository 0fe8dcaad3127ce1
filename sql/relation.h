/* Relational algebra, for building plans. Each function leaves its arguments as they were, so a
 * relation may be used many times. Expressions read the columns of the relation passed beside
 * them, and their types must already be right: nothing here fails. */
#ifndef SQL_RELATION_H
#define SQL_RELATION_H

#include "aggregators/plan.h"
#include "sql/grouping.h"

/* The declared columns of a table: every event, or the latest live row of each key. */
struct relation relation_table(const struct expr_context *context, const struct schema *schema,
                               size_t index);

/* One row with no columns: a SELECT with no FROM. */
struct relation relation_unit(const struct expr_context *context);

/* One row with the stream_time() of a table, or now() for WALL_CLOCK. */
struct relation relation_clock(const struct expr_context *context, const struct schema *schema,
                               size_t table);

/* A reference to one of the relation's columns. */
const struct expr *relation_column(const struct expr_context *context, struct relation relation,
                                   size_t column);

/* A bound on the number from relation_rank() becomes that node's limit. */
struct relation relation_filter(const struct expr_context *context, struct relation input,
                                const struct expr *condition);

struct relation relation_project(const struct expr_context *context, struct relation input,
                                 const struct expr *const *columns, size_t count);

/* The keys, then the aggregates. With no keys there is always exactly one row. */
struct relation relation_group(const struct expr_context *context, struct relation input,
                               const struct grouping *grouping);

struct join_key {
    const struct expr *left, *right; /* of one type */
    bool nulls_match;
};

/* The left's columns, then the right's. With no keys, every pair matches. */
struct relation relation_join(const struct expr_context *context, struct relation left,
                              struct relation right, const struct join_key *keys, size_t key_count,
                              bool keep_unmatched);

/* UNION ALL of inputs with equal types. */
struct relation relation_union(const struct expr_context *context, const struct relation *inputs,
                               size_t count);

/* The input's columns, then an element of the list. An empty or NULL list gives no row. */
struct relation relation_unnest(const struct expr_context *context, struct relation input,
                                const struct expr *list);

struct ranking {
    enum rank_kind kind;
    const struct expr **partition;
    size_t partition_count;
    const struct expr **order;
    const struct direction *directions;
    size_t order_count;
};

/* The input's columns, then the number. Ties break on the input's columns, so project first.
 * LIMIT is a row_number with a filter. */
struct relation relation_rank(const struct expr_context *context, struct relation input,
                              const struct ranking *ranking);

/* The input's rows whose `value` compares as `kind` says with `bound`: a relation of one row and
 * one column, of the same type, that never decreases. A NULL on either side passes nothing. */
struct relation relation_gate(const struct expr_context *context, struct relation input,
                              const struct expr *value, enum gate_kind kind, struct relation bound);

/* Whether rows that agree in the `given` columns must be one and the same row. With none given,
 * whether there is at most one row. False when it cannot be shown. */
bool relation_is_unique(struct relation relation, const bool *given);

#endif
