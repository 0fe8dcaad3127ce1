/* Borrowed bytes with a length. They are not NUL-terminated and may contain NUL. */
#ifndef CORE_TEXT_H
#define CORE_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The longest value of any type, in bytes. */
enum { TEXT_LENGTH_MAX = (1 << 28) - 1 };

#define NOT_FOUND SIZE_MAX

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

/* The same for qsort() and bsearch(), on an array of texts. */
int text_compare_items(const void *a, const void *b);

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

/* Where `needle` first starts, in bytes, or NOT_FOUND. Takes linear time. */
size_t text_find(struct text text, struct text needle);

/* The first `length` bytes, and all but them. */
static inline struct text text_before(struct text text, size_t length)
{
    return (struct text){text.bytes, length};
}

static inline struct text text_after(struct text text, size_t length)
{
    return length > 0 ? (struct text){text.bytes + length, text.length - length} : text;
}

static inline bool text_starts_with(struct text text, struct text prefix)
{
    return text.length >= prefix.length && text_equal(text_before(text, prefix.length), prefix);
}

static inline bool text_ends_with(struct text text, struct text suffix)
{
    return text.length >= suffix.length &&
           text_equal(text_after(text, text.length - suffix.length), suffix);
}

static inline bool text_starts_with_string(struct text text, const char *prefix)
{
    return text_starts_with(text, text_of(prefix));
}

/* Ignores the case of ASCII letters. */
bool text_equal_nocase(struct text a, struct text b);

/* Without leading and trailing ASCII white space. */
struct text text_trim(struct text text);

/* Edits between two names, ignoring ASCII case, for "did you mean". */
size_t text_distance(struct text a, struct text b);

/* The ending of an English noun that follows this count. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
