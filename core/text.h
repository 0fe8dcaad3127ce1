/* Borrowed bytes with a length. They are not NUL-terminated and may contain NUL. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* The longest value of any type, in bytes. */
enum { TEXT_LENGTH_MAX = (1 << 28) - 1 };

struct text {
    const char *bytes; /* may be NULL when the length is 0 */
    size_t length;
};

static inline struct text text_of(const char *string)
{
    return (struct text){string, strlen(string)};
}

static inline bool text_equal(struct text a, struct text b)
{
    return a.length == b.length &&
           (a.length == 0 || a.bytes == b.bytes || memcmp(a.bytes, b.bytes, a.length) == 0);
}

/* Bytewise order, which for UTF-8 is code point order. */
static inline int text_compare(struct text a, struct text b)
{
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? memcmp(a.bytes, b.bytes, shared) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

/* Takes `size` bytes from the front of `*in`. Both return false if there are too few. */
static inline bool text_take(struct text *in, size_t size, struct text *out)
{
    if (in->length < size)
        return false;
    *out = (struct text){in->bytes, size};
    if (size > 0)
        *in = (struct text){in->bytes + size, in->length - size};
    return true;
}

static inline bool text_take_copy(struct text *in, void *out, size_t size)
{
    struct text taken;
    if (!text_take(in, size, &taken))
        return false;
    if (size > 0)
        memcpy(out, taken.bytes, size);
    return true;
}

/* Ignores the case of ASCII letters. */
bool text_equal_nocase(struct text a, struct text b);

/* Without leading and trailing ASCII white space. */
struct text text_trim(struct text text);

/* Edits between two names, ignoring ASCII case, for "did you mean". */
size_t text_distance(struct text a, struct text b);

#endif
