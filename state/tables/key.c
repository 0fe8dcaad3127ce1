#include "state/tables/key.h"

#include "core/log.h"

void key_set(struct key *key, struct text text)
{
    if (text.length > UINT32_MAX)
        log_fatal("a row of %zu bytes is too long to keep; the limit is 4 GB", text.length);

    if (text.length <= KEY_INLINE_BYTES) {
        key_free(key);
        if (text.length > 0)
            memcpy(key->bytes, text.bytes, text.length);
    } else {
        char *block = key_block(key);
        if (text.length != key->length)
            block = memory_resize(block, text.length);
        memcpy(block, text.bytes, text.length);
        memcpy(key->bytes, text.bytes, KEY_PREFIX_BYTES);
        memcpy(key->bytes + KEY_PREFIX_BYTES, &block, sizeof block);
    }
    key->is_set = true;
    key->length = (uint32_t)text.length;
}

void key_free(struct key *key)
{
    if (key->length > KEY_INLINE_BYTES)
        memory_free(key_block(key));
    *key = (struct key){0};
}
