/* Lets a pipeline be edited, and tally be upgraded, while unchanged views keep their state.
 *
 * State only makes sense to the operators that made it, so the physical plan is stored beside it
 * and always runs as stored. Fingerprints tell which views an edit has changed. Those are planned
 * afresh, together, as a new generation of nodes that shares nothing with the older ones. */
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
    uint64_t fingerprint;
    int64_t decay_since; /* see sql/optimiser/instants.h */
};

struct lineage {
    struct view_history *views; /* per view of the pipeline; only published ones count */
    const char **removed;       /* the names of views that are no more */
    size_t removed_count;

    struct pipeline *pipeline;
    uint64_t generation_count; /* that there have ever been */
    struct text encoded_plan;
};

/* Zeroed, it is that of a new pipeline. */
struct saved_lineage {
    struct text bytes; /* what lineage_save() wrote */
    uint64_t format;   /* of its checkpoint */

    /* Format 1 is migrated as of the stream time in here, or if it is empty of the wall clock. */
    struct text first_shard;
};

/* Takes the place of pipeline_optimise(). The nodes of views that are not kept are marked `is_new`.
 * The lineage lives in the pipeline's arena. The message has no place. */
struct lineage *lineage_plan(struct pipeline *pipeline, struct saved_lineage saved,
                             struct error *error);

/* Whether the view is published, and not kept. */
bool lineage_rebuilds_view(const struct lineage *lineage, size_t view);

/* Says that all such views lack some records. */
void lineage_mark_partial(struct lineage *lineage);

/* Whether such a view reads the table, until the plan is settled. */
bool lineage_rebuilds_table(const struct lineage *lineage, size_t table);

void lineage_save(const struct lineage *lineage, struct buffer *out);

/* The SQL in what lineage_save() wrote; empty if that is malformed. */
struct text lineage_stored_sql(struct text saved);

/* Every state key of this generation and later ones is at least this. */
uint64_t generation_first_key(uint64_t generation);

/* For a lineage that was saved before its views were built: makes those of this generation and
 * later ones new again, and their nodes. */
void lineage_mark_new(struct lineage *lineage, uint64_t generation);

#endif
