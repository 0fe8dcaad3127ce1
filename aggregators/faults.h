/* The bad rows of one batch, and why each is bad. */
#ifndef AGGREGATORS_FAULTS_H
#define AGGREGATORS_FAULTS_H

#include "core/batch.h"

/* Zeroed, it has none. Release it with arena_free(). */
struct faults {
    const char *causes[BATCH_ROWS]; /* NULL for a good row */
    size_t count;
    struct arena arena;
};

/* Copies the cause. The row has none yet. */
static inline void faults_add(struct faults *faults, size_t row, struct text cause)
{
    faults->causes[row] = arena_string(&faults->arena, cause);
    faults->count++;
}

static inline void faults_clear(struct faults *faults)
{
    memset(faults->causes, 0, sizeof faults->causes);
    faults->count = 0;
    arena_reset(&faults->arena);
}

#endif
