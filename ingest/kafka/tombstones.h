/* The topic `tally-tombstones-TOPIC`, which keeps the tombstones of a keyed table's topic.
 *
 * Compaction drops a tombstone after a while, trusting that the row went before it. But it only
 * removes a row that has the same partition and the very same key bytes. Any other row would come
 * back to whoever reads the topic later. Every pipeline that reads the topic shares these copies:
 *
 *     key    [partition, offset, primary key]     in MessagePack
 *     value  [timestamp, seal]
 *
 * The primary key is spelt as tally spells record keys, so a masked one is a digest. */
#ifndef INGEST_KAFKA_TOMBSTONES_H
#define INGEST_KAFKA_TOMBSTONES_H

#include "core/schema.h"
#include "ingest/kafka/client.h"

struct tombstone {
    int64_t timestamp, partition, offset;
    struct text key, seal;
    int64_t kept_at; /* when its copy was written, in milliseconds */
};

/* A zeroed list is empty. It owns the text of its items. */
struct tombstone_list {
    struct tombstone *items;
    size_t count, capacity;
    struct arena arena;
};

void tombstone_list_free(struct tombstone_list *list);

struct tombstone_store;

/* Borrows both. Connects only when there is something to send. */
struct tombstone_store *tombstone_store_create(const struct kafka_settings *settings,
                                               const struct table_schema *table);

/* Accepts NULL. */
void tombstone_store_destroy(struct tombstone_store *store);

/* Copies the tombstones among a batch of the table, and also to the list unless that is NULL. Any
 * thread may add, but not while another call runs. */
void tombstone_store_add(struct tombstone_store *store, const struct batch *batch,
                         struct tombstone_list *list);

/* Hands the copies to Kafka; tombstone_store_flush() also waits until it has them. */
bool tombstone_store_send(struct tombstone_store *store, struct error *error);
bool tombstone_store_flush(struct tombstone_store *store, struct error *error);

/* Whether Kafka has any copies. */
bool tombstone_store_exists(const struct tombstone_store *store, struct kafka_client *client,
                            bool *exists, struct error *error);

/* Appends those copies. */
bool tombstone_store_read(const struct tombstone_store *store, struct kafka_client *client,
                          struct tombstone_list *list, struct error *error);

#endif
