/* How a running pipeline is doing: the `status` field that goes to Redis with each snapshot. */
#ifndef RUNTIME_REPORT_H
#define RUNTIME_REPORT_H

#include "aggregators/engine.h"
#include "runtime/strays.h"
#include "sql/lineage.h"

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

struct report {
    const struct table_report *tables;
    const struct view_history *views; /* or NULL */
    struct checkpoint_stats checkpoint;
    bool is_finished;
    const char *instances; /* a cluster's, as a JSON array; or NULL */

    /* Filled by the driver. */
    double rows_per_second, interval;
    uint64_t memory_limit;
    bool is_disconnected; /* from Kafka, so the tables' lags are out of date */
    const struct strays *strays;
};

/* Appends it as a JSON object. */
void report_write(struct buffer *out, const struct report *report, const struct schema *schema,
                  const struct engine *engine);

#endif
