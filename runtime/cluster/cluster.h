/* tally serve --cluster: see docs/cluster.md. */
#ifndef RUNTIME_CLUSTER_CLUSTER_H
#define RUNTIME_CLUSTER_CLUSTER_H

#include "runtime/driver.h"
#include "sql/pipeline.h"

struct cluster_options {
    struct driver_options driver;
    struct consumer_options source;
    const char *redis_url;
    const char *state; /* a single process's directory, to found the cluster from; or NULL */
    double checkpoint_interval;
    bool exits_at_end;
};

/* Plans the pipeline, and runs one instance until it is stopped. It outlasts outages of Kafka and
 * Redis, and fails only for what trying again cannot mend. */
bool cluster_serve(struct pipeline *pipeline, const struct cluster_options *options,
                   struct error *error);

#endif
