#include "core/text.h"

#include <sys/param.h>

#include "core/scan.h"

/* Longer names are compared by their beginnings. */
enum { DISTANCE_LENGTH_MAX = 128 };

enum { SHORT_TEXT_MAX = 256 };

static int lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

int text_compare_items(const void *a, const void *b)
{
    return text_compare(*(const struct text *)a, *(const struct text *)b);
}

size_t text_find(struct text text, struct text needle)
{
    if (needle.length == 0)
        return 0;
    if (needle.length > text.length)
        return NOT_FOUND;
    if (text.length > SHORT_TEXT_MAX) {
        const char *found = memmem(text.bytes, text.length, needle.bytes, needle.length);
        return found ? (size_t)(found - text.bytes) : NOT_FOUND;
    }

    /* In a short text, memmem() spends longer on its tables than on the search. Look for the last
     * byte, because the characters of one script share their first. */
    size_t last = needle.length - 1;
    const char *end = text.bytes + text.length;
    for (const char *at = text.bytes + last;
         (at = memchr(at, needle.bytes[last], (size_t)(end - at))); at++) {
        if (last == 0 || memcmp(at - last, needle.bytes, last) == 0)
            return (size_t)(at - last - text.bytes);
    }
    return NOT_FOUND;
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
    a.length = MIN(a.length, DISTANCE_LENGTH_MAX);
    b.length = MIN(b.length, DISTANCE_LENGTH_MAX);

    /* Levenshtein's table, one row at a time. */
    size_t row[DISTANCE_LENGTH_MAX + 1];
    for (size_t j = 0; j <= b.length; j++)
        row[j] = j;
    for (size_t i = 0; i < a.length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.length; j++) {
            size_t replace = diagonal + (lower(a.bytes[i]) != lower(b.bytes[j]));
            diagonal = row[j + 1];
            size_t insert_or_delete = MIN(row[j], diagonal) + 1;
            row[j + 1] = MIN(replace, insert_or_delete);
        }
    }
    return row[b.length];
}
