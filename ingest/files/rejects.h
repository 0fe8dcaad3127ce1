/* The file where bad rows are set aside, one JSON object a line:
 *
 *     {"table":"t","file":"t.csv","line":7,"cause":"...","row":"1,x"}
 *
 * A row that is not UTF-8 has "row_hex" in place of "row". */
#ifndef INGEST_FILES_REJECTS_H
#define INGEST_FILES_REJECTS_H

#include <stdint.h>

#include "core/error.h"
#include "core/text.h"

struct rejected_row {
    const char *table, *file;
    uint64_t line;
    const char *cause;
    struct text bytes;
};

struct rejects;

/* Borrows the path, and creates or empties the file. Only its owner may read a new one. Rows are
 * kept unmasked, so with `holds_secrets` that goes for an existing one too. Release the result
 * with rejects_close(). */
struct rejects *rejects_open(const char *path, bool holds_secrets, struct error *error);

/* Accepts NULL. */
void rejects_close(struct rejects *rejects);

/* Any thread may call this. The row has reached the file when it returns true. */
bool rejects_write(struct rejects *rejects, const struct rejected_row *row, struct error *error);

#endif
