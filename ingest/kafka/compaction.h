/* What a consumer does about the compaction of a keyed table's topic.
 *
 * Kafka drops a tombstone once it is `delete.retention.ms` old, and leaves only a skipped offset.
 * Transactions' markers are skipped too, and a client cannot tell the two apart. So each table has
 * a time at which it had read all of its topic. An offset that is skipped long after that time may
 * have held a tombstone, and puts the table in doubt: see consumer_is_in_doubt().
 *
 * The time is saved as each partition's `synced_at`, and doubt as 0. So the positions of a release
 * that did not keep watch are in doubt too. */
#ifndef INGEST_KAFKA_COMPACTION_H
#define INGEST_KAFKA_COMPACTION_H

#include <stdatomic.h>

#include "ingest/kafka/tombstones.h"

struct consumer;
struct table_feed;
struct feed_partition;
struct partition_position;

struct offset_range {
    int64_t start, end;
};

/* Of one partition. It starts zeroed. */
struct partition_watch {
    int64_t sampled_end; /* at the table's `sampled_at` */
    int64_t trusted_end; /* a rereading accounts for what is skipped below this */
    bool has_skipped;    /* since it was last judged */

    struct offset_range *gaps; /* in a rereading: all that it skipped, in order */
    size_t gap_count, gap_capacity;
};

/* Of one table. Times are in milliseconds since 1970. */
struct compaction_watch {
    struct tombstone_store *tombstones; /* NULL unless the table is keyed */
    bool is_in_doubt;
    int64_t synced_at;
    int64_t sampled_at;      /* becomes that once the partitions reach their sampled ends */
    int64_t failed_at;       /* to take a sample */
    int64_t stamped_records; /* how many it had read when `synced_at` went into its positions */

    enum { POLICY_UNKNOWN, POLICY_COMPACT, POLICY_DELETE } policy;
    int64_t tombstone_millis; /* delete.retention.ms */
    int64_t asked_at;         /* for those two */

    _Atomic int64_t oldest_timestamp; /* in a rereading: among its records */
};

/* For a position that was just loaded, and its table's `has_gaps`. */
void compaction_upgrade_position(struct partition_position *position, bool has_gaps);

/* Once the consumer has its partitions. */
bool compaction_start(struct consumer *consumer, struct table_feed *feed, struct error *error);
void compaction_free(struct table_feed *feed);

/* For readers, under the consumer's lock: the partition has nothing from its position to `end`. */
void compaction_note_gap(const struct consumer *consumer, struct feed_partition *partition,
                         int64_t end);

/* For readers: a record that was sent again stands for the one at this earlier offset. */
void compaction_note_copy(struct consumer *consumer, struct feed_partition *partition,
                          int64_t offset);

/* For readers: keeps the batch's tombstones, and adds each partition's `shift` to its offsets. */
void compaction_note_batch(const struct consumer *consumer, struct table_feed *feed,
                           struct batch *batch);

/* In a rereading: the gap that holds the offset, or NULL. */
struct offset_range *compaction_find_gap(const struct feed_partition *partition, int64_t offset);

/* Parts of consumer_maintain() and consumer_flush(). */
bool compaction_maintain(struct consumer *consumer, struct error *error);
bool compaction_flush(struct consumer *consumer, struct error *error);

#endif
