/* Suggests types and options for a sample, by trying them with the parser that will read the
 * file. What the sample leaves ambiguous stays TEXT. */
#ifndef INGEST_FILES_INFER_H
#define INGEST_FILES_INFER_H

#include "ingest/files/sample.h"

enum column_role {
    ROLE_NONE,
    ROLE_CATEGORY, /* its values repeat: something to group by */
    ROLE_LABEL,    /* the same, though they hardly repeat in the sample */
    ROLE_MEASURE,  /* something to add up */
    ROLE_TIME,
};

struct column_guess {
    struct type type;
    enum column_role role;
    const char *doubt; /* why it was left as TEXT, or NULL */
};

/* Adds `decimal` and `date_format` to the sample's options where its values prove them. Returns a
 * guess per column, in the arena. Fails on a wrong option. */
struct column_guess *infer_columns(struct sample *sample, struct arena *arena, struct error *error);

#endif
