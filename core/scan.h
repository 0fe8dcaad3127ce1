/* Reading text from its front. Each function that returns true has stepped past what it read. */
#ifndef CORE_SCAN_H
#define CORE_SCAN_H

#include <stdint.h>

#include "core/text.h"

static inline bool is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

static inline bool is_letter(int byte)
{
    return (byte | 0x20) >= 'a' && (byte | 0x20) <= 'z';
}

static inline bool is_space(int byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* The first byte, or -1 at the end. */
static inline int scan_peek(const struct text *in)
{
    return in->length > 0 ? (unsigned char)in->bytes[0] : -1;
}

/* The next `length` bytes, which must be there. */
static inline struct text scan_take(struct text *in, size_t length)
{
    struct text taken = {in->bytes, length};
    if (length > 0)
        *in = (struct text){in->bytes + length, in->length - length};
    return taken;
}

static inline bool scan_byte(struct text *in, int byte)
{
    if (scan_peek(in) != byte)
        return false;
    scan_take(in, 1);
    return true;
}

static inline struct text scan_while(struct text *in, bool (*accepts)(int byte))
{
    size_t length = 0;
    while (length < in->length && accepts((unsigned char)in->bytes[length]))
        length++;
    return scan_take(in, length);
}

static inline void scan_spaces(struct text *in)
{
    scan_while(in, is_space);
}

/* Ignores the case of ASCII letters. */
static inline bool scan_word(struct text *in, struct text word)
{
    if (in->length < word.length || !text_equal_nocase((struct text){in->bytes, word.length}, word))
        return false;
    scan_take(in, word.length);
    return true;
}

/* From one digit to `digits_max`, which is at most 18. */
static inline bool scan_number(struct text *in, size_t digits_max, int64_t *out)
{
    size_t length = 0;
    int64_t number = 0;
    while (length < digits_max && length < in->length && is_digit(in->bytes[length]))
        number = number * 10 + (in->bytes[length++] - '0');
    scan_take(in, length);
    *out = number;
    return length > 0;
}

/* The digits after a decimal point, if any, in millionths. Further digits are dropped. */
static inline int64_t scan_millionths(struct text *in)
{
    struct text digits = scan_while(in, is_digit);
    int64_t millionths = 0;
    for (size_t i = 0; i < 6; i++)
        millionths = millionths * 10 + (i < digits.length ? digits.bytes[i] - '0' : 0);
    return millionths;
}

#endif
