/* The first rows of a file for which no table is declared yet, as columns of text. */
#ifndef INGEST_FILES_SAMPLE_H
#define INGEST_FILES_SAMPLE_H

#include "core/arena.h"
#include "core/error.h"
#include "core/schema.h"

enum { SAMPLE_BYTES = 8 << 20, SAMPLE_COLUMNS_MAX = 1000 };

struct sample_column {
    struct text name;    /* empty if the file gives none */
    struct text *values; /* those that are not empty */
    size_t value_count;
};

struct sample {
    struct sample_column *columns;
    size_t column_count;
    size_t row_count;
    bool is_json;
    struct text_options options; /* those given, and what else a table needs to read the file */
};

/* Options that are given are kept. If `header` is true, the first row decides whether it is one.
 * The sample lives in the arena. A message names the file. */
bool sample_read(const char *path, struct text_options options, struct arena *arena,
                 struct sample *out, struct error *error);

#endif
