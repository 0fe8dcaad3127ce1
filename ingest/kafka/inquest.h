/* What became of a log that is not as it was read, and where reading can go on without taking any
 * record a second time. Each `client` is from topic_scan_connect(). */
#ifndef INGEST_KAFKA_INQUEST_H
#define INGEST_KAFKA_INQUEST_H

#include "ingest/kafka/witness.h"

enum log_fate {
    LOG_KEPT,
    LOG_CUT,      /* it has lost its end, and may have grown again */
    LOG_REPLACED, /* nothing is left of it */
};

struct verdict {
    enum log_fate fate;
    int64_t resume; /* the least offset from which no record can have been taken */
};

struct inquest {
    struct verdict *verdicts; /* one for each partition of the extent */
    bool has_survivor;        /* some witness stands, so it is the same topic */
    bool repeats_records;     /* a log begins with the record that a replaced one began with */
};

/* Follows up the hearings that are not clear. There are `count` positions, which may be more than
 * the topic has partitions. The verdicts live in the arena. */
bool inquest_hold(const struct kafka_settings *settings, struct kafka_client *client,
                  const struct topic_extent *extent, const struct partition_position *positions,
                  size_t count, const struct hearing *hearings, struct arena *arena,
                  struct inquest *inquest, struct error *error);

/* Moves the position to where the verdict says, and forgets the witnesses that are gone. */
void verdict_apply(struct verdict verdict, struct partition_position *position);

/* Records that cannot be read, from `first` up to `end`. */
struct damage {
    int64_t first, end;
    struct error cause;
};

/* Reads a partition at an offset. If that goes well, the damage is empty. */
bool inquest_measure_damage(struct kafka_client *client, const struct topic_extent *extent,
                            size_t partition, int64_t offset, struct damage *damage,
                            struct error *error);

#endif
