/* Tries a type on a sample's column, with the parser that will read the file. */
#ifndef INGEST_FILES_INFERENCE_TRIAL_H
#define INGEST_FILES_INFERENCE_TRIAL_H

#include "ingest/files/inference/sample.h"

struct trial {
    bool fits;      /* it reads every value, and at least one is not NULL */
    size_t count;   /* of those that are not NULL */
    int64_t latest; /* the greatest date or time, in microseconds */
};

/* Stops at the first value that it cannot read. */
struct trial trial_run(const struct sample_column *sample, struct type type,
                       struct text_options options);

static inline bool trial_fits(const struct sample_column *column, enum type_id id,
                              struct text_options options)
{
    return trial_run(column, type_of(id), options).fits;
}

#endif
