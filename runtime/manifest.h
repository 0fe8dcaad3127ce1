/* What a checkpoint holds beside the shards. */
#ifndef RUNTIME_MANIFEST_H
#define RUNTIME_MANIFEST_H

#include "aggregators/exchange.h"
#include "sql/lineage.h"

/* In a checkpoint file, it follows a section for each shard. */
enum { MANIFEST_SECTION = SHARD_COUNT, CHECKPOINT_SECTIONS };

/* Each part is what its owner's save function wrote. */
struct manifest {
    struct text pipeline_name;
    struct text mask_witness; /* tells one TALLY_MASK_KEY from another; empty with no mask */
    struct text lineage;
    struct text positions;
    struct text publisher;
};

/* The first three parts, in the arena. */
struct manifest manifest_of(const struct lineage *lineage, struct arena *arena);

/* In the arena. Empty if nothing is masked, or there is no key. */
struct text mask_witness_of(const struct schema *schema, struct arena *arena);

void manifest_write(struct buffer *out, struct manifest manifest);

/* Takes one from the front of `*in`, and borrows from it. Returns false if it is malformed. */
bool manifest_read(struct text *in, struct manifest *manifest);

#endif
