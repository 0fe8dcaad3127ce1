/* Which users may have a profile in Redis, and for how long: the part of publishing that cannot be
 * worked out again from the views, and so goes into checkpoints.
 *
 * One thread changes it and may read its fields. Any other may call retention_save(). */
#ifndef STATE_PROFILES_RETENTION_H
#define STATE_PROFILES_RETENTION_H

#include <pthread.h>

#include "core/buffer.h"
#include "state/dictionary.h"

struct retention {
    pthread_mutex_t lock;
    struct dictionary forgotten; /* a set of user ids */
    struct dictionary clocks;    /* per user, when profiles expire */
};

/* `saved` is empty, or what retention_save() appended. Returns NULL if it is malformed. */
struct retention *retention_create(struct text saved);
void retention_destroy(struct retention *retention);
void retention_save(struct retention *retention, struct buffer *out);

/* Returns whether that is news. */
bool retention_forget(struct retention *retention, struct text user);

/* Since when the user's profile has had this digest. If it had another, that is `now`. */
int64_t retention_unchanged_since(struct retention *retention, struct text user, uint64_t digest,
                                  int64_t now);

/* Drop the clock of one user, and of every user who is not among these. */
void retention_stop_clock(struct retention *retention, struct text user);
void retention_keep_clocks(struct retention *retention, const struct dictionary *users);

#endif
