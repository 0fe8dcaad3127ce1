// C's library has no shortest form of a real, and C++'s has.
#include <charconv>
#include <cstring>
#include <iterator>

extern "C" {
#include "core/shortest.h"
}

shortest shortest_digits(double real, bool is_float)
{
    constexpr auto format = std::chars_format::scientific;
    char text[32] = {}; // "1.25e+07", or "1e+07"
    char *end = is_float ? std::to_chars(text, std::end(text), static_cast<float>(real), format).ptr
                         : std::to_chars(text, std::end(text), real, format).ptr;
    char *mark = end[-4] == 'e' ? end - 4 : end - 5;

    shortest result;
    std::from_chars(mark + 1 + (mark[1] == '+'), end, result.exponent);
    text[1] = text[0]; // over the point
    std::memcpy(result.digits, text + 1, sizeof result.digits);
    result.count = mark == text + 1 ? 1 : static_cast<int>(mark - text) - 1;
    return result;
}
