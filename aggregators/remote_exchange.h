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
#ifndef AGGREGATORS_REMOTE_EXCHANGE_H
#define AGGREGATORS_REMOTE_EXCHANGE_H

#include "aggregators/engine.h"

enum { VIEW_SHARD = 0 };

struct remote_exchange;

/* Borrows both. The engine must not tick once the remote exchange is destroyed. */
struct remote_exchange *remote_exchange_create(struct engine *engine, struct pool *pool);

/* Accepts NULL. */
void remote_exchange_destroy(struct remote_exchange *remote);

/* Adds a message that was drained for the shard, and takes its buffer. Returns false if it is
 * malformed. A malformed row only shows in the tick, which then stops tally. */
bool remote_exchange_deliver(struct remote_exchange *remote, size_t shard, struct buffer *message);

/* After every tick: appends to messages[shard] what was emitted for each shard, if anything. With
 * NULL, drops it all. */
void remote_exchange_drain(struct remote_exchange *remote, struct buffer *messages);

/* These three are for between a drain and the next delivery or push. Different shards may be saved
 * or loaded concurrently. A load fills an empty shard, and returns false if the bytes are
 * malformed; then the shard must be cleared. */
void remote_exchange_save(const struct remote_exchange *remote, size_t shard, struct buffer *out);
bool remote_exchange_load(struct remote_exchange *remote, size_t shard, struct text bytes);
void remote_exchange_clear(struct remote_exchange *remote, size_t shard);

/* The memory that the operators hold. */
int64_t remote_exchange_state_bytes(const struct remote_exchange *remote);

#endif
