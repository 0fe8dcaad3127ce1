/* Spreads an engine over several processes, by carrying its exchanges as bytes.
 *
 * A tick then applies the messages that were delivered, and what it emits waits to be drained. So
 * changes descend one operator a tick. A shard's state, and the sum of all that it has emitted,
 * depend only on the order of its messages, however they were grouped into ticks: even DOUBLE sums,
 * since partial sums are merged one by one in that order. That is what lets another process rebuild
 * a shard from a saved state and the messages that followed. The one thing that may differ is how
 * long past its horizon a dedupe remembers an id.
 *
 * Shards may be saved and loaded between a drain and the next delivery or push. */
#ifndef AGGREGATORS_REMOTE_EXCHANGE_H
#define AGGREGATORS_REMOTE_EXCHANGE_H

#include "aggregators/engine.h"

struct remote_exchange;

/* Borrows both. The engine must not tick once the remote exchange is destroyed. */
struct remote_exchange *remote_exchange_create(struct engine *engine, struct pool *pool);

/* Accepts NULL. */
void remote_exchange_destroy(struct remote_exchange *remote);

/* Adds a message that was drained for the shard, and takes its buffer. Rows for operators that
 * are no longer there are dropped. Returns false if it is
 * malformed. A malformed row only shows in the tick, which then stops tally. */
bool remote_exchange_deliver(struct remote_exchange *remote, size_t shard, struct buffer *message);

/* After every tick: appends to messages[shard] what was emitted for each shard, if anything. With
 * NULL, drops it all. */
void remote_exchange_drain(struct remote_exchange *remote, struct buffer *messages);

#endif
