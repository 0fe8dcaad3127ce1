/* A loose number is rewritten as CAST would spell it, and then read as CAST would read it. */
#include <math.h>

#include "core/memory.h"
#include "core/parse.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/values/loose.h"

enum { NUMBER_LENGTH_MAX = 400 };

const char LOOSE_INVALID[] = "is not valid";
const char LOOSE_OUT_OF_RANGE[] = "is out of range";

static const char AMBIGUOUS_MARK[] =
    "could have a decimal mark or a thousands mark; set decimal = '.' or decimal = ','";

struct text loose_trim(struct text text)
{
    const struct text wide_spaces[] = {text_of("\u00a0"), text_of("\u3000"), text_of("\u202f")};
    if (text.length > 0 && (signed char)text.bytes[0] > ' ' &&
        (signed char)text.bytes[text.length - 1] > ' ')
        return text;
    for (size_t before = SIZE_MAX; before != text.length;) {
        before = text.length;
        text = text_trim(text);
        for (size_t i = 0; i < COUNT_OF(wide_spaces); i++) {
            if (text_starts_with(text, wide_spaces[i]))
                text = text_after(text, wide_spaces[i].length);
            if (text_ends_with(text, wide_spaces[i]))
                text.length -= wide_spaces[i].length;
        }
    }
    return text;
}

static bool is_among(struct text text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal_nocase(text, text_of(words[i])))
            return true;
    }
    return false;
}

bool loose_is_null(struct text text)
{
    static const char *const WORDS[] = {"\\N",  "null", "na",  "n/a", "#n/a",
                                        "<na>", "none", "nil", "nan", "nat"};
    return text.length == 0 ||
           (text.length <= 4 && !is_digit(text.bytes[0]) && is_among(text, WORDS, COUNT_OF(WORDS)));
}

bool loose_is_code(struct text text)
{
    enum { PHONE_DIGITS_MIN = 7 };
    if (scan_byte(&text, '+'))
        return scan_while(&text, is_digit).length >= PHONE_DIGITS_MIN && text.length == 0;
    return scan_byte(&text, '0') && is_digit(scan_peek(&text));
}

const char *loose_boolean(struct text text, int64_t *out)
{
    static const char *const YES[] = {"true", "1", "t", "yes", "y", "on", "1.0", "是", "真"};
    static const char *const NO[] = {"false", "0", "f", "no", "n", "off", "0.0", "否", "假"};
    *out = is_among(text, YES, COUNT_OF(YES));
    return *out || is_among(text, NO, COUNT_OF(NO)) ? NULL : LOOSE_INVALID;
}

/* A number taken apart. Every space or apostrophe between digits counts as the mark ' '. */
struct numeral {
    bool negative;
    char digits[NUMBER_LENGTH_MAX];
    size_t digit_count;
    struct mark {
        char kind;
        uint16_t place; /* digits before it */
    } marks[16];
    size_t mark_count;
    struct text exponent_text; /* from the 'e' on */
    int64_t exponent;
};

static char scan_mark(struct text *in)
{
    static const char *const SPACERS[] = {" ", "'", "\u00a0", "\u202f", "\u2009", "\u2019"};
    const int byte = scan_peek(in);
    if (scan_byte(in, '.') || scan_byte(in, ','))
        return (char)byte;
    for (size_t i = 0; i < COUNT_OF(SPACERS); i++) {
        if (scan_word(in, text_of(SPACERS[i])))
            return ' ';
    }
    return 0;
}

static bool scan_exponent(struct text in, int64_t *out)
{
    if (!scan_byte(&in, 'e') && !scan_byte(&in, 'E'))
        return false;
    const bool negative = !scan_byte(&in, '+') && scan_byte(&in, '-');
    const bool ok = scan_number(&in, 4, out) && in.length == 0;
    *out = negative ? -*out : *out;
    return ok;
}

static bool read_numeral(struct text in, struct numeral *out)
{
    if (in.length > NUMBER_LENGTH_MAX)
        return false;
    out->negative = scan_byte(&in, '-');
    if (!out->negative && !is_digit(scan_peek(&in)) && !scan_byte(&in, '+'))
        out->negative = scan_word(&in, text_of("\u2212"));

    out->digit_count = out->mark_count = 0;
    while (in.length > 0) {
        if (is_digit(in.bytes[0])) {
            out->digits[out->digit_count++] = scan_take(&in, 1).bytes[0];
            continue;
        }
        const char kind = scan_mark(&in);
        if (!kind)
            break;
        if (out->mark_count == COUNT_OF(out->marks))
            return false;
        out->marks[out->mark_count++] = (struct mark){kind, (uint16_t)out->digit_count};
    }
    out->exponent_text = in;
    out->exponent = 0;
    return out->digit_count > 0 && (in.length == 0 || scan_exponent(in, &out->exponent));
}

