/* Questions to Kafka about a topic, and reading one through. All of them wait for the answer. */
#ifndef INGEST_KAFKA_TOPICS_H
#define INGEST_KAFKA_TOPICS_H

#include <stdint.h>

#include "core/arena.h"
#include "ingest/kafka/client.h"

enum { KAFKA_PATIENCE_SECONDS = 10 };

/* Gives 0 if the topic does not exist. */
bool topic_count_partitions(struct kafka_client *client, const char *topic, double patience,
                            size_t *count, struct error *error);

/* One offset per partition: for RD_KAFKA_OFFSET_BEGINNING, RD_KAFKA_OFFSET_END, or the first at
 * or after a time in milliseconds, which is negative if there is none. For a consumer, the end is
 * where the first open transaction begins. */
bool topic_find_offsets(struct kafka_client *client, const char *topic, int64_t when,
                        double patience, int64_t *offsets, size_t partition_count,
                        struct error *error);

/* The offsets that a topic's partitions hold, each from its low up to its end. */
struct topic_extent {
    const char *topic;
    size_t partition_count;
    int64_t *lows, *ends;
};

/* The result lives in the arena. */
bool topic_measure(struct kafka_client *client, const char *topic, double patience,
                   struct arena *arena, struct topic_extent *extent, struct error *error);

struct topic_cleaning {
    bool is_compacted;
    int64_t tombstone_millis; /* delete.retention.ms */
};

bool topic_find_cleaning(struct kafka_client *client, const char *topic, double patience,
                         struct topic_cleaning *cleaning, struct error *error);

struct topic_design {
    const char *name;
    int partition_count;
    bool is_compacted;         /* otherwise it keeps every record for ever */
    const char *segment_bytes; /* Kafka frees disk a segment at a time; NULL for its default */
};

/* Creates the topic unless it exists, and gives its number of partitions. */
bool topic_ensure(struct kafka_client *client, struct topic_design design, double patience,
                  size_t *partition_count, struct error *error);

/* Deletes the records below each of the offsets. */
bool topics_trim(struct kafka_client *client, const rd_kafka_topic_partition_list_t *offsets,
                 double patience, struct error *error);

struct topic_scan {
    const char *topic;
    const int64_t *starts; /* per partition; RD_KAFKA_OFFSET_INVALID leaves one out */
    size_t partition_count;

    /* Waits for the transactions that were open at the start, which hide all that follows them. */
    bool awaits_transactions;

    /* Also visits the records of transactions that are open or were aborted. */
    bool sees_uncommitted;

    /* A batch that cannot be read is visited, as a message with an error, and fails nothing. */
    bool visits_damage;

    double patience; /* with silence; 0 for KAFKA_PATIENCE_SECONDS */

    /* Returns whether it wants more of that partition. */
    bool (*visit)(void *context, const rd_kafka_message_t *message);
    void *context;
};

/* Visits committed records up to the topic's end, over a connection of its own. */
bool topic_scan(const struct kafka_settings *settings, struct topic_scan scan, struct error *error);

/* The same in two steps, for one connection to serve many scans. The connection settles
 * what they see. */
struct kafka_client *topic_scan_connect(const struct kafka_settings *settings,
                                        bool sees_uncommitted, struct error *error);
bool topic_scan_over(struct kafka_client *client, struct topic_scan scan, struct error *error);

#endif
