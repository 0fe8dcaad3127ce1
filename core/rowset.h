/* Weighted rows that own their memory, to hand from the engine to whatever shows them.
 * A zeroed rowset is empty and ready. */
#ifndef CORE_ROWSET_H
#define CORE_ROWSET_H

#include "core/arena.h"
#include "core/batch.h"

struct rowset {
    struct batch *batches; /* each has weights, and no room for more rows */
    size_t batch_count;
    size_t row_count; /* over all batches, not counting weights */
    struct arena arena;
};

/* Copies the rows and their text. */
void rowset_append(struct rowset *rows, const struct batch *batch);

/* Leaves the rowset empty and ready. */
void rowset_free(struct rowset *rows);

#endif
