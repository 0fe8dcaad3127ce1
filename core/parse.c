#include "core/parse.h"

#include <float.h>
#include <stdlib.h>

#include "core/number.h"
#include "core/parse_time.h"
#include "core/scan.h"

/* Past the length of any text, so that clamping an exponent to it changes no result. */
#define EXPONENT_MAX (INT64_C(1) << 40)

/* A number's parts. Its runs of digits may hold single underscores. */
struct numeral {
    bool negative;
    struct text whole, fraction;
    int64_t exponent;
};

/* The usual spelling: an optional minus, then at most 18 digits with at most one point. */
struct plain_number {
    bool negative;
    int64_t digits;
    unsigned scale;
};

static inline bool read_plain(struct text text, struct plain_number *out)
{
    out->negative = scan_byte(&text, '-');
    if (text.length == 0 || text.length > DECIMAL_NARROW_DIGITS)
        return false;

    int64_t digits = 0;
    size_t point = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (is_digit(text.bytes[i]))
            digits = digits * 10 + (text.bytes[i] - '0');
        else if (text.bytes[i] == '.' && point == 0 && i > 0)
            point = i;
        else
            return false;
    }
    out->digits = digits;
    out->scale = point ? (unsigned)(text.length - point - 1) : 0;
    return true;
}

static struct text scan_digit_run(struct text *in)
{
    const char *bytes = in->bytes;
    size_t length = 0;
    while (length < in->length && is_digit(bytes[length])) {
        length++;
        if (length + 1 < in->length && bytes[length] == '_' && is_digit(bytes[length + 1]))
            length++;
    }
    return scan_take(in, length);
}

static bool scan_is_negative(struct text *in)
{
    return !scan_byte(in, '+') && scan_byte(in, '-');
}

static bool read_numeral(struct text text, struct numeral *out)
{
    *out = (struct numeral){.negative = scan_is_negative(&text)};
    out->whole = scan_digit_run(&text);
    if (scan_byte(&text, '.'))
        out->fraction = scan_digit_run(&text);
    if (out->whole.length + out->fraction.length == 0)
        return false;

    if (scan_byte(&text, 'e') || scan_byte(&text, 'E')) {
        bool negative = scan_is_negative(&text);
        struct text digits = scan_digit_run(&text);
        if (digits.length == 0)
            return false;
        for (size_t i = 0; i < digits.length && out->exponent < EXPONENT_MAX; i++)
            if (digits.bytes[i] != '_')
                out->exponent = out->exponent * 10 + (digits.bytes[i] - '0');
        if (negative)
            out->exponent = -out->exponent;
    }
    return text.length == 0;
}

static bool push_digit(uint128 *magnitude, unsigned base, unsigned digit)
{
    return !__builtin_mul_overflow(*magnitude, base, magnitude) &&
           !__builtin_add_overflow(*magnitude, digit, magnitude);
}

/* Takes digits while `*wanted` is positive, and rounds on the next. */
static bool push_run(uint128 *magnitude, struct text run, int64_t *wanted)
{
    for (size_t i = 0; i < run.length && *wanted >= 0; i++) {
        if (run.bytes[i] == '_')
            continue;
        unsigned digit = (unsigned)(run.bytes[i] - '0');
        bool is_kept = (*wanted)-- > 0;
        if (!push_digit(magnitude, is_kept ? 10 : 1, is_kept ? digit : digit >= 5))
            return false;
    }
    return true;
}

static enum parse_result scale_numeral(const struct numeral *numeral, unsigned scale, int128 *out)
{
    int64_t wanted = numeral->exponent + scale;
    for (size_t i = 0; i < numeral->whole.length; i++)
        wanted += numeral->whole.bytes[i] != '_';

    uint128 magnitude = 0;
    if (!push_run(&magnitude, numeral->whole, &wanted) ||
        !push_run(&magnitude, numeral->fraction, &wanted))
        return PARSE_OUT_OF_RANGE;
    for (; wanted > 0 && magnitude != 0; wanted--)
        if (!push_digit(&magnitude, 10, 0))
            return PARSE_OUT_OF_RANGE;

    if (magnitude > (uint128)INT128_MAX + numeral->negative)
        return PARSE_OUT_OF_RANGE;
    *out = (int128)(numeral->negative ? -magnitude : magnitude);
    return PARSE_OK;
}

