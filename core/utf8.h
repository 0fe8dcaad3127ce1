/* Counting, cutting and mapping valid UTF-8. A character is a code point. */
#ifndef CORE_UTF8_H
#define CORE_UTF8_H

#include <stdint.h>

#include "core/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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

/* The cells that a printable character takes: 0, 1 or 2. */
size_t utf8_terminal_width(int32_t character);

/* Without a byte order mark at its start. The text need not be valid. */
struct text utf8_without_mark(struct text text);

#endif
