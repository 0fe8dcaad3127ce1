/* What became of a log that is not as it was read, and where reading can go on without taking any
 * record a second time. Each `client` is from topic_scan_connect(). */
#ifndef INGEST_KAFKA_DIVERGENCE_H
#define INGEST_KAFKA_DIVERGENCE_H

#include "ingest/kafka/anchor.h"

enum log_fate {
    LOG_KEPT,
    LOG_CUT,      /* it has lost its end, and may have grown again */
    LOG_REPLACED, /* nothing is left of it */
};

struct log_divergence {
    enum log_fate fate;
    int64_t resume; /* the least offset from which no record can have been taken */
};

struct topic_divergence {
    struct log_divergence *logs; /* one for each partition of the extent */
    bool has_survivor;           /* some anchor matches, so it is the same topic */
    bool repeats_records;        /* a log begins with the record that a replaced one began with */
};

/* Follows up the checks that have not passed. There are `count` positions, which may be more than
 * the topic has partitions. The result lives in the arena. */
bool divergence_find(const struct kafka_settings *settings, struct kafka_client *client,
                     const struct topic_extent *extent, const struct partition_position *positions,
                     size_t count, const struct anchor_check *checks, struct arena *arena,
                     struct topic_divergence *divergence, struct error *error);

/* Moves the position to where reading can resume, and forgets the anchors that are gone. */
void divergence_apply(struct log_divergence log, struct partition_position *position);

/* Records that cannot be read, from `first` up to `end`. */
struct damage {
    int64_t first, end;
    struct error cause;
};

/* Reads a partition at an offset. If that goes well, the damage is empty. */
bool divergence_measure_damage(struct kafka_client *client, const struct topic_extent *extent,
                               size_t partition, int64_t offset, struct damage *damage,
                               struct error *error);

#endif
