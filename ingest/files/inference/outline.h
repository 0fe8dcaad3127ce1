/* Finds the delimiter, the titles, the header and the first row of a file for which no table is
 * declared yet. With a table, ingest/files/file_layout.h has the names to go by. */
#ifndef INGEST_FILES_INFERENCE_OUTLINE_H
#define INGEST_FILES_INFERENCE_OUTLINE_H

#include "ingest/files/dialect.h"

struct outline {
    struct dialect dialect;
    size_t title_lines;       /* all that stand above the header, or without one above the rows */
    struct row_fields header; /* with no fields if there is none */
    size_t width;
    size_t body; /* the offset of the first row */
};

/* Keeps to the options that are given; `header` only allows one. Fails where the first lines could
 * be titles or rows. The outline lives in the text and the arena. */
bool outline_find(const struct text_options *options, struct text text, struct arena *arena,
                  struct outline *out, struct error *error);

#endif
