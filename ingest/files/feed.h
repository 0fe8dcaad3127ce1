/* Cuts files into chunks of whole rows, for several readers at once.
 *
 * Readers copy blocks of a file side by side. Only the cut is made in turn: each reader puts the
 * unfinished row of the block before in front of its own, and passes its own unfinished row on.
 * So no reader ever guesses whether a line break is quoted, or which line it is on. */
#ifndef INGEST_FILES_FEED_H
#define INGEST_FILES_FEED_H

#include "ingest/files/file_layout.h"
#include "ingest/files/files.h"
#include "ingest/files/totals.h"

enum {
    FEED_BLOCK_BYTES = 128 << 10, /* a block and its offsets stay in a core's cache */
    ROW_BYTES_MAX = 16 << 20,
};

/* A file, or a file inside an archive. Lasts as long as the feed. */
struct part {
    size_t source; /* its index in the list */
    const struct table_schema *table;
    const char *name;
    struct file_layout layout;
    struct totals_habits totals;
    _Atomic uint8_t *marks_seen; /* per column, for csv.c; all that changes in a part */
};

struct chunk {
    const struct part *part;
    struct text text;  /* ends with a line break; SPLIT_PADDING bytes on each side are readable */
    uint64_t line;     /* of its first byte, from 1 */
    uint64_t sequence; /* grows from each chunk to the next */
    struct dialect dialect;  /* the part's, but for what the rows so far show of escapes */
    const char *last_totals; /* a row that is totals because it ends the file; or NULL */
};

struct feed;

/* Borrows the schema and the list. */
struct feed *feed_create(const struct schema *schema, struct file_list files, size_t reader_count);

/* Accepts NULL. */
void feed_destroy(struct feed *feed);

/* Gives READ_BATCH with a chunk, which lasts until that reader calls again. After a failure, gives
 * READ_IDLE while other readers hold earlier chunks, and then the earliest failure. */
enum read_result feed_next(struct feed *feed, size_t reader, struct chunk *out,
                           struct error *error);

/* See file_input_end_before(). */
void feed_end_before(struct feed *feed, size_t source);

/* Records a failure at an offset of a chunk that the caller still holds. */
void feed_fail(struct feed *feed, const struct chunk *chunk, size_t offset,
               const struct error *error);

/* The stored bytes read so far for a table. Any thread may ask. */
uint64_t feed_bytes(const struct feed *feed, size_t table);

#endif
