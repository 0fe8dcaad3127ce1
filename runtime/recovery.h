/* A checkpoint file on its way into a new engine. */
#ifndef RUNTIME_RECOVERY_H
#define RUNTIME_RECOVERY_H

#include "runtime/driver.h"
#include "runtime/manifest.h"
#include "state/checkpoint/checkpoint.h"

struct recovery {
    struct checkpoint *checkpoint; /* NULL if the directory has none; the manifest is then empty */
    struct manifest manifest;      /* lives in the pipeline's arena */
    struct lineage *lineage;
};

/* Whether the directory holds a checkpoint, even one that cannot be read. */
bool recovery_has_checkpoint(const char *directory);

/* Reads the directory's newest intact checkpoint, and plans the pipeline as an edit of the one that
 * wrote it. A NULL directory has none. Changes nothing. Whether or not it fails, release
 * `checkpoint` with checkpoint_close(). */
bool recovery_plan(struct recovery *recovery, const char *directory, struct pipeline *pipeline,
                   struct error *error);

/* Whether there is a checkpoint, and a view that it has no state for. */
bool recovery_needs_backfill(const struct recovery *recovery);

/* Loads the shards into the driver's engine, and closes the checkpoint. */
bool recovery_load(struct recovery *recovery, struct driver *driver, struct error *error);

#endif
