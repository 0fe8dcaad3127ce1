/* Looking into a group's operator, between ticks. */
#ifndef AGGREGATORS_OPERATORS_GROUP_H
#define AGGREGATORS_OPERATORS_GROUP_H

#include "aggregators/op.h"

/* Starts zeroed. */
struct group_cursor {
    size_t shard, position;
};

/* Fills `keys` with the next groups, and `states` with where each keeps the aggregate of that
 * index. Both last until the next tick. Returns false at the end. */
bool group_read(const struct op *op, struct group_cursor *cursor, size_t aggregate,
                struct batch *keys, const uint64_t **states);

/* See `is_out_of_order` in struct aggregate. */
bool group_is_out_of_order(const struct op *op);

#endif
