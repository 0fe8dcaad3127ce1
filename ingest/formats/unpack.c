#include "ingest/formats/unpack.h"

#include "core/calendar.h"

enum { NANOS_PER_SECOND = 1000000000 };

static int signed_byte(unsigned byte)
{
    return byte < 0x80 ? (int)byte : (int)byte - 0x100;
}

static bool take_unsigned(struct unpacker *in, size_t size, uint64_t *out)
{
    if (unpacker_left(in) < size)
        return false;
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++)
        number = number << 8 | *in->at++;
    *out = number;
    return true;
}

static bool take_integer(struct unpacker *in, size_t size, bool is_signed, struct item *out)
{
    uint64_t bits;
    if (!take_unsigned(in, size, &bits))
        return false;
    out->kind = ITEM_INTEGER;
    out->integer = bits;
    if (is_signed && bits >> (size * 8 - 1))
        out->integer -= (int128)1 << (size * 8);
    return true;
}

static bool take_real(struct unpacker *in, enum item_kind kind, struct item *out)
{
    uint64_t bits;
    if (!take_unsigned(in, kind == ITEM_FLOAT ? 4 : 8, &bits))
        return false;
    out->kind = kind;
    if (kind == ITEM_FLOAT) {
        uint32_t narrow_bits = (uint32_t)bits;
        float narrow;
        memcpy(&narrow, &narrow_bits, sizeof narrow);
        out->real = narrow;
    } else {
        memcpy(&out->real, &bits, sizeof bits);
    }
    return true;
}

/* What follows a length. Each element of a container takes at least a byte. */
static bool take_body(struct unpacker *in, enum item_kind kind, uint64_t length, struct item *out)
{
    out->kind = kind;
    if (kind == ITEM_EXTENSION) {
        if (in->at == in->end)
            return false;
        out->extension = signed_byte(*in->at++);
    }
    if (length > unpacker_left(in))
        return false;
    if (kind == ITEM_ARRAY || kind == ITEM_MAP) {
        out->count = length;
    } else {
        out->bytes = (struct text){(const char *)in->at, length};
        in->at += length;
    }
    return true;
}

static bool take_sized(struct unpacker *in, enum item_kind kind, size_t size, struct item *out)
{
    uint64_t length;
    return take_unsigned(in, size, &length) && take_body(in, kind, length, out);
}

/* Tags come in runs whose sizes double: `first` is the run's tag for one byte. */
static size_t size_in_run(unsigned tag, unsigned first)
{
    return (size_t)1 << (tag - first);
}

bool unpack_item(struct unpacker *in, struct item *out)
{
    if (in->at == in->end)
        return false;
    unsigned tag = *in->at++;
    if (tag < 0x80 || tag >= 0xe0) {
        out->kind = ITEM_INTEGER;
        out->integer = signed_byte(tag);
        return true;
    }
    if (tag < 0x90)
        return take_body(in, ITEM_MAP, tag & 0x0f, out);
    if (tag < 0xa0)
        return take_body(in, ITEM_ARRAY, tag & 0x0f, out);
    if (tag < 0xc0)
        return take_body(in, ITEM_STRING, tag & 0x1f, out);
    if (tag <= 0xc3) {
        out->kind = tag == 0xc0 ? ITEM_NIL : ITEM_BOOLEAN;
        out->boolean = tag == 0xc3;
        return tag != 0xc1;
    }
    if (tag <= 0xc6)
        return take_sized(in, ITEM_BINARY, size_in_run(tag, 0xc4), out);
    if (tag <= 0xc9)
        return take_sized(in, ITEM_EXTENSION, size_in_run(tag, 0xc7), out);
    if (tag <= 0xcb)
        return take_real(in, tag == 0xca ? ITEM_FLOAT : ITEM_DOUBLE, out);
    if (tag <= 0xcf)
        return take_integer(in, size_in_run(tag, 0xcc), false, out);
    if (tag <= 0xd3)
        return take_integer(in, size_in_run(tag, 0xd0), true, out);
    if (tag <= 0xd8)
        return take_body(in, ITEM_EXTENSION, size_in_run(tag, 0xd4), out);
    if (tag <= 0xdb)
        return take_sized(in, ITEM_STRING, size_in_run(tag, 0xd9), out);
    if (tag <= 0xdd)
        return take_sized(in, ITEM_ARRAY, tag == 0xdc ? 2 : 4, out);
    return take_sized(in, ITEM_MAP, tag == 0xde ? 2 : 4, out);
}

bool unpack_skip(struct unpacker *in, size_t count)
{
    for (; count > 0; count--) {
        struct item item;
        if (!unpack_item(in, &item))
            return false;
        if (item.kind == ITEM_ARRAY)
            count += item.count;
        else if (item.kind == ITEM_MAP)
            count += 2 * item.count;
    }
    return true;
}

bool unpack_int64(struct unpacker *in, int64_t *out)
{
    struct item item;
    if (!unpack_item(in, &item) || item.kind != ITEM_INTEGER || item.integer > INT64_MAX)
        return false;
    *out = (int64_t)item.integer;
    return true;
}

bool unpack_string(struct unpacker *in, struct text *out)
{
    struct item item;
    if (!unpack_item(in, &item) || item.kind != ITEM_STRING)
        return false;
    *out = item.bytes;
    return true;
}

/* 4 bytes are seconds; 8 are 30 bits of nanoseconds and 34 of seconds; 12 are 32 bits of
 * nanoseconds and 64 of signed seconds. */
bool unpack_timestamp(const struct item *item, int64_t *utc)
{
    size_t size = item->bytes.length;
    if (item->extension != EXTENSION_TIMESTAMP || (size != 4 && size != 8 && size != 12))
        return false;
    struct unpacker in = unpacker_of(item->bytes);
    uint64_t nanos = 0;
    uint64_t seconds = 0;
    if (size == 12)
        take_unsigned(&in, 4, &nanos);
    take_unsigned(&in, unpacker_left(&in), &seconds);
    if (size == 8) {
        nanos = seconds >> 34;
        seconds &= (UINT64_C(1) << 34) - 1;
    }
    return nanos < NANOS_PER_SECOND &&
           !__builtin_mul_overflow((int64_t)seconds, MICROS_PER_SECOND, utc) &&
           !__builtin_add_overflow(*utc, (int64_t)(nanos / 1000), utc);
}
