/* An edge carries one operator's output, through a relation's filter and columns, to another.
 *
 * A batch of a table first takes the edges of its screens, which only look for rows to blame. Any
 * other row on which an expression fails stops at that edge, and is counted there with its weight.
 * So the views below know that they lack it, and its retraction takes the failure back. */
#ifndef AGGREGATORS_EDGE_H
#define AGGREGATORS_EDGE_H

#include <stdatomic.h>

#include "aggregators/faults.h"
#include "aggregators/plan.h"

/* What a thread carries from operator to operator. */
struct worker {
    size_t index;
    size_t shard; /* that it is ticking */
    struct op *charged;
    struct system_view *failures;  /* a message for each failed row, by edge_key() */
    const struct edge *rescanning; /* if set, rows take this edge only, and count for nothing */
    struct faults *screening;      /* if set, rows take the screens' edges only */
};

struct edge {
    struct op *source, *consumer;
    size_t input; /* which of the consumer's */
    const struct relation *relation;

    atomic_bool has_example; /* of a failure */
};

/* The edge's key in the system view of failures. */
uint64_t edge_key(const struct edge *edge);

/* One worker's means of evaluating all the edges that leave an operator. Edges with equal filters
 * share the filtering and any subexpression. It lives in the arena. */
struct fanout *fanout_create(struct arena *arena, struct edge *const *edges, size_t count);

/* Borrows a batch until the next call. What is computed on it serves every fanout_send(). */
void fanout_load(struct fanout *fanout, const struct batch *batch);

/* Sends it along the edges that are open to the worker. */
void fanout_send(struct fanout *fanout, struct worker *worker);

#endif
