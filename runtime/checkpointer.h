/* Writes the checkpoints of one process to its state directory, in the background.
 *
 * A checkpoint has one section per shard and then the manifest, all from the same tick. */
#ifndef RUNTIME_CHECKPOINTER_H
#define RUNTIME_CHECKPOINTER_H

#include "runtime/driver.h"
#include "runtime/manifest.h"
#include "runtime/report.h"
#include "state/checkpoint/checkpoint.h"

/* Starts zeroed, but for `directory` and `keep_previous`. */
struct checkpointer {
    struct state_directory directory;
    bool keep_previous; /* the newest file is not to be trusted, so it must not become that one */
    struct checkpoint_stats stats;

    struct checkpoint_writer *writer; /* of the one under way, or NULL */
    struct checkpoint_stats pending;
    double started;
    struct buffer manifest; /* of the last one begun, unless that failed */
};

/* Notes that the newest checkpoint, which has this manifest, holds the current state. */
void checkpointer_adopt(struct checkpointer *checkpointer, struct manifest manifest);

/* Straight after a tick, and with none under way: copies the state and starts writing it. Does
 * nothing if the manifest, and so the state, is that of the last checkpoint. */
void checkpointer_begin(struct checkpointer *checkpointer, struct driver *driver,
                        struct manifest manifest);

/* Whether checkpointer_finish() would have to wait. */
bool checkpointer_is_busy(const struct checkpointer *checkpointer);

/* Waits for the checkpoint under way, if any. */
bool checkpointer_finish(struct checkpointer *checkpointer, struct error *error);

void checkpointer_close(struct checkpointer *checkpointer);

#endif
