/* Bit operators, on two's complement integers of the arguments' common width. */
#include "aggregators/expressions/exact.h"
#include "aggregators/functions/tables.h"
#include "core/cpu.h"

/* Both storages are sign-extended, so these four can work a 64-bit word at a time. */
typedef uint64_t __attribute__((may_alias)) word;

static size_t word_count(const struct call *call)
{
    return call->row_count * storage_size(call->out->storage) / sizeof(word);
}

VECTORISED static void bit_and(struct call *call)
{
    const word *a = call->args[0]->data, *b = call->args[1]->data;
    word *restrict out = call->out->data;
    for (size_t i = 0, count = word_count(call); i < count; i++)
        out[i] = a[i] & b[i];
}

VECTORISED static void bit_or(struct call *call)
{
    const word *a = call->args[0]->data, *b = call->args[1]->data;
    word *restrict out = call->out->data;
    for (size_t i = 0, count = word_count(call); i < count; i++)
        out[i] = a[i] | b[i];
}

VECTORISED static void bit_xor(struct call *call)
{
    const word *a = call->args[0]->data, *b = call->args[1]->data;
    word *restrict out = call->out->data;
    for (size_t i = 0, count = word_count(call); i < count; i++)
        out[i] = a[i] ^ b[i];
}

VECTORISED static void bit_not(struct call *call)
{
    const word *in = call->args[0]->data;
    word *restrict out = call->out->data;
    for (size_t i = 0, count = word_count(call); i < count; i++)
        out[i] = ~in[i];
}

static int width_of(struct type type)
{
    return 8 << (type.id - TYPE_TINYINT);
}

static uint8_t shift_left(struct call *call, const struct value *args, struct value *out)
{
    struct type type = call->expr->type;
    int128 number = number_from_value(type, args[0]), shift = number_from_value(type, args[1]);
    if (number < 0 || shift < 0)
        return MISSING_INVALID;
    if (number == 0)
        return exact_set(type, 0, out);
    if (shift >= width_of(type) || number > number_range(type).max >> shift)
        return MISSING_OVERFLOW;
    return exact_set(type, number << shift, out);
}

static uint8_t shift_right(struct call *call, const struct value *args, struct value *out)
{
    struct type type = call->expr->type;
    int128 number = number_from_value(type, args[0]), shift = number_from_value(type, args[1]);
    return exact_set(type, shift >= 0 && shift < width_of(type) ? number >> shift : 0, out);
}

static uint8_t count_bits(struct call *call, const struct value *args, struct value *out)
{
    struct type type = call->expr->args[0]->type;
    uint128 bits = (uint128)number_from_value(type, args[0]) << (128 - width_of(type));
    int count = __builtin_popcountll((uint64_t)(bits >> 64)) + __builtin_popcountll((uint64_t)bits);
    out->integer = count;
    return 0;
}

const struct function bit_functions[] = {
    {"&", "INTEGRAL, INTEGRAL -> INTEGRAL", .vector = bit_and, .bind = bind_unify},
    {"|", "INTEGRAL, INTEGRAL -> INTEGRAL", .vector = bit_or, .bind = bind_unify},
    {"xor", "INTEGRAL, INTEGRAL -> INTEGRAL", .vector = bit_xor, .bind = bind_unify},
    {"~", "INTEGRAL -> INTEGRAL", .vector = bit_not},
    {"<< shiftleft", "INTEGRAL, INTEGRAL -> INTEGRAL", .row = shift_left, .bind = bind_unify,
     .flags = FUNCTION_CAN_FAIL, .invalid = "neither operand may be negative"},
    {">> shiftright", "INTEGRAL, INTEGRAL -> INTEGRAL", .row = shift_right, .bind = bind_unify},
    {"bit_count", "INTEGRAL -> SMALLINT", .row = count_bits},
    {0},
};
