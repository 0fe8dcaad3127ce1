/* How far a cluster has come, as each transaction commits it to the consumer group.
 *
 * A shard's offset in the exchange topic is the group's offset there. The rest goes in that
 * offset's metadata, so that the two change together, as a word and then decimal numbers:
 *
 *     owner, version,
 *     except in version 1:  how many fields a position has, struct shuffle_witness, doubted tables
 *     struct shard_note,
 *     for each table, only in the owner's first shard:  records, rows, dead letters, lag
 *     for each partition of the input that it carries:  table, number, struct partition_position
 *
 * Except in version 1, the partitions are one word of runtime/cluster/delta_codec.h. */
#ifndef RUNTIME_CLUSTER_PROGRESS_H
#define RUNTIME_CLUSTER_PROGRESS_H

#include "ingest/kafka/client.h"
#include "ingest/kafka/positions.h"
#include "runtime/cluster/shuffle.h"

enum { NO_CHECKPOINT = -1, OWNER_NAME_BYTES = 96 };

struct shard_note {
    int64_t term;   /* how often it has been claimed */
    int64_t leader; /* its owner's first shard */

    int64_t checkpoint_at;     /* where to look for it in the state topic, or NO_CHECKPOINT */
    int64_t checkpoint_offset; /* the exchange offset that it reflects */

    int64_t has_ended;                             /* its owner will read no more input */
    int64_t has_backlog;                           /* its owner is behind with its messages */
    int64_t memory_bytes, state_bytes, sent_bytes; /* its owner's */
};

struct shard_progress {
    int64_t offset;
    struct shuffle_witness witness;
    int64_t doubted_tables; /* a bit each: see runtime/cluster/doubt.c */
    struct shard_note note;
    char owner[OWNER_NAME_BYTES]; /* with no space */
};

/* A zeroed one is empty. */
struct cluster_progress {
    struct shard_progress shards[CLUSTER_SHARDS];
    struct positions input; /* partitions of other shards than those fetched are at 0 */
    int64_t *lags;          /* per table */
    struct arena arena;
};

/* Where a cluster began: the progress of a shard that was never claimed. */
struct origin {
    const char *exchange_topic;
    struct positions input; /* has every table */
    bool has_checkpoints;
};

/* Replaces the progress with what is committed for the shards. After a failure to ask, it is as it
 * was. */
bool progress_fetch(struct cluster_progress *progress, struct kafka_client *client,
                    const struct origin *origin, uint64_t shards, double patience,
                    struct error *error);

/* The offsets that commit the shards' progress. The caller destroys them. */
rd_kafka_topic_partition_list_t *progress_offsets(const struct cluster_progress *progress,
                                                  const struct origin *origin, uint64_t shards);

/* Adds the offsets of the shards' input, for lag tools to see. */
void progress_show_input(const struct cluster_progress *progress, uint64_t shards,
                         rd_kafka_topic_partition_list_t *offsets);

#endif
