/* What the command line says of how a pipeline is to run. The strings are borrowed. */
#ifndef RUNTIME_OPTIONS_H
#define RUNTIME_OPTIONS_H

#include "ingest/kafka/consumer.h"

struct runtime_options {
    size_t worker_count;
    double interval; /* between snapshots, in seconds */
    uint64_t memory_limit;
    const char *redis_url; /* or NULL */

    /* One process calls this once it has claimed the pipeline's keys in Redis. */
    bool (*on_start)(void *context, struct error *error);
    void *context;

    /* The rest is for Kafka. */
    const char *path; /* of the pipeline file, to load it again */
    struct consumer_options source;
    const char *state; /* a directory; NULL for a cluster that takes over none */
    double checkpoint_interval;
    bool exits_at_end, accepts_partial;
};

#endif
