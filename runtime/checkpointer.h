/* What `serve` keeps in its state directory, and when.
 *
 * A checkpoint has one section per shard and then the manifest, all from the same tick. */
#ifndef RUNTIME_CHECKPOINTER_H
#define RUNTIME_CHECKPOINTER_H

#include "runtime/driver.h"
#include "sql/lineage.h"
#include "state/checkpoint/checkpoint.h"

/* Each part is what its owner's save function wrote. */
struct manifest {
    struct text pipeline_name;
    struct text mask_witness; /* tells one TALLY_MASK_KEY from another; empty with no mask */
    struct text lineage;
    struct text positions;
    struct text publisher;
};

void manifest_write(struct buffer *out, struct manifest manifest);

/* Borrows from `in`. Returns false if it is malformed. */
bool manifest_read(struct text in, struct manifest *manifest);

/* In the pipeline's arena. Empty if nothing is masked, or there is no key. */
struct text mask_witness_of(struct pipeline *pipeline);

/* Whether the directory holds a checkpoint, even one that cannot be read. */
bool checkpointer_has_checkpoint(const char *directory);

/* A checkpoint on its way into a new engine. */
struct restoration {
    struct checkpoint *checkpoint; /* NULL if the directory has none; the manifest is then empty */
    struct manifest manifest;      /* lives in the pipeline's arena */
    struct text mask_witness;      /* today's */
    struct lineage *lineage;
};

/* Reads the directory's newest intact checkpoint, and plans the pipeline as an edit of the one that
 * wrote it. A NULL directory has none. Changes nothing. Whether or not it fails, release
 * `checkpoint` with checkpoint_close().
 */
bool restoration_plan(struct restoration *restoration, const char *directory,
                      struct pipeline *pipeline, struct error *error);

/* Loads the shards into the driver's engine, and closes the checkpoint. */
bool restoration_load(struct restoration *restoration, struct driver *driver, struct error *error);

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
