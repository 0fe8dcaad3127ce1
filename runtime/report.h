/* How a running pipeline is doing: the `status` field that goes to Redis with each snapshot. */
#ifndef RUNTIME_REPORT_H
#define RUNTIME_REPORT_H

#include "aggregators/engine.h"
#include "publish/publisher.h"
#include "runtime/backfill.h"
#include "runtime/strays.h"

struct table_report {
    int64_t rows, rejects;
    int64_t lag; /* negative when unknown */
};

struct checkpoint_stats {
    int64_t utc_micros; /* when the newest was last known to hold the current state; 0 for never */
    uint64_t bytes;
    double pause_seconds; /* for which it stopped consumption */
    double seconds;       /* until it was seen to be safe */
};

struct edit_report {
    const struct lineage *lineage; /* of the one that is being backfilled; or NULL */
    struct backfill_extent extent;
    struct text failure; /* why the last one was refused; or empty */
};

struct report {
    /* Filled by the loop. */
    const struct schema *schema;
    struct engine *engine;
    const struct strays *strays;
    double rows_per_second, interval;
    uint64_t memory_limit;
    bool is_disconnected; /* from Kafka, so the tables' lags are out of date */

    /* Filled by its mode. */
    struct table_report *tables;
    struct position *positions;
    size_t position_count;
    const struct view_history *views; /* or NULL */
    struct checkpoint_stats checkpoint;
    struct edit_report edit;
    bool is_finished;
    const char *instances; /* a cluster's, as a JSON array; or NULL */
};

/* Fills the tables and the positions, in the arena. */
void report_add_consumer(struct report *report, const struct consumer *consumer,
                         struct arena *arena);

/* Appends it as a JSON object. */
void report_write(struct buffer *out, const struct report *report);

#endif
