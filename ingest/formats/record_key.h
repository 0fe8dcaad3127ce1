/* The key of a record, as tally spells it: the value as text, or a JSON array of several. */
#ifndef INGEST_FORMATS_RECORD_KEY_H
#define INGEST_FORMATS_RECORD_KEY_H

#include "core/buffer.h"
#include "core/schema.h"

/* Appends a row's key. Returns false if it has none, because its only column is NULL. */
bool record_key_write(struct buffer *out, const struct table_schema *table,
                      const struct vector *columns, size_t row);

#endif
