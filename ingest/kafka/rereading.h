/* Reads keyed tables' topics again, whole, to learn which records compaction has taken from them.
 *
 *     read all of rereading_consumer()
 *     for each record that a table's state holds:
 *         if (rereading_misses(record))  rereading_add_tombstones()
 *     take each batch of rereading_next_tombstones()
 *     rereading_flush()
 *
 * A keyed table takes a record any number of times with the same result, so no offsets are kept. */
#ifndef INGEST_KAFKA_REREADING_H
#define INGEST_KAFKA_REREADING_H

#include "ingest/kafka/consumer.h"

struct rereading;

/* Reads every partition of the marked tables, which are keyed and which `consumer` reads too. That
 * one must outlive it, and its readers must be idle. */
struct rereading *rereading_open(struct consumer *consumer, const bool *tables,
                                 struct error *error);

/* Accepts NULL. */
void rereading_close(struct rereading *rereading);

/* It ends where the topics ended at the opening, and sends no dead letters. */
struct consumer *rereading_consumer(const struct rereading *rereading);

/* Once that has ended, and before the calls below: fetches the tombstones that tally has kept. */
bool rereading_recall(struct rereading *rereading, struct error *error);

/* Whether compaction has taken the record with this KEYED_PARTITION and KEYED_OFFSET, and it is not
 * a tombstone that was kept. What retention has deleted is not missed. */
bool rereading_misses(const struct rereading *rereading, size_t table, int64_t partition,
                      int64_t offset);

/* Takes a batch of the table: a tombstone in the place of each such record. Changes the batch. */
void rereading_add_tombstones(struct rereading *rereading, size_t table, struct batch *batch);

/* Gives those and the kept ones that the topics have lost, as a reader would. NULL at the end. */
struct batch *rereading_next_tombstones(struct rereading *rereading, size_t *table);

/* Waits until Kafka keeps all the tombstones that it has met. */
bool rereading_flush(struct rereading *rereading, struct error *error);

#endif
