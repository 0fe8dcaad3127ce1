/* The hash tally:{P}: all that a reader with only Redis needs to know of a pipeline. */
#ifndef PUBLISH_REDIS_STATUS_H
#define PUBLISH_REDIS_STATUS_H

#include "publish/redis/commands.h"
#include "publish/redis/keys.h"
#include "publish/snapshot.h"

/* Fields about one view are these followed by its name. */
#define STATUS_VIEW "view:"
#define STATUS_ROWS "rows:"
#define STATUS_CHANGED "changed:"
#define STATUS_FAILED "failed:"
#define STATUS_FAILURE "failure:"

struct view_status {
    int64_t rows;
    int64_t changed; /* the number of the last snapshot that changed it */
    int64_t failed_rows;
};

struct status {
    const struct schema *schema;
    const struct pipeline_keys *keys;
    const char *identity;
    int64_t snapshot;          /* its number */
    struct view_status *views; /* one per view */
};

/* Writes what is new in this snapshot; for a full one, replaces the hash. The caller has set
 * `snapshot`, and `changed` of the views that it changes. */
void status_write(struct status *status, const struct snapshot *snapshot, struct commands *out);

/* Whether the `offsets` field is further on than the positions in some partition. */
bool status_is_ahead(struct text offsets, const struct position *positions, size_t count);

#endif
