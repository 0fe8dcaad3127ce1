/* A header that takes more than one row:
 *
 *     Region,Sales,,Cost,
 *     ,Q1,Q2,Q1,Q2
 *
 * names Region, Sales Q1, Sales Q2, Cost Q1 and Cost Q2. */
#ifndef INGEST_FILES_HEADER_ROWS_H
#define INGEST_FILES_HEADER_ROWS_H

#include "ingest/files/dialect.h"

enum { HEADER_ROWS_MAX = 3 };

/* The rows as one, whose names live in the arena. */
struct row_fields header_rows_join(const struct row_fields *rows, size_t count,
                                   struct arena *arena);

/* Whether the row only underlines a header, as `---,---` does. */
bool header_rows_is_rule(struct row_fields row);

#endif
