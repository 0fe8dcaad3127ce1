/* Counting and searching in valid UTF-8. A character is a code point. */
#ifndef CORE_UTF8_H
#define CORE_UTF8_H

#include <stdint.h>

#include "core/buffer.h"

#define NOT_FOUND SIZE_MAX

static inline bool utf8_is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

bool utf8_is_ascii(struct text text);

/* In characters. */
size_t utf8_length(struct text text);

/* The first or last `count` characters, or all that there are. */
struct text utf8_head(struct text text, size_t count);
struct text utf8_tail(struct text text, size_t count);

/* Takes a character from the front of `*in`, which is not empty. */
int32_t utf8_take(struct text *in);

void utf8_append(struct buffer *out, int32_t character);

/* Append the text with each character mapped by itself, so "ß" never becomes "SS". */
void utf8_append_lower(struct buffer *out, struct text text);
void utf8_append_upper(struct buffer *out, struct text text);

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

#endif
