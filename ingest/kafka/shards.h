/* What a cluster divides among its instances. Shard N is partition N of the cluster's own topics,
 * and carries with it some partitions of the input. A set of shards is a word, with a bit each. */
#ifndef INGEST_KAFKA_SHARDS_H
#define INGEST_KAFKA_SHARDS_H

#include "core/hash.h"

enum { CLUSTER_SHARD_BITS = 6, CLUSTER_SHARDS = 1 << CLUSTER_SHARD_BITS };

#define ALL_SHARDS UINT64_MAX

static inline uint64_t shard_bit(size_t shard)
{
    return UINT64_C(1) << shard;
}

static inline bool shards_have(uint64_t shards, size_t shard)
{
    return (shards & shard_bit(shard)) != 0;
}

/* The set is not empty. */
static inline size_t shards_first(uint64_t shards)
{
    return (size_t)__builtin_ctzll(shards);
}

/* Takes the first shard out of the set, or returns false if it is empty. */
static inline bool shards_take(uint64_t *shards, size_t *shard)
{
    if (*shards == 0)
        return false;
    *shard = shards_first(*shards);
    *shards &= *shards - 1;
    return true;
}

/* Instances own ranges of shards. With its bits reversed, any run of numbers spreads evenly over
 * ranges, and a partition keeps its shard when the topic grows. */
static inline size_t shard_of_partition(struct text topic, size_t partition)
{
    uint64_t number = hash_text(topic, 0) + partition;
    size_t shard = 0;
    for (size_t bit = 0; bit < CLUSTER_SHARD_BITS; bit++)
        shard = shard << 1 | (number >> bit & 1);
    return shard;
}

#endif
