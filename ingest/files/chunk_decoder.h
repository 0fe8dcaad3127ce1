/* From a chunk of a file to batches. A decoder serves one table, on one thread at a time. */
#ifndef INGEST_FILES_CHUNK_DECODER_H
#define INGEST_FILES_CHUNK_DECODER_H

#include "ingest/files/feed.h"

/* Where a row or field lies in its chunk: between these two offsets. */
struct span {
    int32_t before, end;
};

static inline size_t span_start(struct span span)
{
    return (size_t)span.before + 1;
}

static inline struct text span_text(const char *bytes, struct span span)
{
    return (struct text){bytes + span.before + 1, (size_t)(span.end - span.before - 1)};
}

struct fault_handler {
    /* Told of each bad row, in order. If it returns false, the chunk ends just before that row. */
    bool (*bad_row)(void *context, struct span row, const char *cause);
    /* Told of a fault that setting rows aside cannot cure. */
    void (*bad_file)(void *context, const char *cause);
    void *context;
};

struct chunk_decoder {
    /* Borrows the chunk until next() returns NULL. */
    void (*start)(struct chunk_decoder *decoder, const struct chunk *chunk);

    /* Gives a batch as ingest/reader.h describes, and the span of each row; or NULL after the
     * last. The batch may be empty, and the columns that follow a keyed table's are not filled. */
    struct batch *(*next)(struct chunk_decoder *decoder, struct span rows[BATCH_ROWS]);

    void (*destroy)(struct chunk_decoder *decoder);
};

/* Both borrow the table, and fail if its options are wrong. */
struct chunk_decoder *csv_decoder_create(const struct table_schema *table,
                                         struct fault_handler handler, struct error *error);
struct chunk_decoder *json_lines_decoder_create(const struct table_schema *table,
                                                struct fault_handler handler, struct error *error);

#endif
