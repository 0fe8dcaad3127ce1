#include "core/utf8.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "core/cpu.h"

#define HIGH_BITS UINT64_C(0x8080808080808080)

enum {
    SHARP_S = 0xdf,
    CAPITAL_SHARP_S = 0x1e9e,
};

static inline uint64_t load_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

bool utf8_is_ascii(struct text text)
{
    uint64_t seen = 0;
    size_t i = 0;
    for (; i + 8 <= text.length; i += 8)
        seen |= load_word(text.bytes + i);
    for (; i < text.length; i++)
        seen |= (unsigned char)text.bytes[i];
    return (seen & HIGH_BITS) == 0;
}

/* Of eight bytes, how many start a character. The product sums a bit from each into the top one. */
static inline size_t count_starts(const char *bytes)
{
    uint64_t word = load_word(bytes);
    uint64_t continuations = (word & ~(word << 1) & HIGH_BITS) >> 7;
    return 8 - (continuations * (HIGH_BITS >> 7) >> 56);
}

size_t utf8_length(struct text text)
{
    size_t length = 0, i = 0;
    for (; i + 8 <= text.length; i += 8)
        length += count_starts(text.bytes + i);
    for (; i < text.length; i++)
        length += !utf8_is_continuation(text.bytes[i]);
    return length;
}

struct text utf8_head(struct text text, size_t count)
{
    if (count >= text.length)
        return text;
    size_t end = 0;
    for (; count >= 8 && end + 8 <= text.length; end += 8)
        count -= count_starts(text.bytes + end);
    for (; end < text.length; end++)
        if (!utf8_is_continuation(text.bytes[end]) && count-- == 0)
            break;
    return text_before(text, end);
}

struct text utf8_tail(struct text text, size_t count)
{
    size_t start = text.length;
    while (count > 0 && start > 0)
        count -= !utf8_is_continuation(text.bytes[--start]);
    return text_after(text, start);
}

int32_t utf8_take(struct text *in)
{
    size_t length = 0;
    UChar32 character;
    U8_NEXT_OR_FFFD((const uint8_t *)in->bytes, length, in->length, character);
    *in = text_after(*in, length);
    return character;
}

void utf8_append(struct buffer *out, int32_t character)
{
    buffer_reserve(out, U8_MAX_LENGTH);
    U8_APPEND_UNSAFE((uint8_t *)out->bytes, out->length, character);
}

/* ICU has no single capital for it; DuckDB does. */
static UChar32 to_upper(UChar32 character)
{
    return character == SHARP_S ? CAPITAL_SHARP_S : u_toupper(character);
}

/* Of eight ASCII bytes, changes the case of the 26 letters from `first` on. Each sum sets a byte's
 * high bit once the byte reaches a bound. */
static inline uint64_t flip_case(uint64_t word, char first)
{
    uint64_t from_first = word + (HIGH_BITS >> 7) * (uint64_t)(0x80 - first);
    uint64_t past_last = word + (HIGH_BITS >> 7) * (uint64_t)(0x80 - first - 26);
    return word ^ (from_first & ~past_last & HIGH_BITS) >> 2;
}

static ALWAYS_INLINE void append_mapped(struct buffer *out, struct text text, char first,
                                        UChar32 (*map)(UChar32))
{
    if (!utf8_is_ascii(text)) {
        while (text.length > 0)
            utf8_append(out, map(utf8_take(&text)));
        return;
    }
    char *mapped = buffer_reserve(out, text.length);
    size_t i = 0;
    for (; i + 8 <= text.length; i += 8) {
        uint64_t word = flip_case(load_word(text.bytes + i), first);
        memcpy(mapped + i, &word, sizeof word);
    }
    for (; i < text.length; i++)
        mapped[i] = (char)flip_case((uint64_t)text.bytes[i], first);
    out->length += text.length;
}

void utf8_append_lower(struct buffer *out, struct text text)
{
    append_mapped(out, text, 'A', u_tolower);
}

void utf8_append_upper(struct buffer *out, struct text text)
{
    append_mapped(out, text, 'a', to_upper);
}

size_t utf8_terminal_width(int32_t character)
{
    if (U_GET_GC_MASK(character) & (U_GC_MN_MASK | U_GC_ME_MASK | U_GC_CF_MASK))
        return 0;
    int32_t width = u_getIntPropertyValue(character, UCHAR_EAST_ASIAN_WIDTH);
    return width == U_EA_WIDE || width == U_EA_FULLWIDTH ? 2 : 1;
}

struct text utf8_without_mark(struct text text)
{
    return text_starts_with_string(text, BYTE_ORDER_MARK)
               ? text_after(text, strlen(BYTE_ORDER_MARK))
               : text;
}
