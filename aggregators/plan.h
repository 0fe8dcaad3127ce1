/* A plan is a graph of nodes joined by relations. Filters and projections are not nodes: they
 * belong to the relation, where they fuse. All of it lives in the pipeline's arena. */
#ifndef AGGREGATORS_PLAN_H
#define AGGREGATORS_PLAN_H

#include "aggregators/aggregate.h"
#include "aggregators/expressions/expr.h"
#include "core/schema.h"
#include "state/tables/leaders.h"

/* SELECT columns FROM source WHERE filter, with expressions over the source's columns. */
struct relation {
    struct node *source;
    const struct expr *filter; /* or NULL */
    const struct expr **columns;
    size_t column_count;
};

/* Stored plans hold these numbers and those of the enums in a node, so new ones go last. */
enum node_kind {
    /* No input. Gives the table's batches as they arrive: see core/schema.h. The table
     * WALL_CLOCK has one TIMESTAMP column, and gets a row at each tick. */
    NODE_SCAN,
    /* Gives the rows of all its inputs. */
    NODE_UNION,
    /* The input's last column is a list. Gives a row per element, in place of the list. */
    NODE_UNNEST,
    /* Groups by the input's first `key_count` columns. The rest are the arguments of the
     * aggregates that take one. Gives the keys, then the aggregates. */
    NODE_GROUP,
    /* Matches two inputs on their first `key_count` columns, where NULL matches NULL. Gives the
     * left's columns, keys included, then the right's other columns. */
    NODE_JOIN,
    /* Numbers the rows of each partition, named by the input's first `key_count` columns. The
     * next `order_count` order them, and the rest break ties. Gives all, then the BIGINT. */
    NODE_RANK,
    /* Gives the rows of input 0 whose first column passes a comparison with the one value of
     * input 1, a bound. One that can go back has a second column: a floor that it will stay above.
     */
    NODE_GATE,
    /* Gives the first row of each id. The input's first two columns are the id and the time. */
    NODE_DEDUPE,
    /* Holds its input's rows, for readers. */
    NODE_VIEW,
};
enum { NODE_KIND_COUNT = NODE_VIEW + 1 };

/* Rows expire under the first two, and wait for their time under the others. */
enum gate_kind { GATE_ABOVE, GATE_AT_LEAST, GATE_BELOW, GATE_AT_MOST };

#define WALL_CLOCK SIZE_MAX
#define NO_LIMIT INT64_MAX
#define FIRST_STATE_KEY (UINT64_C(1) << 32) /* lower ones are the engine's own */

/* What makes a node part of a screen: see sql/optimiser/screen.h. */
struct screen {
    uint8_t failures;  /* the MISSING_ flags in its input that make a source row bad */
    const char *view;  /* one that the row would make wrong */
    bool hides_values; /* in the cause, since the table has a mask */
};

struct node {
    enum node_kind kind;
    struct relation *inputs;
    size_t input_count;
    struct type *types; /* of the output */
    size_t column_count;
    size_t key_count;
    struct column_list shard_keys; /* NODE_GROUP and NODE_VIEW: the columns that choose a shard */
    size_t table;                  /* NODE_SCAN */
    const struct table_schema *declared; /* NODE_SCAN, but for WALL_CLOCK */
    bool is_folded; /* NODE_SCAN: its readers expect folded TIMESTAMPs; see core/fold.h */
    size_t view;    /* NODE_VIEW */
    const struct screen *screen; /* or NULL */

    /* Set by plan_finish(). */
    size_t id;          /* its place among the plan's nodes */
    const char **names; /* of the output, for messages */
    bool retracting;    /* may take back rows that it gave */

    /* For checkpoints: see sql/lineage.h. */
    uint64_t state_key;   /* names its state, whatever else is in the plan */
    uint64_t fingerprint; /* 0 until aggregators/fingerprint.h is asked */
    bool is_new;          /* has no state yet */

    struct {
        struct aggregate *aggregates;
        size_t aggregate_count;
        bool is_weighted; /* the input is a finer group, and ends with that one's count(*) */
    } group;

    struct {
        bool keep_unmatched; /* a LEFT JOIN */
        bool is_lookup;      /* the right is complete, and ticked, before the left gives a row */
    } join;

    struct {
        enum rank_kind kind;
        struct direction *directions;
        size_t order_count;
        int64_t limit; /* rows numbered above it are left out */
        bool in_place; /* ranks each shard of its source apart, with no exchange */
    } rank;

    struct {
        enum gate_kind kind;
        const struct timezone *zone; /* if it compares folded TIMESTAMPs: see core/fold.h */
        int64_t
            shift_micros; /* if so, what was added to each row's, which counts as elapsed time */
    } gate;

    struct {
        int64_t horizon_micros;
    } dedupe;
};

struct plan {
    const struct schema *schema;
    struct relation *views; /* one per view of the schema, as written */

    /* generated[table][column] is the column's expression over the table's stored columns, or
     * NULL if it is stored itself. */
    const struct expr ***generated;

    /* Per table, the key under which its stream time is stored. NULL if nothing is to be stored. */
    const uint64_t *time_keys;

    /* What runs, once optimised: each node after its inputs. */
    struct node **nodes;
    size_t node_count;

    /* Stateless nodes that try a scan's rows first. Their ids follow those of the others. */
    struct node **screens;
    size_t screen_count;
};

/* Sets used[i] for each column i of its source that the relation reads. */
void relation_mark_columns(const struct relation *relation, bool *used);

/* Whether it is the group that holds a keyed table's rows. Its input is then that table's scan. */
bool node_is_keyed_table(const struct node *node);

/* All of a node's output. */
struct relation relation_of(struct arena *arena, struct node *node);

/* Makes the plan's nodes those that the given NODE_VIEWs depend on, works out their ids, names and
 * whether they retract, and marks the tables' columns that they need. */
void plan_finish(struct arena *arena, struct plan *plan, struct node *const *views, size_t count);

/* Says that the nodes that were `is_new` have their state. */
void plan_settle(struct plan *plan);

/* NULL if the view is not among the nodes. */
struct node *plan_view_node(const struct plan *plan, size_t view);

#endif
