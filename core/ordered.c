/* The first byte of a value tells its kind:
 *
 *   00, FF      NULL, sorting first or last
 *   80 + n      a number that is at least 0, then its n significant bytes, big-endian
 *   7F - n      a negative number, likewise
 *   01          text, with 00 written as 00 FF, then 00 01
 *
 * A double is the integer from real_to_ordered(). Descending values have every byte inverted. */
#include "core/ordered.h"

enum {
    NULL_FIRST = 0x00,
    NULL_LAST = 0xff,
    POSITIVE = ORDERED_POSITIVE,
    NEGATIVE = 0x7f,
    TEXT_START = 0x01,
    TEXT_ZERO = 0xff,
    TEXT_END = 0x01,
};

static void write_number(struct buffer *out, int128 number)
{
    if (number == (int64_t)number) {
        ordered_write_integer(out, (int64_t)number);
        return;
    }
    uint128 magnitude = (uint128)(number < 0 ? ~number : number);
    int length = 16 - __builtin_clzg(magnitude) / 8;
    char *bytes = buffer_reserve(out, 1 + sizeof number);
    bytes[0] = (char)(number < 0 ? NEGATIVE - length : POSITIVE + length);
    for (int i = length; i > 0; i--, number >>= 8)
        bytes[i] = (char)number;
    out->length += 1 + (size_t)length;
}

static void write_text(struct buffer *out, struct text text)
{
    buffer_append_byte(out, TEXT_START);
    const char *zero;
    while (text.length > 0 && (zero = memchr(text.bytes, 0, text.length))) {
        size_t run = (size_t)(zero - text.bytes) + 1;
        buffer_append(out, text.bytes, run);
        buffer_append_byte(out, TEXT_ZERO);
        text = (struct text){zero + 1, text.length - run};
    }
    buffer_append_text(out, text);
    buffer_append(out, (const char[]){0, TEXT_END}, 2);
}

void ordered_write(struct buffer *out, enum storage storage, struct direction direction,
                   struct value value)
{
    if (value.is_null) {
        buffer_append_byte(out, direction.nulls_first ? NULL_FIRST : NULL_LAST);
        return;
    }
    size_t start = out->length;
    if (storage == STORAGE_TEXT)
        write_text(out, value.text);
    else if (storage == STORAGE_WIDE)
        write_number(out, value.wide);
    else
        write_number(out, storage == STORAGE_REAL ? real_to_ordered(value.real) : value.integer);

    if (direction.descending) {
        for (char *byte = out->bytes + start, *end = out->bytes + out->length; byte < end; byte++)
            *byte = (char)~*byte;
    }
}

/* The bytes of one encoded value. */
struct encoded {
    const uint8_t *bytes;
    size_t length;
    uint8_t flip; /* undoes a descending order */
    bool is_null;
    bool has_zero;
};

static void measure_text(struct encoded *value, size_t available)
{
    const uint8_t *end = value->bytes + available;
    for (const uint8_t *at = value->bytes + 1;;) {
        at = (const uint8_t *)memchr(at, value->flip, (size_t)(end - at)) + 2;
        if ((at[-1] ^ value->flip) == TEXT_END) {
            value->length = (size_t)(at - value->bytes);
            return;
        }
        value->has_zero = true;
    }
}

static inline struct encoded take(struct text *in, enum storage storage, struct direction direction)
{
    struct encoded value = {
        .bytes = (const uint8_t *)in->bytes,
        .length = 1,
        .flip = direction.descending ? 0xff : 0,
    };
    int first = value.bytes[0] ^ value.flip;
    if (first == NULL_FIRST || first == NULL_LAST)
        value.is_null = true;
    else if (storage == STORAGE_TEXT)
        measure_text(&value, in->length);
    else
        value.length += (size_t)(first >= POSITIVE ? first - POSITIVE : NEGATIVE - first);
    in->bytes += value.length;
    in->length -= value.length;
    return value;
}

static int128 read_number(struct encoded value)
{
    uint128 number = (value.bytes[0] ^ value.flip) >= POSITIVE ? 0 : ~(uint128)0;
    for (size_t i = 1; i < value.length; i++)
        number = number << 8 | (uint8_t)(value.bytes[i] ^ value.flip);
    return (int128)number;
}

static struct text read_text(struct encoded value, struct arena *arena)
{
    const uint8_t *body = value.bytes + 1;
    size_t body_length = value.length - 3;
    if (!value.flip && !value.has_zero)
        return (struct text){(const char *)body, body_length};

    char *bytes = arena_bytes(arena, body_length);
    size_t length = 0;
    for (size_t i = 0; i < body_length; i += body[i] == value.flip ? 2 : 1)
        bytes[length++] = (char)(body[i] ^ value.flip);
    return (struct text){bytes, length};
}

struct value ordered_read(struct text *in, enum storage storage, struct direction direction,
                          struct arena *arena)
{
    struct encoded encoded = take(in, storage, direction);
    struct value value = {.wide = 0, .is_null = encoded.is_null};
    if (value.is_null)
        return value;
    if (storage == STORAGE_TEXT)
        value.text = read_text(encoded, arena);
    else if (storage == STORAGE_WIDE)
        value.wide = read_number(encoded);
    else if (storage == STORAGE_REAL)
        value.real = real_from_ordered((int64_t)read_number(encoded));
    else
        value.integer = (int64_t)read_number(encoded);
    return value;
}

void ordered_skip(struct text *in, enum storage storage, struct direction direction)
{
    take(in, storage, direction);
}

static size_t ascending_length(struct text in)
{
    int first = (uint8_t)in.bytes[0];
    if (first == NULL_FIRST || first == NULL_LAST)
        return 1;
    if (first != TEXT_START)
        return 1 + (size_t)(first >= POSITIVE ? first - POSITIVE : NEGATIVE - first);
    size_t end = text_find(in, (struct text){(const char[]){0, TEXT_END}, 2});
    return end == NOT_FOUND ? NOT_FOUND : end + 2;
}

struct text ordered_take(struct text *in)
{
    struct text value = {0};
    if (in->length > 0)
        text_take(in, ascending_length(*in), &value);
    return value;
}
