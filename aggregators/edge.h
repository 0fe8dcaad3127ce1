/* An edge carries one operator's output, through a relation's filter and columns, to another.
 *
 * A row on which an expression fails stops at that edge, and is counted there with its weight. So
 * it is missing only from the views below, and its retraction takes the failure back. */
#ifndef AGGREGATORS_EDGE_H
#define AGGREGATORS_EDGE_H

#include <stdatomic.h>

#include "aggregators/plan.h"
#include "core/batch.h"

#define NO_ROW SIZE_MAX

/* What a thread carries from operator to operator. */
struct worker {
    size_t index;
    size_t shard; /* that it is ticking */
    struct op *charged;
    struct ledger *failures;       /* a message for each failed row, by edge_key() */
    const struct edge *rescanning; /* if set, rows take this edge only, and count for nothing */
    size_t failed_row;             /* the first row of a pushed batch that failed, or NO_ROW */
};

struct edge {
    struct op *source, *consumer;
    size_t input; /* which of the consumer's */
    const struct relation *relation;

    atomic_bool has_example; /* of a failure */
};

/* The edge's key in the ledger of failures. */
uint64_t edge_key(const struct edge *edge);

/* One worker's means of evaluating all the edges that leave an operator. Edges with equal filters
 * share the filtering and any subexpression. It lives in the arena. */
struct fanout *fanout_create(struct arena *arena, struct edge *const *edges, size_t count);

void fanout_send(struct fanout *fanout, struct worker *worker, const struct batch *batch);

#endif
