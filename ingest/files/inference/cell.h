/* What a field looks like, before anything is known of its column. */
#ifndef INGEST_FILES_INFERENCE_CELL_H
#define INGEST_FILES_INFERENCE_CELL_H

#include "core/text.h"

enum cell {
    CELL_EMPTY, /* or a spelling of NULL */
    CELL_WORDS,
    CELL_NUMBER,
    CELL_YEAR, /* a number that could be one */
    CELL_DATE, /* or a time, in any order of its parts */
    CELL_TRUTH,
};

enum cell cell_of(struct text text);

static inline bool cell_is_value(enum cell cell)
{
    return cell > CELL_WORDS;
}

#endif
