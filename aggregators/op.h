/* Operators: the running form of a plan's nodes.
 *
 * An operator takes rows in consume(), which any worker may call at any time before the operator's
 * turn in a tick. One with state only files them in an exchange. In its turn, when everything above
 * it has finished, tick() applies them a shard at a time and emits what changed. By then every
 * row's weight adds up to 0 or more, in whatever order insertions and retractions arrived. */
#ifndef AGGREGATORS_OP_H
#define AGGREGATORS_OP_H

#include "aggregators/edge.h"
#include "aggregators/exchange.h"
#include "aggregators/plan.h"

enum { EXCHANGES_MAX = 2 };

struct op;

/* Any function may be NULL, but for consume() of an operator with inputs. */
struct op_class {
    size_t size;         /* of the struct that begins with struct op */
    size_t state_offset; /* from there to its end, it holds state that may be moved, and no more */
    void (*init)(struct op *op);
    void (*clear)(struct op *op, size_t shard); /* frees its state, and leaves it as new */
    void (*consume)(struct op *op, struct worker *worker, size_t input, const struct batch *batch);

    /* Once in each process, before its first tick. */
    void (*start)(struct op *op, struct worker *worker);
    void (*tick)(struct op *op, struct worker *worker, size_t shard);

    /* Emits again every row that the shard stands for. */
    void (*rescan)(struct op *op, struct worker *worker, size_t shard);

    /* Between ticks. load() fills a new shard, and returns false if its input is malformed. */
    void (*save)(const struct op *op, size_t shard, struct buffer *out);
    bool (*load)(struct op *op, size_t shard, struct text *in);
};

extern const struct op_class SCAN_OP, UNION_OP, UNNEST_OP, GROUP_OP, JOIN_OP, RANK_OP, GATE_OP,
    DEDUPE_OP, VIEW_OP;

/* What an operator keeps for one worker. */
struct lane {
    struct arena arena;  /* lasts as long as the operator */
    struct batch out;    /* shaped as the operator's output, with weights */
    struct arena text;   /* for the text of `out` */
    struct buffer bytes; /* scratch */
    void *own;           /* the operator's further scratch, in `arena` */
    struct fanout *fanout;
};

struct op {
    const struct op_class *class;
    const struct node *node;
    struct exchange_hub *hub;
    struct arena arena;

    struct edge *inputs; /* as many as the node's */
    struct edge **outputs;
    size_t output_count;
    struct exchange *exchanges[EXCHANGES_MAX];
    struct payload_class payload; /* of the rows in its exchanges */
    struct lane **lanes;

    size_t index;         /* among the engine's operators */
    size_t level;         /* its turn: after all its inputs */
    atomic_bool has_work; /* for the next tick */
    atomic_int_least64_t bytes;
};

/* `sources` are the operators of the node's inputs. Destroy consumers before their sources. */
struct op *op_create(const struct node *node, struct op *const *sources, struct exchange_hub *hub);
void op_destroy(struct op *op);

/* Moves the state of an operator into a new one of an equal node. */
void op_inherit(struct op *heir, struct op *old);

struct lane *op_lane(struct op *op, const struct worker *worker);

/* The types of an input's columns, in the operator's arena. */
const struct type *op_input_types(struct op *op, size_t input);

/* An empty batch with weights, in the arena. */
struct batch op_batch(struct arena *arena, const struct type *types, size_t count);

/* Gives an input an exchange of whole rows. */
void op_exchange_rows(struct op *op, size_t input, struct column_list routing);

/* A consume() that files the rows in the input's exchange. */
void op_consume_rows(struct op *op, struct worker *worker, size_t input, const struct batch *batch);

/* Reads rows of an exchange or a table, with their weights, into the leading columns of `out`. */
void op_unpack(const struct layout *layout, uint64_t *const *rows, size_t count, struct batch *out);
void op_unpack_run(const struct layout *layout, struct key_run run, struct batch *out);

/* Passes rows on to every consumer. Accepts an empty batch. */
void op_emit(struct op *op, struct worker *worker, const struct batch *batch);

/* For output made a row at a time. The first counts the row that was just written to the lane's
 * batch, and emits the batch if it is full. The second emits what is left. */
void op_end_row(struct op *op, struct worker *worker, struct lane *lane, int64_t weight);
void op_flush_rows(struct op *op, struct worker *worker, struct lane *lane);

/* Counts memory taken from now on as `op`'s, which may be NULL. Returns whose it was before. */
struct op *op_charge(struct worker *worker, struct op *op);

#endif
