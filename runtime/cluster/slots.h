/* A cluster knows its tables by their places in the origin. An edit adds places, and empties those
 * of tables that it drops, so that progress from before it still means the same. */
#ifndef RUNTIME_CLUSTER_SLOTS_H
#define RUNTIME_CLUSTER_SLOTS_H

#include "ingest/kafka/positions.h"

static inline bool slot_is_used(const struct table_position *slot)
{
    return slot->table.length > 0;
}

size_t slots_used_count(struct positions slots);

/* For both, the table must have a slot. */
struct table_position *slot_named(struct positions slots, struct text table, struct text topic);
size_t slot_of(struct positions slots, const struct table_schema *table);

/* A copy in the arena, in which only the schema's tables have their slots. It borrows from both. */
struct positions slots_keep(struct positions slots, const struct schema *schema,
                            struct arena *arena);

#endif
