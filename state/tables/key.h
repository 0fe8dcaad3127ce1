/* An owned byte string that is quick to compare. A short one is held inline. A long one keeps its
 * first bytes inline too, so most comparisons follow no pointer.
 *
 *     short   | the bytes, padded with zeros              | is_set | length |
 *     long    | prefix (16) | pointer to all the bytes |  | is_set | length |
 *
 * A zeroed key is unset and ready, and a key may be moved with memcpy. */
#ifndef STATE_TABLES_KEY_H
#define STATE_TABLES_KEY_H

#include <endian.h>
#include <stdint.h>

#include "core/memory.h"
#include "core/value.h"

enum { KEY_PREFIX_BYTES = 16, KEY_INLINE_BYTES = 27 };

struct key {
    char bytes[KEY_INLINE_BYTES];
    bool is_set;
    uint32_t length;
};

/* Borrowed text, made ready to be compared with many keys. */
struct key_probe {
    uint128 prefix;
    struct text text;
};

/* The number that sorts as these KEY_PREFIX_BYTES bytes do. */
static inline uint128 key_prefix(const char *bytes)
{
    uint64_t words[2];
    memcpy(words, bytes, sizeof words);
    return (uint128)be64toh(words[0]) << 64 | be64toh(words[1]);
}

static inline struct key_probe key_probe(struct text text)
{
    if (text.length >= KEY_PREFIX_BYTES)
        return (struct key_probe){key_prefix(text.bytes), text};

    uint64_t words[2] = {0};
    size_t done = 0;
    if (text.length >= sizeof words[0]) {
        memcpy(&words[0], text.bytes, sizeof words[0]);
        words[0] = be64toh(words[0]);
        done = sizeof words[0];
    }
    uint64_t rest = 0;
    for (size_t i = done; i < text.length; i++)
        rest |= (uint64_t)(uint8_t)text.bytes[i] << (56 - 8 * (i - done));
    words[done != 0] = rest;
    return (struct key_probe){(uint128)words[0] << 64 | words[1], text};
}

/* The key's own allocation, or NULL if it is short. */
static inline char *key_block(const struct key *key)
{
    char *block = NULL;
    if (key->length > KEY_INLINE_BYTES)
        memcpy(&block, key->bytes + KEY_PREFIX_BYTES, sizeof block);
    return block;
}

/* Valid until the key changes or moves. */
static inline struct text key_text(const struct key *key)
{
    return (struct text){key->length > KEY_INLINE_BYTES ? key_block(key) : key->bytes, key->length};
}

/* As text_compare(). */
static inline int key_compare(const struct key *key, const struct key_probe *probe)
{
    uint128 prefix = key_prefix(key->bytes);
    if (prefix != probe->prefix)
        return prefix < probe->prefix ? -1 : 1;
    if (key->length <= KEY_PREFIX_BYTES)
        return (key->length > probe->text.length) - (key->length < probe->text.length);
    return text_compare(key_text(key), probe->text);
}

/* Replaces the key with a copy of `text`, which lies outside it. */
void key_set(struct key *key, struct text text);

/* Leaves the key unset and ready. */
void key_free(struct key *key);

#endif
