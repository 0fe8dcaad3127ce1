/* A pipeline's views at one point of its input, on their way from the engine to Redis. */
#ifndef PUBLISH_SNAPSHOT_H
#define PUBLISH_SNAPSHOT_H

#include <stdint.h>

#include "core/buffer.h"
#include "core/error.h"
#include "core/rowset.h"
#include "core/schema.h"

struct position {
    const char *topic;
    int32_t partition;
    int64_t offset; /* of the next record to read */
};

struct view_snapshot {
    struct rowset rows; /* changes since the last snapshot, or every row in a full one */
    int64_t failed_rows;
    struct error failure; /* an example, if any row failed */
};

/* It comes empty, with `full` set and the first two arrays in place. */
struct snapshot {
    /* Asks for every row of each view. Drop the changes that were waiting: the next snapshot's
     * count from this one. */
    bool full;

    struct view_snapshot *views; /* one per view; leave alone those that are not published */
    int64_t *stream_times;       /* one per table: a TIMESTAMP, or NO_TIME before any event */

    struct position *positions; /* in the arena, topic names too, each topic's together; or none */
    size_t position_count;
    int64_t lag;          /* records not yet consumed; negative when unknown */
    struct buffer status; /* a JSON object of anything else worth showing; or empty */
    struct arena arena;
};

#endif
