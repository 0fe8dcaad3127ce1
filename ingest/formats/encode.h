/* From a table's batches to the records that ingest/formats/record.h reads back unchanged. */
#ifndef INGEST_FORMATS_ENCODE_H
#define INGEST_FORMATS_ENCODE_H

#include "core/batch.h"
#include "core/schema.h"

/* A batch record is closed before it would pass this size. */
enum { BATCH_RECORD_BYTES_MAX = 900 * 1000 };

struct record_encoder;

/* Borrows the table, whose `format` and `batch_rows` it follows. */
struct record_encoder *record_encoder_create(const struct table_schema *table);

/* Accepts NULL. */
void record_encoder_destroy(struct record_encoder *encoder);

/* The seal that must travel with its records: see struct record. */
struct text record_encoder_seal(const struct record_encoder *encoder);

/* Names the batch that the calls below take their rows from. Its stored columns must be filled. */
void record_encoder_use(struct record_encoder *encoder, const struct batch *batch);

/* Adds rows, from `first` up to `end`, to the open record until it is full. Returns the first
 * row that it did not add. */
size_t record_encoder_add(struct record_encoder *encoder, size_t first, size_t end);

bool record_encoder_is_full(const struct record_encoder *encoder);

/* Closes the open record. It is empty if it has no rows, and lasts until rows are next added. */
struct text record_encoder_take(struct record_encoder *encoder);

/* The row's record key, until the next call. Its bytes are NULL if it has none. */
struct text record_encoder_key(struct record_encoder *encoder, size_t row);

#endif
