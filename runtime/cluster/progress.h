/* How far a cluster has come, as each transaction commits it to the consumer group.
 *
 * A shard's offset in the exchange topic is the group's offset there. The rest goes in that
 * offset's metadata, so that the two change together, as a word and then decimal numbers:
 *
 *     owner, version,
 *     how many fields a position has, the anchor, doubted tables, struct shard_edit, slot count,
 *     struct shard_note,
 *     only in the owner's first shard, how many tables, and for each:
 *         slot, records, rows, dead letters, lag
 *     as one word of runtime/cluster/delta_codec.h, for each partition that it carries:
 *         slot, number, struct partition_position
 *
 * Version 1 lacks the second line, counts every table in order, and has decimal partitions. */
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

enum edit_stage { STAGE_BEHIND, STAGE_NEAR, STAGE_JOINED };

/* How far the shard's partitions have been backfilled: see runtime/cluster/rollout.h. */
struct shard_edit {
    int64_t number; /* of the edit that its positions' `backfilled` is about */
    int64_t stage;
};

struct shard_progress {
    int64_t offset;
    struct shuffle_anchor anchor;
    int64_t doubted_tables; /* a bit each: see runtime/cluster/doubt.c */
    struct shard_edit edit;
    struct shard_note note;
    char owner[OWNER_NAME_BYTES]; /* with no space */
};

/* A zeroed one is empty. */
struct cluster_progress {
    struct shard_progress shards[CLUSTER_SHARDS];
    struct positions input; /* by slot; the partitions of other shards are at 0 */
    int64_t *lags;          /* by slot */
    struct arena arena;
};

/* Where a cluster began to read each table: the progress of a shard that has none for it. */
struct origin {
    const char *exchange_topic;
    struct positions input; /* see runtime/cluster/slots.h */
    size_t founding_table_count;
    bool has_checkpoints;
};

/* Replaces the progress with what is committed for the shards. After a failure to ask, it is as it
 * was. */
bool progress_fetch(struct cluster_progress *progress, struct kafka_client *client,
                    const struct origin *origin, uint64_t shards, double patience,
                    struct error *error);

/* Gives the shards' progress the slots of a later origin, and makes `backfilled` mean what it says
 * for the edit of this number. */
void progress_follow_edit(struct cluster_progress *progress, const struct origin *origin,
                          uint64_t shards, uint64_t number);

/* Puts these tables in their slots, with no lag. Takes the arena, in which they live. */
void progress_set_input(struct cluster_progress *progress, struct positions tables,
                        struct arena arena);

/* The offsets that commit the shards' progress. The caller destroys them. */
rd_kafka_topic_partition_list_t *progress_offsets(const struct cluster_progress *progress,
                                                  const struct origin *origin, uint64_t shards);

/* Adds the offsets of the shards' input, for lag tools to see. */
void progress_show_input(const struct cluster_progress *progress, uint64_t shards,
                         rd_kafka_topic_partition_list_t *offsets);

#endif
