#include "core/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "core/cpu.h"

#define NULL_HASH UINT64_C(0x6e756c6c6e756c6c)

uint64_t hash_text(struct text text, uint64_t seed)
{
    return XXH3_64bits_withSeed(text.bytes, text.length, seed);
}

static uint64_t word_of(const struct vector *vector, size_t row)
{
    if (vector->storage == STORAGE_TEXT)
        return hash_text(vector->texts[row], 0);
    if (vector->storage == STORAGE_REAL)
        return (uint64_t)real_to_ordered(vector->reals[row]);
    uint128 wide = (uint128)vector->wides[row];
    return (uint64_t)wide ^ hash_integer((uint64_t)(wide >> 64));
}

VECTORISED static void hash_integers(uint64_t *restrict hashes, const int64_t *restrict values,
                                     const uint8_t *restrict missing, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word = (uint64_t)values[i];
        hashes[i] = hash_combine(hashes[i], missing[i] ? NULL_HASH : word);
    }
}

void hash_vector(uint64_t *hashes, const struct vector *vector, size_t count)
{
    if (vector->storage == STORAGE_INTEGER) {
        hash_integers(hashes, vector->integers, vector->missing, count);
        return;
    }
    for (size_t i = 0; i < count; i++)
        hashes[i] = hash_combine(hashes[i], vector->missing[i] ? NULL_HASH : word_of(vector, i));
}
