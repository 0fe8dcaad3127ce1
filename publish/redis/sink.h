/* Writes snapshots to Redis, blocking as it does. publish/publisher.h runs one on its own thread.
 */
#ifndef PUBLISH_REDIS_SINK_H
#define PUBLISH_REDIS_SINK_H

#include "publish/publisher.h"

struct sink;

/* Borrows the schema. Not yet connected. Fails if what was saved cannot be read. */
struct sink *sink_create(const struct schema *schema, const struct publisher_options *options,
                         struct error *error);
void sink_destroy(struct sink *sink);

/* Connects afresh and claims the keys. The next snapshot must be full. */
bool sink_connect(struct sink *sink, struct error *error);

enum sink_result {
    SINK_WRITTEN,
    SINK_WANTS_FULL, /* nothing is wrong with Redis, but changes are not enough this time */
    SINK_FAILED,     /* connect again, unless it is ERROR_FENCED: another process has the keys */
};

enum sink_result sink_write(struct sink *sink, const struct snapshot *snapshot,
                            struct error *error);

size_t sink_forgotten_count(const struct sink *sink);

/* After the first connection, any thread may call these three. See publish/publisher.h. */
bool sink_is_behind(const struct sink *sink, const struct position *positions, size_t count);
size_t sink_save(struct sink *sink, struct buffer *out);
void sink_note_durable(struct sink *sink, size_t forgotten_count);

#endif
