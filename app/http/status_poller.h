/* Follows a pipeline's status in Redis from one thread, on behalf of all clients. So a request for
 * rows takes one round trip, and an event stream none. Any thread may call these functions. */
#ifndef APP_HTTP_STATUS_POLLER_H
#define APP_HTTP_STATUS_POLLER_H

#include <stdatomic.h>

#include "publish/health.h"

/* What one look at Redis found. Immutable, and freed when its last holder releases it. */
struct status_sample {
    const char *failure; /* why there is no health; or NULL */
    struct health health;
    atomic_size_t holders;
    struct arena arena;
};

/* Accepts NULL. */
void status_sample_release(struct status_sample *sample);

struct status_poller;

/* Takes a first look, and keeps trying if that fails. Borrows the strings. A NULL pipeline means
 * the only one, and stays with it once found. */
struct status_poller *status_poller_start(const char *url, const char *pipeline, bool logs);

/* Both accept NULL. Between the two, the functions below may still be called. */
void status_poller_stop(struct status_poller *poller);
void status_poller_destroy(struct status_poller *poller);

/* The caller releases what these return. */
struct status_sample *status_poller_latest(struct status_poller *poller);

/* The same, after waiting up to a second for one other than `seen`. NULL once stopped. */
struct status_sample *status_poller_next(struct status_poller *poller,
                                         const struct status_sample *seen);

#endif
