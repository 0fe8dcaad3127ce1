/* Runs an engine over readers: the loop that `run` and `serve` have in common.
 *
 *     while (there is input) {
 *         driver_pump();      workers read and push, until it is time for a tick
 *         driver_tick();
 *         driver_publish();
 *     } */
#ifndef RUNTIME_DRIVER_H
#define RUNTIME_DRIVER_H

#include <stdatomic.h>

#include "aggregators/engine.h"
#include "app/command.h"
#include "app/outage.h"
#include "ingest/kafka/consumer.h"
#include "publish/publisher.h"
#include "runtime/intake.h"
#include "runtime/report.h"
#include "runtime/signals.h"

/* clang-format off */
#define FLAG_WORKERS {"workers", "N", "threads to aggregate with (default: one per core)", NULL, NULL}
#define FLAG_MEMORY_LIMIT \
    {"memory-limit", "SIZE", "stop before using this much (default: the cgroup's limit)", NULL, NULL}
/* clang-format on */

#define NO_TABLE SIZE_MAX

struct driver_options {
    size_t worker_count;
    double interval; /* between snapshots, in seconds */
    uint64_t memory_limit;
    struct file_list files; /* all that it will read, borrowed; empty for Kafka */
};

struct driver {
    const struct plan *plan;
    struct driver_options options;
    struct pool *pool;
    struct engine *engine;
    struct watchdog *watchdog;
    struct strays *strays;

    /* The caller may set these. */
    bool is_distributed; /* in a cluster, where only a whole tick can empty the engine */
    const struct outage_watch *outage_watch; /* NULL without Kafka */
    void (*watch)(void *context);            /* called between batches, by one worker at a time */
    void *context;

    /* The table whose last input is all that the readers now give, and may never end. Only there
     * do files have a watermark. Otherwise NO_TABLE. */
    size_t streamed_table;

    struct feed *feeds;        /* one per worker */
    struct consumer *consumer; /* whose readers they have; or NULL */
    bool stops_at_end;         /* of the consumer */
    double deadline;
    atomic_bool halting;

    double ticked_at, tick_seconds;
    double reported_at, rows_per_second;
    int64_t reported_rows;
    bool *is_withdrawn; /* per view, as last logged */
};

/* Reads --workers, --interval and --memory-limit. A failure is EXIT_USAGE. */
bool driver_read_flags(const struct arguments *arguments, struct driver_options *options,
                       struct error *error);

/* Borrows the plan, which is optimised. */
struct driver *driver_create(const struct plan *plan, struct driver_options options);

/* Accepts NULL. */
void driver_destroy(struct driver *driver);

/* Gives a worker its reader, which is borrowed until it is replaced. NULL takes it away. */
void driver_set_reader(struct driver *driver, size_t worker, struct reader *reader);

/* The same for all the readers of a consumer. */
void driver_read_topics(struct driver *driver, struct consumer *consumer, bool stops_at_end);

/* Returns in time for the next tick to end `interval` seconds after the last; or sooner, when the
 * input ends or a stop is requested. No reader is left with pending records.
 * Gives READ_END at the end of the input, READ_FAILED with the error, and otherwise READ_BATCH. */
enum read_result driver_pump(struct driver *driver, double interval, struct error *error);

/* Tells the engine how far the topics have been read. A pump does that by itself, except in a
 * cluster, where `shared` is what all the instances have committed. */
void driver_advance_watermarks(struct driver *driver, const struct positions *shared);

void driver_tick(struct driver *driver);

/* Fails, naming the view and a row, if any view is wrong because an expression fails. */
bool driver_check_views(const struct driver *driver, struct error *error);

/* Logs each view that has become so, or is so no longer. Snapshots show it as empty meanwhile. */
void driver_log_failed_rows(struct driver *driver);

/* Fills all of a snapshot but its positions. */
void driver_fill_snapshot(struct driver *driver, struct report *report, struct snapshot *snapshot);

typedef void snapshot_filler(void *context, struct snapshot *snapshot);

/* Publishes a snapshot if Redis is ready for one. */
void driver_publish(struct publisher *publisher, snapshot_filler *fill, void *context);

/* Publishes until Redis holds the views as they stand. */
bool driver_publish_last(struct publisher *publisher, snapshot_filler *fill, void *context,
                         struct error *error);

#endif
