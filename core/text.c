#include "core/text.h"

#include "core/scan.h"

/* Longer names are compared by their beginnings. */
enum { DISTANCE_LENGTH_MAX = 128 };

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

bool text_equal_nocase(struct text a, struct text b)
{
    if (a.length != b.length)
        return false;
    for (size_t i = 0; i < a.length; i++) {
        if (lower(a.bytes[i]) != lower(b.bytes[i]))
            return false;
    }
    return true;
}

struct text text_trim(struct text text)
{
    while (text.length > 0 && is_space(text.bytes[0])) {
        text.bytes++;
        text.length--;
    }
    while (text.length > 0 && is_space(text.bytes[text.length - 1]))
        text.length--;
    return text;
}

size_t text_distance(struct text a, struct text b)
{
    a.length = least(a.length, DISTANCE_LENGTH_MAX);
    b.length = least(b.length, DISTANCE_LENGTH_MAX);

    /* Levenshtein's table, one row at a time. */
    size_t row[DISTANCE_LENGTH_MAX + 1];
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 0; i < a.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.length; j++) {
            size_t replace = diagonal + (lower(a.bytes[i]) != lower(b.bytes[j]));
            diagonal = row[j + 1];
            row[j + 1] = least(replace, least(row[j], diagonal) + 1);
        }
    }
    return row[b.length];
}