/* Whether the first `count` marks divide `whole` digits into thousands: 1,234,567, or 12,34,567
 * as in India. */
static bool is_grouped(const struct numeral *numeral, size_t count, size_t whole)
{
    if (count == 0)
        return true;
    const struct mark *marks = numeral->marks;
    for (size_t i = 1; i < count; i++) {
        const int size = marks[i].place - marks[i - 1].place;
        if (marks[i].kind != marks[0].kind || (size != 3 && (size != 2 || marks[i].kind != ',')))
            return false;
    }
    return numeral->digits[0] != '0' && marks[0].place >= 1 && marks[0].place <= 3 &&
           whole - marks[count - 1].place == 3;
}

/* Decides whether the last mark is the decimal one, and gives the count of digits before that. */
static const char *find_point(const struct numeral *numeral, char decimal_mark, size_t scale,
                              size_t *whole)
{
    *whole = numeral->digit_count;
    if (numeral->mark_count == 0)
        return NULL;
    const size_t others = numeral->mark_count - 1;
    const struct mark last = numeral->marks[others];
    bool as_thousands = numeral->exponent_text.length == 0 &&
                        is_grouped(numeral, numeral->mark_count, numeral->digit_count);
    bool as_point = last.kind != ' ' && (others == 0 || numeral->marks[0].kind != last.kind) &&
                    is_grouped(numeral, others, last.place);
    if (!as_thousands && !as_point)
        return LOOSE_INVALID;

    if (decimal_mark) {
        as_thousands &= last.kind != decimal_mark;
        as_point &= last.kind == decimal_mark;
        if (!as_thousands && !as_point)
            return "does not agree with the table's `decimal` option";
    }
    /* 1.234 means what it does in SQL, unless the column has no room for three places. */
    if (as_thousands && as_point && (last.kind == ',' || scale < 3))
        return AMBIGUOUS_MARK;
    if (as_point)
        *whole = last.place;
    return NULL;
}

static const char *check_exact(const struct numeral *numeral, size_t whole, size_t scale)
{
    const int64_t point = (int64_t)whole + numeral->exponent;
    if (scale == 0 && point > (int64_t)numeral->digit_count)
        return "has lost its last digits, as long numbers do in a spreadsheet; export the column "
               "as text, or declare it DOUBLE";
    for (int64_t i = (int64_t)numeral->digit_count - 1; i >= 0 && i >= point + (int64_t)scale;
         i--) {
        if (numeral->digits[i] == '0')
            continue;
        return scale ? "has more decimal places than its column; widen the scale, or declare it "
                       "DOUBLE"
                     : "is not a whole number; declare the column DECIMAL or DOUBLE";
    }
    return NULL;
}

static const char *parse_numeral(const struct numeral *numeral, size_t whole, struct type type,
                                 struct value *out)
{
    char plain[NUMBER_LENGTH_MAX + 2];
    char *end = plain;
    if (numeral->negative)
        *end++ = '-';
    for (size_t i = 0; i < numeral->digit_count; i++) {
        if (i == whole)
            *end++ = '.';
        *end++ = numeral->digits[i];
    }
    if (numeral->exponent_text.length > 0)
        end = mempcpy(end, numeral->exponent_text.bytes, numeral->exponent_text.length);
    if (parse_value((struct text){plain, (size_t)(end - plain)}, type, NULL, out) != PARSE_OK)
        return LOOSE_OUT_OF_RANGE;
    return type_storage(type) == STORAGE_REAL && isinf(out->real) ? LOOSE_OUT_OF_RANGE : NULL;
}

const char *loose_number(struct text text, struct type type, char decimal_mark, struct value *out)
{
    const bool is_real = type_storage(type) == STORAGE_REAL;
    struct numeral numeral;
    if (!read_numeral(text, &numeral)) {
        const bool is_word = text.length > 0 && is_letter(text.bytes[text.length - 1]);
        if (is_real && is_word && parse_value(text, type, NULL, out) == PARSE_OK)
            return NULL; /* NaN or infinity */
        return LOOSE_INVALID;
    }

    const size_t scale = type.id == TYPE_DECIMAL ? type.scale : 0;
    size_t whole;
    const char *cause = find_point(&numeral, decimal_mark, is_real ? SIZE_MAX : scale, &whole);
    if (!cause && !is_real)
        cause = check_exact(&numeral, whole, scale);
    return cause ? cause : parse_numeral(&numeral, whole, type, out);
}
