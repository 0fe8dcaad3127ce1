/* Which users may have a profile in Redis, and for how long: the part of publishing that cannot be
 * worked out again from the views, and so goes into checkpoints.
 *
 * One thread changes it and may read its fields. Any other may call retention_save(). */
#ifndef PUBLISH_PROFILES_RETENTION_H
#define PUBLISH_PROFILES_RETENTION_H

#include <pthread.h>

#include "core/buffer.h"
#include "core/digest.h"
#include "state/tables/dictionary.h"

struct retention {
    pthread_mutex_t lock;
    struct dictionary forgotten;       /* per user id, a size_t: how many were forgotten before */
    struct dictionary clocks;          /* per user, when profiles expire */
    const struct digest_key *mask_key; /* or NULL */
    struct buffer digest;

    /* Some were forgotten while ids were masked. If they no longer are, the caller lends the key
     * that they had. */
    bool holds_digests;
    const struct digest_key *former_key;
};

/* `saved` is empty, or what retention_save() appended. Returns NULL if it is malformed. */
struct retention *retention_create(struct text saved);
void retention_destroy(struct retention *retention);

/* Returns how many forgotten users it appended. */
size_t retention_save(struct retention *retention, struct buffer *out);

/* For a pipeline whose user ids are masked: keeps only digests, of the users forgotten so far too.
 * Borrows the key. Call it before the retention is shared. */
void retention_mask(struct retention *retention, const struct digest_key *key);

/* Returns whether that is news. */
bool retention_forget(struct retention *retention, struct text user);
bool retention_is_forgotten(struct retention *retention, struct text user);

/* The id as it is kept, valid until the next call. */
struct text retention_kept_id(struct retention *retention, struct text user);

/* Since when the user's profile has had this digest. If it had another, that is `now`. */
int64_t retention_unchanged_since(struct retention *retention, struct text user, uint64_t digest,
                                  int64_t now);

/* Drop the clock of one user, and of every user who is not among these. */
void retention_stop_clock(struct retention *retention, struct text user);
void retention_keep_clocks(struct retention *retention, const struct dictionary *users);

#endif
