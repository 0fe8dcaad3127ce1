/* A cursor over MessagePack that allocates nothing and checks every declared length.
 *
 * msgpack-c's reader builds a tree first, and reserves memory for whatever a header declares. */
#ifndef INGEST_FORMATS_UNPACK_H
#define INGEST_FORMATS_UNPACK_H

#include <endian.h>
#include <stdint.h>

#include "core/cpu.h"
#include "core/value.h"

struct unpacker {
    const unsigned char *at, *end;
};

enum item_kind {
    ITEM_NIL,
    ITEM_BOOLEAN,
    ITEM_INTEGER,
    ITEM_FLOAT,
    ITEM_DOUBLE,
    ITEM_STRING,
    ITEM_BINARY,
    ITEM_EXTENSION,
    ITEM_ARRAY,
    ITEM_MAP,
};

enum { EXTENSION_TIMESTAMP = -1 };

/* A scalar, or the head of a container. */
struct item {
    enum item_kind kind;
    int extension;
    union {
        bool boolean;
        int128 integer;
        double real;
        struct text bytes; /* of a string, binary or extension; points into the input */
        size_t count;      /* an array's elements or a map's pairs; never above the bytes left */
    };
};

static inline struct unpacker unpacker_of(struct text bytes)
{
    const unsigned char *start = (const unsigned char *)bytes.bytes;
    return (struct unpacker){start, bytes.length ? start + bytes.length : start};
}

static inline size_t unpacker_left(const struct unpacker *in)
{
    return (size_t)(in->end - in->at);
}

/* These two fail when the input ends too soon, or on the one byte that MessagePack never uses. */
bool unpack_item(struct unpacker *in, struct item *out);

/* Steps over whole values, however deep, in constant space. */
bool unpack_skip(struct unpacker *in, size_t count);

/* These also fail on an item of another kind. */
bool unpack_int64(struct unpacker *in, int64_t *out);
bool unpack_string(struct unpacker *in, struct text *out);

/* Microseconds since 1970 in UTC, rounded down. Fails if the item is no valid timestamp. */
bool unpack_timestamp(const struct item *item, int64_t *utc);

/* The shortcuts below take the commonest forms. When they return false nothing was taken, and
 * unpack_item() decides. */

static ALWAYS_INLINE bool unpack_small_unsigned(struct unpacker *in, uint32_t *out)
{
    size_t left = unpacker_left(in);
    if (left == 0)
        return false;
    const unsigned char *at = in->at;
    if (at[0] < 0x80) {
        *out = at[0];
        in->at += 1;
    } else if (at[0] == 0xcd && left >= 3) {
        uint16_t big_endian;
        memcpy(&big_endian, at + 1, sizeof big_endian);
        *out = be16toh(big_endian);
        in->at += 3;
    } else if (at[0] == 0xce && left >= 5) {
        uint32_t big_endian;
        memcpy(&big_endian, at + 1, sizeof big_endian);
        *out = be32toh(big_endian);
        in->at += 5;
    } else if (at[0] == 0xcc && left >= 2) {
        *out = at[1];
        in->at += 2;
    } else {
        return false;
    }
    return true;
}

static ALWAYS_INLINE bool unpack_short_string(struct unpacker *in, struct text *out)
{
    size_t left = unpacker_left(in);
    if (left == 0 || (in->at[0] & 0xe0) != 0xa0 || (size_t)(in->at[0] & 0x1f) >= left)
        return false;
    *out = (struct text){(const char *)in->at + 1, in->at[0] & 0x1f};
    in->at += 1 + out->length;
    return true;
}

static ALWAYS_INLINE bool unpack_short_array(struct unpacker *in, size_t count)
{
    if (in->at == in->end || count > 15 || in->at[0] != (0x90 | count))
        return false;
    in->at++;
    return true;
}

#endif
