/* Spreads an engine over several processes, by carrying its exchanges as bytes.
 *
 * A tick then applies the messages that were delivered, and what it emits waits to be drained. So
 * changes descend one operator a tick. A shard's state, and the sum of all that it has emitted,
 * depend only on the order of its messages, however they were grouped into ticks: even DOUBLE sums,
 * since partial sums are merged one by one in that order. That is what lets another process rebuild
 * a shard from a saved state and the messages that followed. The one thing that may differ is how
 * long past its horizon a dedupe remembers an id.
 *
 * All of every view's rows count as VIEW_SHARD's, so that one process can publish them. */
#ifndef AGGREGATORS_RELAY_H
#define AGGREGATORS_RELAY_H

#include "aggregators/engine.h"

enum { VIEW_SHARD = 0 };

struct relay;

/* Borrows both. The engine must not tick once the relay is destroyed. */
struct relay *relay_create(struct engine *engine, struct pool *pool);

/* Accepts NULL. */
void relay_destroy(struct relay *relay);

/* Adds a message that was drained for the shard, and takes its buffer. Returns false if it is
 * malformed. A malformed row only shows in the tick, which then stops tally. */
bool relay_deliver(struct relay *relay, size_t shard, struct buffer *message);

/* After every tick: appends to messages[shard] what was emitted for each shard, if anything. With
 * NULL, drops it all. */
void relay_drain(struct relay *relay, struct buffer *messages);

/* These three are for between a drain and the next delivery or push. Different shards may be saved
 * or loaded concurrently. A load fills an empty shard, and returns false if the bytes are
 * malformed; then the shard must be cleared. */
void relay_save(const struct relay *relay, size_t shard, struct buffer *out);
bool relay_load(struct relay *relay, size_t shard, struct text bytes);
void relay_clear(struct relay *relay, size_t shard);

/* The memory that the operators hold. */
int64_t relay_state_bytes(const struct relay *relay);

#endif
