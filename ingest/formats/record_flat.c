/* A shortcut for the commonest JSON record: a flat object with the same names as the last one, in
 * the same order, and no escapes. Setting a parser up costs more than reading such a record.
 * Anything else, and anything wrong, is left to ingest/formats/record_json.c. */
#include "core/cpu.h"
#include "ingest/formats/column_builder.h"

enum { SAFE_DIGITS = 18 };

struct cursor {
    const char *at, *end;
};

static ALWAYS_INLINE bool take_byte(struct cursor *in, char byte)
{
    if (in->at == in->end || *in->at != byte)
        return false;
    in->at++;
    return true;
}

static ALWAYS_INLINE bool take_text(struct cursor *in, struct text text)
{
    if ((size_t)(in->end - in->at) < text.length || !bytes_match(in->at, text))
        return false;
    in->at += text.length;
    return true;
}

/* Returns how many there were. The sum wraps if they are many. */
static ALWAYS_INLINE size_t take_digits(struct cursor *in, uint64_t *sum)
{
    const char *start = in->at;
    for (*sum = 0; in->at != in->end && (unsigned)(*in->at - '0') <= 9; in->at++)
        *sum = *sum * 10 + (unsigned)(*in->at - '0');
    return (size_t)(in->at - start);
}

/* Returns 0 if there is none, or it has a leading zero. */
static ALWAYS_INLINE size_t take_whole_number(struct cursor *in, uint64_t *number)
{
    const char *start = in->at;
    size_t count = take_digits(in, number);
    return count > 1 && *start == '0' ? 0 : count;
}

static bool take_string(struct cursor *in, struct text *out)
{
    const char *start = in->at;
    unsigned bits = 0;
    for (; in->at != in->end && is_unescaped(*in->at); in->at++)
        bits |= (unsigned char)*in->at;
    *out = (struct text){start, (size_t)(in->at - start)};
    return take_byte(in, '"') && (bits < 0x80 || utf8_is_valid(*out));
}

static bool take_scalar(struct cursor *in, struct json_node *out)
{
    const char *start = in->at;
    uint64_t ignored;
    if (take_byte(in, '"')) {
        out->kind = JSON_STRING;
        return take_string(in, &out->text);
    }
    if (take_text(in, text_of("null"))) {
        out->kind = JSON_NULL;
    } else if (take_text(in, text_of("true")) || take_text(in, text_of("false"))) {
        out->kind = JSON_BOOLEAN;
    } else {
        out->kind = JSON_NUMBER;
        take_byte(in, '-');
        if (!take_whole_number(in, &ignored) || (take_byte(in, '.') && !take_digits(in, &ignored)))
            return false;
    }
    out->text = (struct text){start, (size_t)(in->at - start)};
    return true;
}

/* The cursor comes by value, so that the caller's can stay in registers. Returns where it
 * stopped, or NULL. */
static const char *read_scalar(struct column_builder *builder, struct cursor in,
                               const struct slot *slot, size_t row)
{
    struct json_node node = {.span = 1};
    struct error ignored;
    bool is_read = take_scalar(&in, &node) &&
                   (slot->column == NO_COLUMN ||
                    builder_json_value(builder, slot->column, row, &node, &ignored));
    return is_read ? in.at : NULL;
}

static ALWAYS_INLINE bool read_member(struct column_builder *builder, struct cursor *in,
                                      const struct slot *slot, size_t row)
{
    take_byte(in, ' ');
    if (!slot->has_plain_name || !take_byte(in, '"') || !take_text(in, slot->name) ||
        !take_byte(in, '"') || !take_byte(in, ':'))
        return false;
    take_byte(in, ' ');

    struct cursor ahead = *in;
    uint64_t number;
    size_t digit_count = take_whole_number(&ahead, &number);
    if (digit_count > 0 && digit_count <= SAFE_DIGITS && number < slot->direct_limit &&
        !take_byte(&ahead, '.')) {
        slot->vector->integers[row] = (int64_t)number;
        in->at = ahead.at;
        return true;
    }
    in->at = read_scalar(builder, *in, slot, row);
    return in->at != NULL;
}

bool builder_flat_json(struct column_builder *builder, struct text record)
{
    struct cursor in = {record.bytes, record.bytes + record.length};
    if (!builder_is_routine(builder) || !take_byte(&in, '{'))
        return false;
    size_t row = builder_add_rows(builder, 1);
    size_t count = builder->slot_count;
    size_t i = 0;
    while (i < count && read_member(builder, &in, &builder->slots[i], row) &&
           take_byte(&in, i + 1 < count ? ',' : '}'))
        i++;
    struct error ignored;
    if (i == count && in.at == in.end && builder_settle(builder, count, row, &ignored))
        return true;
    builder_truncate(builder, row);
    return false;
}
