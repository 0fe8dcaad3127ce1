/* A shard as bytes: in a checkpoint, and in the messages of a cluster. Either is a series of
 * sections:
 *
 *     | operator's state key | exchange | operator's shard | length | state, or rows |
 *
 * A checkpoint file of format 1 has neither of the middle words. */
#ifndef AGGREGATORS_SHARD_CODEC_H
#define AGGREGATORS_SHARD_CODEC_H

#include "aggregators/op.h"

/* In a cluster, this shard holds all of every view's rows, so that one process can publish them. */
enum { VIEW_SHARD = 0 };

/* The operators of an engine, its own too. */
struct op_set {
    struct op *const *ops;
    size_t count;
    bool is_distributed;
};

/* The shard that holds the operator's own shard of that number. */
static inline size_t shard_holding(struct op_set set, const struct op *op, size_t shard)
{
    return set.is_distributed && op->node->kind == NODE_VIEW ? VIEW_SHARD : shard;
}

struct section {
    uint64_t state_key;
    size_t exchange, shard;
    struct text body;
};

/* Append the body, and pass the result to wire_end_text(). */
size_t section_begin(struct buffer *out, const struct op *op, size_t exchange, size_t shard);

/* Takes one from the front of `*in`. Returns false if it is malformed. */
bool section_take(struct text *in, struct section *section);

/* The index of the operator that has state under the key, or set.count. Sections mostly come in the
 * operators' order, so the search starts at `near`. */
size_t op_set_find(struct op_set set, uint64_t state_key, size_t near);

/* The greatest key in a series of sections, as far as it is well formed. */
uint64_t sections_greatest_key(struct text sections);

/* The rest is for straight after a tick, or before the first. Different shards may be saved or
 * loaded concurrently. */

void shard_save(struct op_set set, size_t shard, struct buffer *out);

/* Fills an empty shard, and skips the state of operators that are no longer there. Returns false if
 * the bytes are malformed; then the shard must be cleared. */
bool shard_load(struct op_set set, size_t shard, struct text bytes);

/* Appends a shard of a checkpoint file of format 1 in today's form. False if it is malformed. */
bool shard_upgrade(size_t shard, struct text bytes, struct buffer *out);

void shard_clear(struct op_set set, size_t shard);

#endif
