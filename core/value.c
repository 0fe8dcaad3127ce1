#include "core/value.h"

static int compare(int128 a, int128 b)
{
    return (a > b) - (a < b);
}

int value_compare(enum storage storage, struct value a, struct value b)
{
    if (a.is_null || b.is_null)
        return a.is_null - b.is_null;
    switch (storage) {
    case STORAGE_INTEGER:
        return compare(a.integer, b.integer);
    case STORAGE_REAL:
        return compare(real_to_ordered(a.real), real_to_ordered(b.real));
    case STORAGE_WIDE:
        return compare(a.wide, b.wide);
    default:
        return text_compare(a.text, b.text);
    }
}
