/* The operators of a plan, or of the part of it that is new or is not, wired together. */
#ifndef AGGREGATORS_DATAFLOW_H
#define AGGREGATORS_DATAFLOW_H

#include "aggregators/op.h"

enum node_choice { ALL_NODES, BUILT_NODES, NEW_NODES };

/* A view, and every operator that it depends on. Zeroed for a view that is not there. */
struct outlet {
    struct op *op;
    struct op **upstream;
    size_t upstream_count;
};

/* A zeroed one has no operators. */
struct dataflow {
    const struct plan *plan;
    struct op **ops; /* each after its inputs; the screens' are not among them */
    size_t op_count;
    struct op **screens;
    size_t screen_count;
    struct op **scans;
    size_t scan_count;
    struct outlet *outlets; /* by view */
};

/* Borrows the plan and the hub. The arrays live in the arena. */
struct dataflow dataflow_create(struct arena *arena, const struct plan *plan,
                                enum node_choice choice, struct exchange_hub *hub);
void dataflow_destroy(struct dataflow *dataflow);

/* Sends a batch from each of the table's scans. With a NULL `batch`, sends the last one again. */
void dataflow_feed(const struct dataflow *dataflow, struct worker *worker, size_t table,
                   const struct batch *batch);

#endif
