/* What a join keeps, shared by the two ways of running one: join.c and lookup.c.
 *
 * Each key has one entry, which holds both sides' rows. */
#ifndef AGGREGATORS_OPERATORS_JOIN_H
#define AGGREGATORS_OPERATORS_JOIN_H

#include "aggregators/op.h"
#include "state/tables/multiset.h"

enum side { LEFT, RIGHT, SIDE_COUNT };

struct join {
    struct op op;
    struct layout entries;
    struct layout sides[SIDE_COUNT]; /* a side's columns after the keys */
    const struct type *types[SIDE_COUNT];
    size_t offsets[SIDE_COUNT]; /* of its multiset in an entry */
    uint64_t *nulls;            /* a right row of NULLs, with weight 1 */
    struct table shards[SHARD_COUNT];
};

static inline struct multiset *side_of(const struct join *join, const uint64_t *entry,
                                       enum side side)
{
    return (struct multiset *)(entry + join->offsets[side]);
}

/* The weight of a pair of rows. */
static inline int64_t join_weight(int64_t left, int64_t right)
{
    int128 weight = (int128)left * right;
    if (weight > WEIGHT_MAX || weight < -WEIGHT_MAX)
        weight_overflowed();
    return (int64_t)weight;
}

/* Matches left rows with a right side that is complete, and stores none of them. */
void join_look_up(struct join *join, struct worker *worker, const struct batch *left);

#endif
