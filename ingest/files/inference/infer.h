/* Suggests types and options for a sample. What it leaves ambiguous stays TEXT. */
#ifndef INGEST_FILES_INFERENCE_INFER_H
#define INGEST_FILES_INFERENCE_INFER_H

#include "ingest/files/inference/sample.h"

enum { ISO_DATE_LENGTH = 10 };

enum column_role {
    ROLE_NONE,
    ROLE_CATEGORY, /* its values repeat: something to group by */
    ROLE_LABEL,    /* the same, though they hardly repeat in the sample */
    ROLE_ID,       /* named like one, and every row has its own */
    ROLE_MEASURE,  /* something to add up */
    ROLE_TIME,
};

/* How a TIMESTAMPTZ column is written. */
struct offsets {
    int64_t micros; /* from UTC, of the last value */
    bool differ;
    bool has_iso_dates; /* every value starts with yyyy-mm-dd */
    bool casts;         /* and CAST reads it */
};

struct column_guess {
    struct type type;
    enum column_role role;
    const char *note; /* why it was left as TEXT, or NULL */

    /* Of dates and timestamps. */
    size_t value_count; /* without NULLs */
    bool is_past;
    struct offsets offsets;
};

struct inference {
    struct text_options options; /* the sample's, and those that its values prove */
    struct column_guess *guesses;
    size_t time_column; /* the likeliest time of an event, or NO_COLUMN */
    bool is_event_time; /* every row has one, and none is in the future */
};

/* The result lives in the arena. Fails on a wrong option. */
bool infer_table(const struct sample *sample, struct arena *arena, struct inference *out,
                 struct error *error);

#endif
