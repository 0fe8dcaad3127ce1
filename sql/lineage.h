/* Lets a pipeline be edited while its unchanged views keep their state.
 *
 * Views share state, so planning an edited file afresh would change even the views that were left
 * alone. Instead, the views that were added together form a generation, which is always planned
 * from the text that it first ran with. An edit drops views from old generations, and adds a new
 * generation for the rest. */
#ifndef SQL_LINEAGE_H
#define SQL_LINEAGE_H

#include "sql/pipeline.h"

enum view_fate {
    VIEW_NEW,
    VIEW_CHANGED, /* its query, or how a table that it reads is defined */
    VIEW_KEPT,
};

struct view_history {
    enum view_fate fate;
    bool is_partial; /* built when some of its records were already gone */
};

struct lineage {
    struct view_history *views; /* per view of the pipeline; only published ones count */
    const char **removed;       /* the names of views that are no more */
    size_t removed_count;

    struct pipeline *pipeline;
    struct generation *generations;
    size_t generation_count;
    uint64_t next_serial;
};

/* Takes the place of pipeline_optimise(). `saved` is what lineage_save() wrote, or empty. The scans
 * of views that are not kept are marked `is_new`. The lineage lives in the pipeline's arena.
 * Returns NULL if `saved` is malformed. */
struct lineage *lineage_plan(struct pipeline *pipeline, struct text saved);

/* Whether a view that is not kept reads the table. */
bool lineage_rebuilds_table(const struct lineage *lineage, size_t table);

void lineage_save(const struct lineage *lineage, struct buffer *out);

#endif
