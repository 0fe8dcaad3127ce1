/* One SQL value, for constants and for code off the hot path. Its type is kept elsewhere. */
#ifndef CORE_VALUE_H
#define CORE_VALUE_H

#include <stdint.h>

#include "core/text.h"
#include "core/type.h"

__extension__ typedef __int128 int128;
__extension__ typedef unsigned __int128 uint128;

struct value {
    union {
        int64_t integer;
        double real;
        int128 wide;
        struct text text; /* borrowed */
    };
    bool is_null;
};

/* SQL's order: NULL after everything, NaN above every number, -0.0 equal to 0.0. */
int value_compare(enum storage storage, struct value a, struct value b);

/* An integer that orders as value_compare() orders doubles, and the way back. */
static inline int64_t real_to_ordered(double real)
{
    if (real != real)
        return INT64_MAX;
    real += 0.0; /* -0.0 becomes 0.0 */
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);
    return bits < 0 ? bits ^ INT64_MAX : bits;
}

static inline double real_from_ordered(int64_t ordered)
{
    int64_t bits = ordered < 0 ? ordered ^ INT64_MAX : ordered;
    double real;
    memcpy(&real, &bits, sizeof real);
    return real;
}

#endif
