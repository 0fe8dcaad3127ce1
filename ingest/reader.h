/* What files and Kafka have in common. An input is shared by several readers, one per worker, and
 * each row comes out of exactly one of them, in no promised order. */
#ifndef INGEST_READER_H
#define INGEST_READER_H

#include "core/batch.h"
#include "core/error.h"

enum read_result {
    READ_BATCH,  /* here are rows */
    READ_IDLE,   /* nothing came for a moment: ask again */
    READ_END,    /* this reader will give no more */
    READ_FAILED, /* see the error */
};

/* A reader belongs to one thread at a time. */
struct reader {
    /* Gives a batch shaped as in core/schema.h, and its table's index. Stored columns marked
     * `needed` are filled and masked; the others were checked, but hold nothing. Every column
     * has its arrays. The caller may change the batch, which lasts until the next call. */
    enum read_result (*next)(struct reader *reader, size_t *table, struct batch **batch,
                             struct error *error);

    /* Treats a row of the last batch as one that could not be read. Returns true if it was set
     * aside, and the caller drops it; otherwise fails with the row's place and the cause. */
    bool (*reject)(struct reader *reader, size_t row, const char *cause, struct error *error);

    /* Whether it has taken records that it has not yet given out in full. Offsets only describe
     * what was given when no reader has. */
    bool (*has_pending)(const struct reader *reader);

    /* May be NULL. Learns the newest event time of the last batch, for a table with `dedupe`. */
    void (*note_time)(struct reader *reader, int64_t newest);

    /* NULL for files. The instant at which a row of the last batch was sent, by its record's
     * timestamp, or NO_TIME if that does not tell. None is before `earliest_sent_time`. */
    int64_t (*sent_time)(struct reader *reader, size_t row);
    int64_t earliest_sent_time;

    bool is_rereading; /* it gives only rows that have been counted before */
};

#endif
