/* A positive number is stored as
 *
 *     | 0 | exponent + EXPONENT_BIAS (63 bits) | mantissa (64 bits, of which the low 53 are used) |
 *
 * with its mantissa normalised, a negative one as the negation of that, and zero as 0. */
#include "core/decay.h"

#include <math.h>

#include "core/fold.h"
#include "core/instant.h"

#define EXPONENT_BIAS (INT64_C(1) << 62)

/* Far enough past a double's range to give infinity or zero. */
enum { EXPONENT_CLAMP = 4096 };

/* exp(rate * time) = factor * 2^exponent. */
struct growth {
    double factor;
    int64_t exponent;
};

/* The number of doublings since 1970 has too many digits for a double, so it is multiplied out
 * exactly and only its fraction is rounded. */
static struct growth growth_until(const struct decay *decay, int64_t time)
{
    struct binary_number per_micro =
        binary_number_of(decay->rate_per_day * (M_LOG2E / (double)MICROS_PER_DAY));
    int128 doublings = (int128)per_micro.mantissa * time;

    int64_t point = -per_micro.exponent;
    if (point > 64) {
        doublings >>= point - 64 < 127 ? point - 64 : 127;
        point = 64;
    }
    uint64_t fraction = (uint64_t)doublings << (64 - point);
    return (struct growth){exp2((double)(fraction >> 1) * 0x1p-63), (int64_t)(doublings >> point)};
}

int64_t decay_time(const struct decay *decay, int64_t folded)
{
    int64_t utc = fold_instant(decay->zone, folded), time;
    if (!decay->zone || utc <= decay->since)
        return fold_local(folded);
    int64_t offset = decay->since == INT64_MIN ? 0 : instant_offset(decay->zone, decay->since);
    return __builtin_add_overflow(utc, offset, &time) ? utc : time;
}

int128 decay_pack(double factor, int64_t exponent)
{
    if (factor == 0)
        return 0;
    int own_exponent;
    uint64_t mantissa = (uint64_t)(frexp(fabs(factor), &own_exponent) * 0x1p53);
    int128 magnitude = (int128)(exponent + own_exponent - 53 + EXPONENT_BIAS) << 64 | mantissa;
    return factor < 0 ? -magnitude : magnitude;
}

struct binary_number decay_unpack(int128 stored)
{
    if (stored == 0)
        return (struct binary_number){0};
    int128 magnitude = stored < 0 ? -stored : stored;
    int64_t mantissa = (int64_t)magnitude;
    return (struct binary_number){stored < 0 ? -mantissa : mantissa,
                                  (int64_t)(magnitude >> 64) - EXPONENT_BIAS};
}

int128 decay_term(const struct decay *decay, double value, int64_t time)
{
    struct binary_number number = binary_number_of(value);
    struct growth growth = growth_until(decay, time);
    return decay_pack((double)number.mantissa * growth.factor, number.exponent + growth.exponent);
}

int128 decay_multiply(int128 stored, double factor)
{
    struct binary_number a = decay_unpack(stored);
    struct binary_number b = binary_number_of(factor);
    return decay_pack((double)a.mantissa * (double)b.mantissa, a.exponent + b.exponent);
}

int128 decay_divide(int128 stored, double divisor)
{
    struct binary_number a = decay_unpack(stored);
    struct binary_number b = binary_number_of(divisor);
    return decay_pack((double)a.mantissa / (double)b.mantissa, a.exponent - b.exponent);
}

double decay_value_at(const struct decay *decay, int128 stored, int64_t now)
{
    struct binary_number number = decay_unpack(stored);
    struct growth growth = growth_until(decay, now);
    int64_t exponent = number.exponent - growth.exponent;
    if (exponent > EXPONENT_CLAMP)
        exponent = EXPONENT_CLAMP;
    if (exponent < -EXPONENT_CLAMP)
        exponent = -EXPONENT_CLAMP;
    return ldexp((double)number.mantissa / growth.factor, (int)exponent);
}
