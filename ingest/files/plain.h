/* The plainest spellings of numbers and times, read eight bytes at a time.
 *
 * The eight bytes before a text's end must be readable, however short it is. A function that
 * returns false has not judged the text: it may still be a value, spelled some other way. */
#ifndef INGEST_FILES_PLAIN_H
#define INGEST_FILES_PLAIN_H

#include "core/calendar.h"
#include "core/cpu.h"
#include "core/number.h"
#include "core/text.h"

#define EACH_BYTE(byte) (UINT64_C(0x0101010101010101) * (byte))

/* The first byte is the lowest. */
static ALWAYS_INLINE uint64_t plain_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* A word's last `count` characters, from 1 to 8, as digit values, after zeros. */
static ALWAYS_INLINE uint64_t plain_digits(uint64_t word, uint64_t count)
{
    const uint64_t shift = (64 - 8 * count) & 63;
    return (word ^ EACH_BYTE('0')) >> shift << shift;
}

/* Not 0 if any byte is above 9. */
static ALWAYS_INLINE uint64_t plain_non_digits(uint64_t digits)
{
    return ((digits + EACH_BYTE(0x76)) | digits) & EACH_BYTE(0x80);
}

/* Joins neighbours three times: digits into pairs, into fours, into one number. */
static ALWAYS_INLINE uint64_t plain_join(uint64_t digits)
{
    digits = (digits * (10 << 8 | 1)) >> 8 & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * (100 << 16 | 1)) >> 16 & UINT64_C(0x0000ffff0000ffff);
    return (digits * (UINT64_C(10000) << 32 | 1)) >> 32;
}

/* One to 19 digits. */
static ALWAYS_INLINE bool plain_unsigned(struct text text, uint64_t *out)
{
    if (text.length - 1 >= 19)
        return false;
    const size_t first = (text.length - 1) % 8 + 1;
    uint64_t digits = plain_digits(plain_word(text.bytes + first - 8), first);
    uint64_t faults = plain_non_digits(digits), number = plain_join(digits);
    for (size_t at = first; at < text.length; at += 8) {
        digits = plain_digits(plain_word(text.bytes + at), 8);
        faults |= plain_non_digits(digits);
        number = number * 100000000 + plain_join(digits);
    }
    *out = number;
    return !faults;
}

static ALWAYS_INLINE int64_t plain_power_of_ten(size_t exponent)
{
    return (int64_t)POWERS_OF_TEN[exponent];
}

/* digits / 10^places */
struct plain_number {
    uint64_t digits;
    size_t places;
    bool negative;
};

/* An optional minus, digits, and optionally the mark and one to seven more digits. */
static ALWAYS_INLINE bool plain_number(struct text text, char mark, struct plain_number *out)
{
    if (text.length == 0)
        return false;
    out->negative = text.bytes[0] == '-';
    text.bytes += out->negative;
    text.length -= out->negative;

    const char *end = text.bytes + text.length;
    const uint64_t tail = plain_digits(plain_word(end - 8), text.length < 8 ? text.length : 8);
    const uint64_t others = plain_non_digits(tail);
    out->places = 0;
    if (!others)
        return plain_unsigned(text, &out->digits);

    out->places = (size_t)__builtin_clzll(others) / 8;
    const struct text whole = {text.bytes, text.length - out->places - 1};
    if (out->places == 0 || text.length - 1 > 18 || whole.bytes[whole.length] != mark ||
        !plain_unsigned(whole, &out->digits))
        return false;
    out->digits = out->digits * (uint64_t)plain_power_of_ten(out->places) +
                  plain_join(plain_digits(plain_word(end - 8), out->places));
    return true;
}

/* Checks eight bytes against a pattern such as "00:00:00". Byte i of the result is then the number
 * spelled by bytes i and i + 1. */
static ALWAYS_INLINE bool plain_pairs(const char *bytes, const char pattern[8], uint8_t out[8])
{
    const uint64_t digits = plain_word(bytes) ^ plain_word(pattern);
    const uint64_t punctuation = plain_non_digits(plain_digits(plain_word(pattern), 8)) >> 7;
    const uint64_t pairs = digits * 10 + (digits >> 8);
    memcpy(out, &pairs, sizeof pairs);
    return !(plain_non_digits(digits) | (digits & punctuation * 0xff));
}

/* Ten bytes: YYYY-MM-DD. */
static ALWAYS_INLINE bool plain_date(const char *bytes, int64_t *days)
{
    uint8_t front[8], back[8];
    if (!plain_pairs(bytes, "0000-00-", front) || !plain_pairs(bytes + 2, "00-00-00", back))
        return false;
    const struct civil_date date = {front[0] * 100 + front[2], back[3], back[6]};
    if (date.year == 0 || !calendar_is_valid(date))
        return false;
    *days = calendar_to_days(date);
    return true;
}

/* Eight bytes: HH:MM:SS. */
static ALWAYS_INLINE bool plain_time(const char *bytes, int64_t *micros)
{
    uint8_t pairs[8];
    if (!plain_pairs(bytes, "00:00:00", pairs) || pairs[0] > 23 || pairs[3] > 59 || pairs[6] > 59)
        return false;
    *micros = (pairs[0] * 3600 + pairs[3] * 60 + pairs[6]) * MICROS_PER_SECOND;
    return true;
}

#endif
