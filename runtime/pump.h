/* Has the workers read one input and push it into the engine, each from a reader of its own. */
#ifndef RUNTIME_PUMP_H
#define RUNTIME_PUMP_H

#include <stdatomic.h>

#include "ingest/kafka/consumer.h"
#include "runtime/driver.h"
#include "runtime/strays.h"

#define NO_TABLE SIZE_MAX

struct pump {
    struct driver *driver;
    const struct plan *plan;
    enum engine_input input;
    struct strays *strays;

    /* The caller may set these. */
    void (*watch)(void *context); /* called between batches, by one worker at a time */
    void *context;

    /* The table whose last input is all that the readers now give, and may never end. Only there
     * do files have a watermark. Otherwise NO_TABLE. */
    size_t streamed_table;

    struct feed *feeds;        /* one per worker */
    struct consumer *consumer; /* whose readers they have; or NULL */
    bool stops_at_end;         /* of the consumer */
    double deadline;
    atomic_bool halting;
};

/* Borrows all three. `plan` is the engine's for that input. `files` are all that the pump will
 * read; none for Kafka. */
struct pump *pump_create(struct driver *driver, const struct plan *plan, enum engine_input input,
                         struct file_list files);

/* Accepts NULL. */
void pump_destroy(struct pump *pump);

/* Gives a worker its reader, which is borrowed until it is replaced. NULL takes it away. */
void pump_set_reader(struct pump *pump, size_t worker, struct reader *reader);

/* The same for all the readers of a consumer. */
void pump_read_topics(struct pump *pump, struct consumer *consumer, bool stops_at_end);

/* Returns at the deadline; or sooner, when the input ends or a stop is requested, and in a cluster
 * when the engine is full. No reader is left with pending records.
 * Gives READ_END at the end of the input, READ_FAILED with the error, and otherwise READ_BATCH. */
enum read_result pump_run(struct pump *pump, double deadline, struct error *error);

/* Whether only a tick can make room for more. */
bool pump_is_blocked(const struct pump *pump);

/* Tells the engine how far the topics have been read. A run does that by itself, except in a
 * cluster, where `shared` is what all the instances have committed. */
void pump_advance_watermarks(struct pump *pump, const struct positions *shared);

#endif
