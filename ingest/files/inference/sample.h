/* The first rows of a file for which no table is declared yet, as columns of text. */
#ifndef INGEST_FILES_INFERENCE_SAMPLE_H
#define INGEST_FILES_INFERENCE_SAMPLE_H

#include "ingest/files/inference/outline.h"
#include "ingest/files/totals.h"

enum { SAMPLE_BYTES = 8 << 20, SAMPLE_COLUMNS_MAX = 1000 };

struct sample_column {
    struct text name;    /* empty if the file gives none */
    struct text *values; /* those that are not empty */
    size_t value_count;
    bool has_strings; /* in JSON, which tells "7" from 7 */
};

struct sample {
    struct sample_column *columns;
    size_t column_count;
    size_t row_count;
    struct text_options options; /* those given, and what else a table needs to read the file */

    struct text text; /* whole rows, in UTF-8 */
    bool is_whole;    /* the file has no more */
    bool is_json;

    /* Of delimited text. */
    struct outline outline;
    struct totals_habits habits;
    size_t sure_totals, unsure_totals; /* rows that were left out */
};

/* Options that are given are kept. If `header` is true, the first rows decide whether there is one.
 * The sample lives in the arena. A message names the file. */
bool sample_read(const char *path, struct text_options options, struct arena *arena,
                 struct sample *out, struct error *error);

/* Adds a row from further down the file, unless it has the wrong shape. */
void sample_add_row(struct sample *sample, struct text row, struct arena *arena);

bool sample_any_value(const struct sample_column *column, bool (*test)(struct text trimmed));

#endif
