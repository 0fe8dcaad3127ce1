/* One column of a batch of delimited rows, to its values. Plain spellings are converted here, in
 * bulk. The rest are left for ingest/values/field.h, which gives plain ones the same values. */
#ifndef INGEST_FILES_CSV_COLUMN_H
#define INGEST_FILES_CSV_COLUMN_H

#include "ingest/files/chunk_decoder.h"
#include "ingest/files/split.h"
#include "ingest/values/loose.h"

/* The column's field in each row, without quotes or padding. */
struct column_fields {
    enum split_kernel kernel;
    const char *bytes;       /* the chunk */
    int quote;               /* a field was quoted if this is the byte before it */
    bool has_doubled_quotes; /* or others that are escaped */
    bool has_backslashes;    /* as escapes */
    size_t count;
    struct span spans[BATCH_ROWS];
    uint64_t tails[BATCH_ROWS]; /* the eight bytes that end where the field does */
};

static inline bool column_field_is_quoted(const struct column_fields *fields, size_t row)
{
    const int32_t before = fields->spans[row].before;
    return before >= 0 && (unsigned char)fields->bytes[before] == fields->quote;
}

/* Spellings that must not share a column: beside 261,96, a 1.234 may well be a thousand. */
enum { MARKS_DECIMAL_COMMA = 1, MARKS_POINT_OR_THOUSANDS = 2, MARKS_IN_CONFLICT = 3 };

/* Which of them the fields have. Commas are only looked for in the `unusual` rows. */
unsigned csv_column_marks(const struct column_fields *fields, const uint16_t *unusual,
                          size_t unusual_count);

/* Whether no field can be wrong for the column, and nothing reads it. */
bool csv_column_is_ignored(const struct column *column);

/* Fills the vector, except for the rows that it lists in `unusual`. Returns how many those are. */
size_t csv_column_convert(const struct table_schema *table, size_t column,
                          const struct spelling *spelling, const struct column_fields *fields,
                          struct vector *out, uint16_t unusual[BATCH_ROWS]);

#endif
