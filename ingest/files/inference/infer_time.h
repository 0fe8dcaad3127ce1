/* The part of ingest/files/inference/infer.h that knows about dates and times. */
#ifndef INGEST_FILES_INFERENCE_INFER_TIME_H
#define INGEST_FILES_INFERENCE_INFER_TIME_H

#include "ingest/files/inference/infer.h"

/* The format that some column's values prove and none contradicts, or NULL. A static string. */
const char *infer_date_format(const struct sample *sample);

/* Sets the guess's type and what it says of times, or else at most its note. Returns which. */
bool infer_time(const struct sample_column *column, struct text_options options,
                struct column_guess *guess);

#endif
