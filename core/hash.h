/* Fixed hashes: the same in every process and release, because shard routing and sketches are
 * stored. Hash tables seed their own. */
#ifndef CORE_HASH_H
#define CORE_HASH_H

#include <stdint.h>

#include "core/batch.h"

/* A bijection in which every input bit affects every output bit. */
static inline uint64_t hash_integer(uint64_t x)
{
    x = (x ^ (x >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    x = (x ^ (x >> 32)) * UINT64_C(0xd6e8feb86659fd93);
    return x ^ (x >> 32);
}

static inline uint64_t hash_combine(uint64_t hash, uint64_t next)
{
    return hash_integer(hash * UINT64_C(0x9e3779b97f4a7c15) + next + 1);
}

uint64_t hash_text(struct text text, uint64_t seed);

/* Folds a column into hashes[0..count), which start at 0. Values that SQL calls equal hash alike,
 * and so do NULLs. */
void hash_vector(uint64_t *hashes, const struct vector *vector, size_t count);

#endif
