/* Finds the separators of delimited text, 64 bytes at a time where it can.
 *
 * The answers are always those of ingest/files/dialect.h. Text must start at the start of a row, be
 * under 2 GB, and be followed by SPLIT_PADDING readable bytes. */
#ifndef INGEST_FILES_SPLIT_H
#define INGEST_FILES_SPLIT_H

#include <stdint.h>

#include "ingest/files/dialect.h"

enum { SPLIT_PADDING = 64 };

/* Instruction sets. A processor that has one has all those before it. */
enum split_kernel { SPLIT_PORTABLE, SPLIT_AVX2, SPLIT_AVX512 };

enum split_kernel split_best_kernel(void);

/* Offsets into the text. A zeroed one is ready to fill, and may be filled again. Each array has
 * -1 before its first entry, so that item i always lies between entries i - 1 and i. */
struct separators {
    int32_t *field_ends; /* every delimiter and line break outside quotes */
    int32_t *row_ends;   /* only the line breaks */
    size_t field_count, row_count;
    size_t capacity;

    /* Delimiters are one byte, and a field with quotes is well formed and has nothing around them
     * but the '\r' of a line break. If false, every field needs dialect_fault(). */
    bool tidy;
    /* False promises that there are none. */
    bool has_quotes, has_doubled_quotes, has_returns, has_non_ascii;
};

void split_text(enum split_kernel kernel, const struct dialect *dialect, struct text text,
                struct separators *out);

void separators_free(struct separators *separators);

/* The length of the whole rows at the start of the text, up to and including a line break. */
size_t split_whole_rows(enum split_kernel kernel, const struct dialect *dialect, struct text text);

struct survey {
    size_t lines; /* line breaks, quoted or not */
    bool has_quotes;
    bool may_have_escapes; /* it has quotes, and a backslash that could be an escape */
};

/* This text may start anywhere. */
struct survey split_survey(enum split_kernel kernel, const struct dialect *dialect,
                           struct text text);

#endif
