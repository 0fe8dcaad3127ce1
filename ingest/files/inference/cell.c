#include "ingest/files/inference/cell.h"

#include "core/scan.h"
#include "ingest/values/loose.h"

static bool is_date_mark(int byte)
{
    return byte == '-' || byte == '/' || byte == '.' || byte == ':';
}

/* Such as 1/2/24 or 8:30, whatever follows. */
static bool starts_like_a_date(struct text text)
{
    if (scan_while(&text, is_digit).length == 0)
        return false;
    const bool is_clock = scan_peek(&text) == ':';
    if (scan_while(&text, is_date_mark).length != 1)
        return false;
    if (scan_while(&text, is_digit).length == 0 && scan_while(&text, is_letter).length != 3)
        return false;
    return is_clock || (scan_while(&text, is_date_mark).length == 1 && is_digit(scan_peek(&text)));
}

enum cell cell_of(struct text text)
{
    text = loose_trim(text);
    if (loose_is_null(text))
        return CELL_EMPTY;
    if (text_equal_nocase(text, text_of("true")) || text_equal_nocase(text, text_of("false")))
        return CELL_TRUTH;

    struct value value;
    const struct type real = type_of(TYPE_DOUBLE);
    if (!is_letter(text.bytes[0]) &&
        (!loose_number(text, real, '.', &value) || !loose_number(text, real, ',', &value)))
        return text.length == 4 && value.real >= 1900 && value.real <= 2100 ? CELL_YEAR
                                                                            : CELL_NUMBER;
    return starts_like_a_date(text) ||
                   !loose_temporal(text, TYPE_TIMESTAMP, &(struct spelling){0}, &value.integer)
               ? CELL_DATE
               : CELL_WORDS;
}
