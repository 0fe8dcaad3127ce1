/* Follows a pipeline's status in Redis from one thread, on behalf of all clients. So a request for
 * rows takes one round trip, and an event stream none. Any thread may call these functions. */
#ifndef APP_HTTP_LOOKOUT_H
#define APP_HTTP_LOOKOUT_H

#include <stdatomic.h>

#include "publish/health.h"

/* What one look at Redis found. Immutable, and freed when its last holder releases it. */
struct sighting {
    const char *failure; /* why there is no health; or NULL */
    struct health health;
    atomic_size_t holders;
    struct arena arena;
};

/* Accepts NULL. */
void sighting_release(struct sighting *sighting);

struct lookout;

/* Takes a first look, and keeps trying if that fails. Borrows the strings. A NULL pipeline means
 * the only one, and stays with it once found. */
struct lookout *lookout_start(const char *url, const char *pipeline, bool logs);

/* Both accept NULL. Between the two, the functions below may still be called. */
void lookout_stop(struct lookout *lookout);
void lookout_destroy(struct lookout *lookout);

/* The caller releases what these return. */
struct sighting *lookout_latest(struct lookout *lookout);

/* The same, after waiting up to a second for one other than `seen`. NULL once stopped. */
struct sighting *lookout_next(struct lookout *lookout, const struct sighting *seen);

#endif
