/* A double taken apart, for arithmetic that must not round or overflow. */
#ifndef CORE_BINARY_NUMBER_H
#define CORE_BINARY_NUMBER_H

#include <stdint.h>
#include <string.h>

/* mantissa * 2^exponent, with a mantissa below 2^53 in size. */
struct binary_number {
    int64_t mantissa;
    int64_t exponent;
};

/* `real` is finite. */
static inline struct binary_number binary_number_of(double real)
{
    const int64_t implied_bit = INT64_C(1) << 52;
    int64_t bits;
    memcpy(&bits, &real, sizeof bits);

    int64_t field = (bits >> 52) & 0x7ff;
    int64_t mantissa = (bits & (implied_bit - 1)) | (field ? implied_bit : 0);
    return (struct binary_number){bits < 0 ? -mantissa : mantissa, (field ? field : 1) - 1075};
}

#endif
