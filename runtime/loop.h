/* The one loop. `run`, `serve` and an instance of a cluster are modes of it.
 *
 *     begin_cycle()    the mode finds what to read
 *     read             history while an edit is being backfilled, and live input
 *     before_tick()    a cluster takes in its messages
 *     tick
 *     after_tick()     a cluster sends its messages and commits
 *     publish          if Redis is ready
 *     end_cycle()      checkpoints and edits, and whether to go on */
#ifndef RUNTIME_LOOP_H
#define RUNTIME_LOOP_H

#include "runtime/backfill.h"
#include "runtime/options.h"
#include "runtime/outage.h"
#include "runtime/publishing.h"
#include "runtime/pump.h"

enum step {
    STEP_ON,
    STEP_AGAIN, /* skip the rest of this cycle */
    STEP_END,
    STEP_FAILED,
};

struct runtime;
typedef enum step step_hook(struct runtime *runtime, struct error *error);

struct mode {
    step_hook *begin_cycle, *before_tick, *after_tick, *end_cycle; /* any may be NULL */

    /* Fills the mode's part of a report, in the arena. */
    void (*describe)(struct runtime *runtime, struct report *report, struct arena *arena);
};

/* The first member of each mode's own struct. The mode sets it up. */
struct runtime {
    const struct mode *mode;
    const struct runtime_options *options;
    double cycle_seconds;
    double catch_up_seconds; /* for which it reads while it is behind: a longer tick is cheaper */

    /* It owns these. Those after the pump may be NULL. */
    struct driver *driver;
    struct pump *pump; /* of the live input, with the running plan */
    struct consumer *consumer;
    struct backfill *backfill;
    struct publishing *publishing;
    struct outage_watch *outage_watch;

    /* Hooks set these for the rest of the cycle. */
    bool skips_input, skips_snapshot;
    int64_t now; /* for the tick: see engine_tick() */

    /* The loop sets these. */
    bool has_read;          /* any input in this cycle */
    bool has_input_ended;   /* the pump is left alone until the mode clears this */
    double history_seconds; /* of the last step of a backfill */
};

/* Returns when a hook says STEP_END, or something fails. */
bool loop_run(struct runtime *runtime, struct error *error);

/* Publishes until Redis holds the views as they stand. */
bool loop_publish_last(struct runtime *runtime, struct error *error);

/* Makes the consumer, which it takes, the live input of a plan that the driver runs. */
void runtime_read_topics(struct runtime *runtime, const struct plan *plan,
                         struct consumer *consumer);

/* Ends the backfill, the pump and the consumer. */
void runtime_stop_reading(struct runtime *runtime);

/* Starts or moves the watch for outages of Kafka. Borrows the schema until the next call. */
bool runtime_watch_topics(struct runtime *runtime, const struct schema *schema,
                          struct error *error);

/* Releases all that it owns. */
void runtime_close(struct runtime *runtime);

#endif
