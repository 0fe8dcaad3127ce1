/* The fewest decimal digits that read back as a given real. */
#ifndef CORE_SHORTEST_H
#define CORE_SHORTEST_H

/* digits[0].digits[1..count) * 10^exponent. The last digit is not 0, unless it is the only one. */
struct shortest {
    char digits[24];
    int count;
    int exponent;
};

/* `real` is finite and not negative. With `is_float`, it is to be read back as a float. */
struct shortest shortest_digits(double real, bool is_float);

#endif
