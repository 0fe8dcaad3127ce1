/* Keeps Redis in step with a pipeline's views, from a thread of its own.
 *
 * Between ticks the caller asks for a snapshot to fill, and gets one only when the last is written.
 * Meanwhile changes consolidate in the engine, so a slow Redis makes snapshots rarer and nothing
 * queues. Outages are logged once and retried, and end in a full snapshot.
 *
 *     struct snapshot *snapshot = publisher_begin(publisher);
 *     if (snapshot) {
 *         ...fill it...
 *         publisher_commit(publisher);
 *     }
 *
 * One thread at a time calls these functions. */
#ifndef PUBLISH_PUBLISHER_H
#define PUBLISH_PUBLISHER_H

#include "core/buffer.h"
#include "core/error.h"
#include "publish/snapshot.h"
#include "state/checkpoint/directory.h"

struct publisher_options {
    const char *url;

    /* Stays the same across restarts, and no two live processes have the same: an id kept in a
     * locked state directory. It takes over from its own earlier run at once. With NULL, as with
     * any other identity, the pipeline's keys must not have a live owner. */
    const char *identity;

    /* For a cluster, whose instances share an identity: a later term takes over from an earlier
     * one at once, and never the reverse. Otherwise 0. */
    int64_t term;

    struct text saved; /* what publisher_save() gave before a restart; or empty */

    /* Where the forgotten users are written down at once, or NULL. Borrowed. */
    const struct state_directory *directory;
};

struct publisher;

/* Connects and claims the pipeline's keys, which keep their contents until the first snapshot.
 * Borrows the schema. Fails if Redis cannot be reached or another live process owns the keys. */
struct publisher *publisher_start(const struct schema *schema,
                                  const struct publisher_options *options, struct error *error);

/* Lets a write in progress end, and gives up the claim. Accepts NULL. */
void publisher_stop(struct publisher *publisher);

/* Whether Redis holds a snapshot, by an earlier run with this identity, that is further on than
 * these positions in some partition. Publishing now would make its counts go back. */
bool publisher_is_behind(const struct publisher *publisher, const struct position *positions,
                         size_t count);

/* An empty snapshot to fill and commit, or NULL while the publisher is busy or Redis is away.
 * Never waits. Commit one at every interval, changes or not: that is how a flushed Redis is
 * refilled, and how readers know that the data is fresh. */
struct snapshot *publisher_begin(struct publisher *publisher);
void publisher_commit(struct publisher *publisher);

/* False once the publisher has stopped for good, because another process took the keys. */
bool publisher_check(struct publisher *publisher, struct error *error);

enum publish_result {
    PUBLISH_DONE,   /* Redis holds all that was committed, and publisher_begin() will succeed */
    PUBLISH_AGAIN,  /* publisher_begin() will succeed, and Redis lacks something until then */
    PUBLISH_FAILED, /* fenced, or Redis was away or refused writes for `patience_seconds` */
};

/* Waits until the publisher is ready. To end a run: wait; then begin, commit and wait for as long
 * as the result is PUBLISH_AGAIN. */
enum publish_result publisher_wait(struct publisher *publisher, double patience_seconds,
                                   struct error *error);

/* Appends, for a checkpoint, what must outlive both this process and Redis's data: who was
 * forgotten, and since when each profile has been idle. Never waits for Redis. Returns the number
 * of forgotten users. */
size_t publisher_save(struct publisher *publisher, struct buffer *out);

/* For a cluster: what publisher_save() gave, with this number, is in a committed checkpoint. The
 * next snapshot tells `tally forget`. */
void publisher_note_durable(struct publisher *publisher, size_t forgotten_count);

struct publisher_stats {
    size_t forgotten_count; /* users, as publisher_save() would give them */
};

/* As of the last write. Any thread may call this one. */
struct publisher_stats publisher_stats(struct publisher *publisher);

#endif
