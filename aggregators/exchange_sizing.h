/* How large the table is in which a worker adds up rows before an exchange, and when rows skip it.
 *
 * A table beyond the cache makes every row slower, and only pays if it merges more of them. So it
 * must be earned by the number of rows, and is given up if it turns out to merge no more. Rows
 * bypass a table that merges next to nothing, and it is tried again now and then. */
#ifndef AGGREGATORS_EXCHANGE_SIZING_H
#define AGGREGATORS_EXCHANGE_SIZING_H

#include "state/tables/table.h"

enum { SIZING_BYTES_MAX = 24 << 20 }; /* of a table, and of the text of its keys */

/* Starts zeroed but for `may_bypass`. */
struct sizing {
    bool may_bypass;
    int64_t credit; /* in bytes */
    int64_t rows_to_bypass;
    uint64_t rows_seen, rows_in_table;
    double small_yield; /* entries per row, when the table was last small and crowded */
};

enum sizing_advice {
    SIZING_KEEP,
    SIZING_GROW,  /* to the next size */
    SIZING_FLUSH, /* empty it into the outboxes */
    SIZING_DROP,  /* the same, and free it, to start small again */
};

/* What must be done to the table before `count` more keys come. Rows may bypass it afterwards. */
enum sizing_advice sizing_advise(struct sizing *sizing, const struct table *table,
                                 const struct layout *layout, size_t count);

static inline bool sizing_bypasses(const struct sizing *sizing)
{
    return sizing->rows_to_bypass > 0;
}

/* What became of the rows. */
void sizing_note_merged(struct sizing *sizing, size_t rows);
void sizing_note_bypassed(struct sizing *sizing, size_t rows);
void sizing_note_flushed(struct sizing *sizing);

#endif
