/* Brings rows from whichever worker made them to the shard that owns their key.
 *
 * Each worker first adds up rows with equal keys in a table of its own, so a hot key crosses once.
 * When that table is full, and at each tick, it is emptied into one outbox per shard. Workers share
 * nothing until a shard's owner collects its outboxes, after a barrier. */
#ifndef AGGREGATORS_EXCHANGE_H
#define AGGREGATORS_EXCHANGE_H

#include <stdatomic.h>

#include "core/schema.h"
#include "state/tables/table.h"

enum { SHARD_BITS = 6, SHARD_COUNT = 1 << SHARD_BITS };

/* `hash` comes from hash_vector() over the routing columns. */
static inline size_t shard_of(uint64_t hash)
{
    return hash >> (64 - SHARD_BITS);
}

struct exchange;

/* What all the exchanges of an engine have in common. */
struct exchange_hub {
    size_t worker_count;
    bool is_last_tick, is_distributed;
    atomic_size_t waiting_bytes; /* in outboxes */
};

/* As routing, sends every shard a copy of each row. Only for rows with no payload. */
#define EVERY_SHARD ((struct column_list){.count = SIZE_MAX})

/* Rows have the given key columns, of which `routing` choose the shard. The exchange must not
 * outlive the arena or the hub. */
struct exchange *exchange_create(struct arena *arena, struct exchange_hub *hub,
                                 const struct type *types, size_t count, struct column_list routing,
                                 size_t payload_words);

/* Releases the payloads of rows that were never collected. */
void exchange_destroy(struct exchange *exchange, struct payload_class payload);

const struct layout *exchange_layout(const struct exchange *exchange);

/* Adds the batch's weights under its leading columns. Returns each row's entry, for the caller to
 * update its payload before the worker's next call. */
uint64_t *const *exchange_add(struct exchange *exchange, size_t worker, const struct batch *batch);

/* Empties a worker's table into its outboxes. */
void exchange_flush(struct exchange *exchange, size_t worker);

/* Walks a shard's outboxes. Starts zeroed but for the shard. */
struct collector {
    size_t shard;
    size_t worker;
    struct parcel *parcel;
};

/* Gives the next rows, with their payloads, which the caller now owns. They last until the next
 * call, and their text until exchange_finish(). A key may come many times. */
bool exchange_collect(struct exchange *exchange, struct collector *collector, struct key_run *out);

/* About how many rows the shard has yet to collect; 0 in a cluster. */
size_t exchange_rows_left(const struct exchange *exchange, size_t shard);

/* Whether no row waits in it, in a table or an outbox. Not while any worker adds to it. */
bool exchange_is_empty(const struct exchange *exchange);

/* Its part of the hub's. */
size_t exchange_waiting_bytes(const struct exchange *exchange);

/* Ends a tick, once every shard has collected all its rows. */
void exchange_finish(struct exchange *exchange);

/* Makes exchange_collect() ask `inlet`, and exchange_finish() do nothing. The outboxes are then
 * for the caller to empty with the next two, which do what those did. */
typedef bool exchange_inlet(void *context, struct collector *collector, struct key_run *out);
void exchange_divert(struct exchange *exchange, exchange_inlet *inlet, void *context);
bool exchange_take(struct exchange *exchange, struct collector *collector, struct key_run *out);
void exchange_reset(struct exchange *exchange);

#endif
