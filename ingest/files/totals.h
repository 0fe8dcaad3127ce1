/* The rows of totals and subtotals that a spreadsheet puts among its data.
 *
 * Such a row has a label and then only numbers and empty fields. Some labels could also be data:
 * Total is a brand of petrol, and Colgate Total a toothpaste. The first rows of each file settle
 * that, so that the verdict on a row never depends on where the file is cut into chunks. */
#ifndef INGEST_FILES_TOTALS_H
#define INGEST_FILES_TOTALS_H

#include "core/cpu.h"
#include "core/schema.h"
#include "ingest/files/dialect.h"

enum totals_label {
    LABEL_NONE,
    LABEL_CERTAIN,   /* "Subtotal", "Grand total 2024" */
    LABEL_BARE,      /* "Total" */
    LABEL_QUALIFIED, /* "East Total", or a label beside other text */
    LABEL_COUNT,
};

enum totals_verdict { VERDICT_UNSEEN, VERDICT_TOTALS, VERDICT_DATA };

/* What the first rows of a file show. */
struct totals_habits {
    enum totals_verdict verdicts[LABEL_COUNT];
    uint64_t usual_fields; /* a bit for each that ordinary rows fill */
};

/* How much of a file is surveyed. One that is known to have totals gets a longer look, since its
 * first group may be long. */
static inline size_t totals_survey_bytes(enum totals option)
{
    return option == TOTALS_SKIP ? 1 << 20 : 32 << 10;
}

/* `rows` starts after the header, and is all the rest of the file if `is_whole`. */
struct totals_habits totals_survey(const struct dialect *dialect, enum totals option,
                                   struct text rows, bool is_whole);

enum totals_label totals_label_of(struct row_fields row);

/* Whether it is a row of totals in a file with these habits. */
bool totals_in_row(const struct totals_habits *habits, struct row_fields row);

/* Where the last filled line of `rows` starts if its label is bare, or else NULL. At the end of a
 * file, such a row is totals whatever the habits. */
const char *totals_at_end(const struct dialect *dialect, struct text rows);

/* The words that labels are made of, and then NULL. */
const char *totals_word(size_t index);

/* Tells from three bytes at either end of a field that it is no label. */
struct totals_filter {
    bool passes[1 << 12];
};

/* Lasts for ever. */
const struct totals_filter *totals_filter(void);

/* Four bytes must be readable. */
static ALWAYS_INLINE size_t totals_filter_slot(const char *bytes)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return ((word | 0x202020) << 8) * UINT32_C(0x9e3779b1) >> 20;
}

static ALWAYS_INLINE bool totals_filter_passes(const struct totals_filter *filter,
                                               const char *bytes)
{
    return filter->passes[totals_filter_slot(bytes)];
}

#endif
