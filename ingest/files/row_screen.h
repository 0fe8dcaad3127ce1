/* Tells from the ends of a row's first field that the row holds data: it is not blank, a repeat of
 * the header, or totals. Nearly every row is cleared by one look-up of its first two bytes. */
#ifndef INGEST_FILES_ROW_SCREEN_H
#define INGEST_FILES_ROW_SCREEN_H

#include "ingest/files/file_layout.h"
#include "ingest/files/totals.h"

enum { MAY_BE_FILLER = 1, MAY_BE_LABEL = 2 };

struct row_screen {
    uint8_t starts[1 << 16];
    bool ends_filler[1 << 8];
    int quote;
    const struct totals_filter *labels;
};

void row_screen_prepare(struct row_screen *screen, const struct file_layout *layout);

/* The field is [start, end), with its quotes. Four bytes on each side are readable. */
static ALWAYS_INLINE bool row_screen_clears(const struct row_screen *screen, const char *start,
                                            const char *end)
{
    uint16_t pair;
    memcpy(&pair, start, sizeof pair);
    const unsigned suspicions = screen->starts[pair];
    if (__builtin_expect(!suspicions, 1))
        return true;
    if (*start == screen->quote) {
        start++;
        end--;
    }
    if (suspicions & MAY_BE_FILLER && (end <= start || screen->ends_filler[(uint8_t)end[-1]]))
        return false;
    return !(suspicions & MAY_BE_LABEL && (totals_filter_passes(screen->labels, start) ||
                                           totals_filter_passes(screen->labels, end - 3)));
}

#endif
