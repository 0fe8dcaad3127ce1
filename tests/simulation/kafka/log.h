/* The simulated broker's topics. Deleted records stay in memory, as they may in a client's queue.
 */
#ifndef TESTS_SIMULATION_KAFKA_LOG_H
#define TESTS_SIMULATION_KAFKA_LOG_H

#include <librdkafka/rdkafka.h>

#include "core/buffer.h"

enum { TOMBSTONE_MILLIS = 8000 }; /* delete.retention.ms */

struct transaction;

struct log_record {
    struct text key, value;      /* NULL bytes mean none */
    rd_kafka_headers_t *headers; /* or NULL */
    int64_t timestamp;
    const struct transaction *transaction; /* until its marker follows in this log; else NULL */
    bool is_aborted;
    bool is_hidden; /* a marker, or a record that compaction has dropped */
};

/* One partition. A record's offset is its index. */
struct log {
    struct log_record *records;
    int64_t low, end;
    int64_t stable; /* where the first open transaction begins, or the end */

    /* The consumer group's. */
    bool has_commit;
    int64_t committed_offset;
    struct buffer committed_metadata;
};

struct topic {
    struct topic *next;
    const char *name;
    bool is_compacted;
    int partition_count;
    struct log *logs;
};

struct topic *topic_create(const char *name, int partition_count);

/* Both give NULL if there is none. */
struct topic *topic_named(const char *name);
struct log *log_named(const char *topic, int32_t partition);

/* Keeps the record's pointers. */
void log_append(struct log *log, struct log_record record);

void log_append_marker(struct log *log, const struct transaction *transaction, bool is_committed);

/* Drops each record that a later one of its key replaces, and old tombstones. The last stays. */
void log_compact(struct log *log);

#endif
