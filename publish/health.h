/* How a pipeline is doing, going by its last snapshot: the figures behind `tally status`,
 * /api/status and /metrics. A figure that the pipeline does not report is NaN. */
#ifndef PUBLISH_HEALTH_H
#define PUBLISH_HEALTH_H

#include "core/json.h"
#include "publish/redis/published.h"

struct table_health {
    const char *name;
    double rows, rejects, lag; /* for the lag, see health_lag() */
    double ahead_seconds;      /* of the last event that was dated in the future */
    struct value stream_time;  /* TEXT */
};

struct view_health {
    double bytes;
    bool is_partial;
};

/* A member of a cluster. */
struct instance_health {
    const char *id;
    struct text shards, partitions; /* JSON arrays */
    double memory_bytes, state_bytes;
};

struct checkpoint_health {
    double time, bytes, seconds, pause_seconds;
};

/* Of an edit, while `total` is not NaN. */
struct backfill_health {
    double done, total; /* offsets */
    struct text views;  /* a JSON array */
};

/* Times are seconds since 1970. */
struct health {
    const char *pipeline;
    struct published_status status;
    double time, interval, lag, rows_per_second, memory_bytes, memory_limit;
    bool is_finished;
    struct checkpoint_health checkpoint;
    struct backfill_health backfill;
    struct value refused_edit; /* TEXT: why */

    struct table_health *tables;
    size_t table_count;
    struct view_health *views; /* one for each of the status's */
    struct instance_health *instances;
    size_t instance_count;
};

/* The result lives in the arena. */
bool health_read(struct published *published, struct arena *arena, struct health *health,
                 struct error *error);

/* Seconds since a time, by this machine's clock. */
double health_age(double time);

/* Whether the pipeline cannot reach Kafka. `status.outage` then says why. */
bool health_is_disconnected(const struct health *health);

/* Whether the views may be out of date: it is disconnected, or snapshots have stopped coming. */
bool health_is_stale(const struct health *health);

/* The lag of the pipeline or of a table as it is now, which is unknown while that is stale. */
double health_lag(const struct health *health, double published_lag);

/* "live", "disconnected", "stale" or "finished". */
const char *health_state(const struct health *health);

/* Appends one line of JSON, without its line break. */
void health_write_json(struct buffer *out, const struct health *health);

#endif
