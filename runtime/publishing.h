/* The runtime's side of a publisher: fills its snapshots from the engine, and starts it again after
 * an edit, or in a cluster after it was fenced. */
#ifndef RUNTIME_PUBLISHING_H
#define RUNTIME_PUBLISHING_H

#include "publish/publisher.h"
#include "runtime/report.h"

struct publishing {
    const struct schema *schema;
    struct publisher_options options;
    double rest_seconds;         /* between snapshots, for a loop whose cycles are shorter */
    struct publisher *publisher; /* NULL until Redis has let it in */

    /* What must outlast the publisher, and its count of forgotten users at each stage. */
    struct buffer saved;
    size_t saved_count, durable_count;

    struct key_guard **guards; /* per view, in a cluster */
    bool *is_withdrawn;        /* per view, as last logged */
    double due;
    bool has_warned;
    double reported_at, rows_per_second;
    int64_t reported_rows;
};

/* Borrows the schema and the options' strings, and copies `options.saved`. Does not connect. */
struct publishing *publishing_create(const struct schema *schema, struct publisher_options options);

/* Accepts NULL. */
void publishing_destroy(struct publishing *publishing);

/* Starts the publisher, unless it runs. */
bool publishing_connect(struct publishing *publishing, struct error *error);

/* Lets the last write end. The next snapshot is a full one of the new schema. */
void publishing_change_schema(struct publishing *publishing, const struct schema *schema);

/* Brings `saved` up to date, and returns whether it changed. */
bool publishing_save(struct publishing *publishing);

/* For a cluster: says that a checkpoint with `saved` is committed. */
void publishing_note_durable(struct publishing *publishing);

/* Whether Redis has asked for an erasure that no such checkpoint holds. */
bool publishing_awaits_checkpoint(struct publishing *publishing);

typedef void snapshot_filler(void *context, struct snapshot *snapshot);

/* Publishes a snapshot if one is due and Redis is ready for it. Fails only if another process has
 * taken the keys for good. */
bool publishing_offer(struct publishing *publishing, snapshot_filler *fill, void *context,
                      struct error *error);

/* Publishes until Redis holds the views as they stand. */
bool publishing_finish(struct publishing *publishing, snapshot_filler *fill, void *context,
                       struct error *error);

/* For a filler: fills the snapshot from the report and its engine. */
void publishing_fill(struct publishing *publishing, struct report *report,
                     struct snapshot *snapshot);

#endif
