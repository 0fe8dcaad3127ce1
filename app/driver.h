/* Runs an engine over readers: the loop that `run` and `serve` have in common.
 *
 *     while (there is input) {
 *         driver_pump();      workers read and push, until it is time for a tick
 *         driver_tick();
 *         driver_publish();
 *     } */
#ifndef APP_DRIVER_H
#define APP_DRIVER_H

#include <stdatomic.h>

#include "aggregators/engine.h"
#include "app/command.h"
#include "app/intake.h"
#include "state/publisher.h"

#define FLAG_WORKERS                                                                               \
    {                                                                                              \
        "workers", "N", "threads to aggregate with (default: one per core)", NULL, NULL            \
    }

struct driver {
    const struct plan *plan;
    struct pool *pool;
    struct engine *engine;
    struct feed *feeds; /* one per worker */

    /* Set by the caller. */
    bool stops_at_failed_row;
    void (*watch)(void *context);   /* called between batches, by one worker at a time; or NULL */
    bool (*is_done)(void *context); /* by any worker: whether to stop waiting for rows; or NULL */
    void *context;

    double deadline;
    atomic_bool halting;
    double tick_seconds; /* that the last tick took */
    double ticked_at;
};

/* Reads --workers. A failure is EXIT_USAGE. */
bool driver_worker_count(const struct arguments *arguments, size_t *count, struct error *error);

/* Borrows the plan, which is optimised. */
struct driver *driver_create(const struct plan *plan, size_t worker_count);

/* Accepts NULL. */
void driver_destroy(struct driver *driver);

/* Gives a worker its reader, which is borrowed until it is replaced. NULL takes it away. */
void driver_set_reader(struct driver *driver, size_t worker, struct reader *reader);

/* Returns in time for the next tick to end `interval` seconds after the last; or sooner, when the
 * engine is full, the input ends or a stop is requested. No reader is left with pending records.
 * Gives READ_END once every reader has, READ_FAILED with the error, and otherwise READ_BATCH. */
enum read_result driver_pump(struct driver *driver, double interval, struct error *error);

void driver_tick(struct driver *driver);

/* Fails, naming the view and a row, if any view leaves out rows because an expression fails. */
bool driver_check_views(const struct driver *driver, struct error *error);

/* Fills the snapshot's views and stream times. */
void driver_fill_snapshot(struct driver *driver, struct snapshot *snapshot);

/* Publishes snapshots made by `fill` until Redis holds the views as they stand. */
bool driver_publish_last(struct publisher *publisher, void (*fill)(void *, struct snapshot *),
                         void *context, struct error *error);

#endif
