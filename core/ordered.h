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

/* Takes one value from the front of `*in`, which ordered_write() wrote with the same storage and
 * direction. Text points into the input where it can, and otherwise into the arena. */
struct value ordered_read(struct text *in, enum storage storage, struct direction direction,
                          struct arena *arena);

/* Steps over one value. */
void ordered_skip(struct text *in, enum storage storage, struct direction direction);

/* Takes the bytes of one ascending value, of any storage. They are empty if it is cut short. */
struct text ordered_take(struct text *in);

/* The first byte of a number from 0 up is this, plus how many bytes follow. */
enum { ORDERED_POSITIVE = 0x80 };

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
