/* The loop as `serve --cluster` has it: see docs/cluster.md. */
#ifndef RUNTIME_CLUSTER_CLUSTER_H
#define RUNTIME_CLUSTER_CLUSTER_H

#include "runtime/options.h"
#include "sql/pipeline.h"

/* Takes the pipeline, which is not yet planned, and runs one instance until it is stopped. It
 * outlasts outages of Kafka and Redis, and fails only for what trying again cannot mend. */
bool cluster_serve(struct pipeline *pipeline, const struct runtime_options *options,
                   struct error *error);

#endif
