/* The loop as `serve` has it with no cluster: Kafka, and checkpoints in a state directory. */
#ifndef RUNTIME_STANDALONE_H
#define RUNTIME_STANDALONE_H

#include "runtime/options.h"
#include "sql/pipeline.h"

/* Takes the pipeline, which is not yet planned. Returns once it is asked to stop, or as the options
 * say. */
bool standalone_serve(struct pipeline *pipeline, const struct runtime_options *options,
                      struct error *error);

#endif
