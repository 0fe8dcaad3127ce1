/* The row of totals that a spreadsheet puts under its data. */
#ifndef INGEST_FILES_TOTALS_H
#define INGEST_FILES_TOTALS_H

#include "ingest/files/dialect.h"

/* Whether its first filled field says "Total" or the like, and the others are numbers or empty. */
bool totals_in_row(const struct dialect *dialect, struct text row);

/* Where the last filled line of `rows` starts if it is such a row, and else the length of `rows`.
 */
size_t totals_at_end(const struct dialect *dialect, struct text rows);

#endif
