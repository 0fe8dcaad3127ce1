/* From MessagePack and JSON records to a table's batches.
 *
 * A record is one map of column names to values, or a batch: an array whose first element names
 * the columns, and whose other elements are rows. A decoder collects the rows of many records:
 *
 *     while (record_decoder_has_room(decoder) && there is a record)
 *         if (!record_decode(decoder, &record, error))
 *             set the record aside;
 *     while ((batch = record_decoder_take(decoder)))
 *         use the batch;
 *
 * A decoder belongs to one thread at a time. */
#ifndef INGEST_FORMATS_RECORD_H
#define INGEST_FORMATS_RECORD_H

#include "core/batch.h"
#include "core/error.h"
#include "core/schema.h"

enum {
    RECORD_BYTES_MAX = 16 << 20,
    RECORD_ROWS_MAX = 1 << 17, /* in one batch record */
    RECORD_FIELDS_MAX = 4096,  /* in one row */
    RECORD_DEPTH_MAX = 64,     /* of nested values */
};

/* Its bytes are only borrowed while it is decoded. */
struct record {
    struct text value;
    struct text key; /* or NULL bytes; only a keyed table reads it */
    bool is_tombstone;

    /* NULL bytes, unless tally has read these values once before. They are then spelt as SQL
     * spells them, whatever the table's options say, and the columns that the seal names, with
     * commas between, may hold digests. Any other value in them is masked as usual. */
    struct text seal;

    /* A keyed table's KEYED_TIMESTAMP, KEYED_PARTITION and KEYED_OFFSET. */
    int64_t timestamp, partition, offset;

    size_t tag; /* the caller's own, to know the record by */
};

/* Whether a seal can change how the table's records are read. */
bool record_seal_matters(const struct table_schema *table);

struct record_decoder;

/* Borrows the table. Fails as field_parser_create() does. */
struct record_decoder *record_decoder_create(const struct table_schema *table,
                                             enum record_format format, struct error *error);

/* Accepts NULL. */
void record_decoder_destroy(struct record_decoder *decoder);

/* Whether to decode another record. False once about a batch is gathered, and from the first
 * record_decoder_take() until all rows are taken. */
bool record_decoder_has_room(const struct record_decoder *decoder);

/* Gathers all of the record's rows, or none: then the message gives the column and cause, but
 * not the record's place. A tombstone has a row for each reading of its key. Ends the life of the
 * batch last taken. */
bool record_decode(struct record_decoder *decoder, const struct record *record,
                   struct error *error);

bool record_decoder_has_rows(const struct record_decoder *decoder);

/* The next batch of gathered rows, as ingest/reader.h describes batches, or NULL. */
struct batch *record_decoder_take(struct record_decoder *decoder);

/* Where a row of the batch last taken came from. */
struct record_place {
    int64_t partition, offset; /* these and the tag are as its record gave them */
    size_t tag;
    size_t row;       /* within that record, from 0 */
    size_t row_count; /* of that record */
};
struct record_place record_decoder_place(const struct record_decoder *decoder, size_t row);

/* Cuts a batch record that has decoded into batches of one row each, which live in the arena.
 * Any other record comes back whole, as the only piece. */
struct text *record_split(enum record_format format, struct text value, struct arena *arena,
                          size_t *count);

#endif