/* What follows 0x or 0b. */
static enum parse_result parse_in_base(struct text text, unsigned base, int128 *out)
{
    uint128 magnitude = 0;
    do {
        int byte = scan_peek(&text);
        if (!is_digit(byte) && !is_letter(byte))
            return PARSE_INVALID;
        unsigned digit = (unsigned)(is_digit(byte) ? byte - '0' : (byte | 0x20) - 'a' + 10);
        if (digit >= base)
            return PARSE_INVALID;
        if (!push_digit(&magnitude, base, digit) || magnitude > (uint128)INT128_MAX)
            return PARSE_OUT_OF_RANGE;
        scan_take(&text, 1);
    } while (scan_byte(&text, '_') || text.length > 0);
    *out = (int128)magnitude;
    return PARSE_OK;
}

static enum parse_result parse_scaled(struct text text, struct type type, int128 *out)
{
    unsigned scale = type.id == TYPE_DECIMAL ? type.scale : 0;
    struct plain_number plain;
    if (read_plain(text, &plain)) {
        *out = plain.negative ? -plain.digits : plain.digits;
        bool fits = plain.scale == scale || decimal_rescale(*out, plain.scale, scale, out);
        return fits ? PARSE_OK : PARSE_OUT_OF_RANGE;
    }

    text = text_trim(text);
    if (type.id != TYPE_DECIMAL && scan_word(&text, text_of("0x")))
        return parse_in_base(text, 16, out);
    if (type.id != TYPE_DECIMAL && scan_word(&text, text_of("0b")))
        return parse_in_base(text, 2, out);
    struct numeral numeral;
    return read_numeral(text, &numeral) ? scale_numeral(&numeral, scale, out) : PARSE_INVALID;
}

static enum parse_result parse_exact(struct text text, struct type type, struct value *out)
{
    int128 number;
    enum parse_result result = parse_scaled(text, type, &number);
    if (result != PARSE_OK)
        return result;
    if (!number_in_range(number, number_range(type)))
        return PARSE_OUT_OF_RANGE;
    *out = number_to_value(type, number);
    return PARSE_OK;
}

/* When the digits and the power of ten are both exact, one division rounds correctly. */
static bool parse_plain_real(struct text text, bool is_float, double *out)
{
    struct plain_number plain;
    if (!read_plain(text, &plain) ||
        plain.digits > INT64_C(1) << (is_float ? FLT_MANT_DIG : DBL_MANT_DIG) ||
        (is_float && plain.scale > 10))
        return false;
    double power = REAL_POWERS_OF_TEN[plain.scale];
    double real = is_float ? (float)plain.digits / (float)power : (double)plain.digits / power;
    *out = plain.negative ? -real : real;
    return true;
}

static bool is_non_finite(struct text text)
{
    scan_is_negative(&text);
    return text_equal_nocase(text, text_of("inf")) || text_equal_nocase(text, text_of("nan")) ||
           text_equal_nocase(text, text_of("infinity"));
}

static enum parse_result parse_real(struct text text, bool is_float, double *out)
{
    if (parse_plain_real(text, is_float, out))
        return PARSE_OK;

    text = text_trim(text);
    struct numeral numeral;
    if (!read_numeral(text, &numeral) && !is_non_finite(text))
        return PARSE_INVALID;

    char small[64];
    char *string = text.length < sizeof small ? small : memory_alloc(text.length + 1);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++)
        if (text.bytes[i] != '_')
            string[length++] = text.bytes[i];
    string[length] = '\0';
    *out = is_float ? strtof(string, NULL) : strtod(string, NULL);
    if (string != small)
        memory_free(string);
    return PARSE_OK;
}

static enum parse_result parse_boolean(struct text text, int64_t *out)
{
    static const char *const SPELLINGS[][2] = {
        {"false", "true"}, {"0", "1"}, {"f", "t"}, {"no", "yes"}, {"n", "y"},
    };
    for (size_t i = 0; i < COUNT_OF(SPELLINGS); i++)
        for (*out = 0; *out <= 1; ++*out)
            if (text_equal_nocase(text, text_of(SPELLINGS[i][*out])))
                return PARSE_OK;
    return PARSE_INVALID;
}

enum parse_result parse_value(struct text text, struct type type, const struct timezone *zone,
                              struct value *out)
{
    *out = (struct value){.wide = 0};
    switch (type.id) {
    case TYPE_BOOLEAN:
        return parse_boolean(text, &out->integer);
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
        return parse_real(text, type.id == TYPE_FLOAT, &out->real);
    case TYPE_DATE:
        return parse_date(text, &out->integer);
    case TYPE_TIME:
        return parse_time(text, &out->integer);
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMPTZ:
        return parse_timestamp(text, type.id, zone, &out->integer);
    case TYPE_INTERVAL:
        return parse_interval(text, &out->wide);
    default:
        return type_is_number(type) ? parse_exact(text, type, out) : PARSE_INVALID;
    }
}
