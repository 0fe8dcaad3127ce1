/* Rows of numbers as a short word of ASCII, for the metadata of a consumer group's offset. Brokers
 * refuse more than `offset.metadata.max.bytes` of that, which is 4,096 by default.
 *
 * Each number becomes its difference from the one above. Those are laid out a column at a time,
 * and within it a byte at a time, so that zstd finds runs. The word is its frame in Base64. */
#ifndef RUNTIME_CLUSTER_DELTA_CODEC_H
#define RUNTIME_CLUSTER_DELTA_CODEC_H

#include <stdint.h>

#include "core/arena.h"
#include "core/buffer.h"

struct number_rows {
    const int64_t *numbers; /* one row after another */
    size_t row_count, width;
};

void delta_encode(struct buffer *out, struct number_rows rows);

/* Fails if the word is damaged, or holds no whole rows of that width. The rows live in the arena.
 */
bool delta_decode(struct text word, size_t width, struct arena *arena, struct number_rows *out);

#endif
