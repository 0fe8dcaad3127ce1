/* An encoding of values whose bytes sort as the values do, and that can be read back.
 *
 * No encoding is a prefix of another, so encodings laid end to end compare column by column.
 * Sort keys, stored rows, and the elements of lists and maps all use it. */
#ifndef CORE_ORDERED_H
#define CORE_ORDERED_H

#include "core/arena.h"
#include "core/buffer.h"
#include "core/value.h"

/* Zeroed, it is the default: ascending, NULLs last. */
struct direction {
    bool descending;
    bool nulls_first;
};

#define ASCENDING ((struct direction){0})

void ordered_write(struct buffer *out, enum storage storage, struct direction direction,
                   struct value value);

/* The first byte of a number from 0 up is this, plus how many bytes follow. That of a negative
 * number is its complement. */
enum { ORDERED_POSITIVE = 0x80 };

/* As ordered_write() for an ascending integer, with no call. */
static inline void ordered_write_integer(struct buffer *out, int64_t number)
{
    uint64_t sign = (uint64_t)(number >> 63);
    unsigned length = 8 - (unsigned)__builtin_clzg((uint64_t)number ^ sign, 64) / 8;
    uint64_t big_endian = __builtin_bswap64((uint64_t)number << (64 - 8 * length) % 64);
    char *bytes = buffer_reserve(out, 1 + sizeof big_endian);
    out->length += 1 + length;
    bytes[0] = (char)((ORDERED_POSITIVE + length) ^ sign);
    memcpy(bytes + 1, &big_endian, sizeof big_endian);
}

/* Takes one value from the front of `*in`, which ordered_write() wrote with the same storage and
 * direction. Text points into the input where it can, and otherwise into the arena. */
struct value ordered_read(struct text *in, enum storage storage, struct direction direction,
                          struct arena *arena);

/* Steps over one value. */
void ordered_skip(struct text *in, enum storage storage, struct direction direction);

/* Takes the bytes of one ascending value, of any storage. They are empty if it is cut short. */
struct text ordered_take(struct text *in);

/* The length of what ordered_take() takes, with no call for a 64-bit number from 0 up. */
static inline size_t ordered_length(struct text in)
{
    size_t digits = in.length > 0 ? (size_t)(uint8_t)in.bytes[0] - ORDERED_POSITIVE : SIZE_MAX;
    if (digits <= sizeof(int64_t) && digits < in.length)
        return 1 + digits;
    struct text rest = in;
    return ordered_take(&rest).length;
}

#endif
