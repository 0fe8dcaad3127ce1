/* Erases users' profiles for good: the side of `tally forget`.
 *
 * A request deletes the profile and adds the id to the set ::forgotten. Redis may lose that, so the
 * publisher writes it down with its own state, and then adds the id to ::erased. When no publisher
 * is running, its part is done here if that is possible. */
#ifndef PUBLISH_PROFILES_ERASURE_H
#define PUBLISH_PROFILES_ERASURE_H

#include "publish/redis/published.h"

struct erasure;

/* Borrows the connection. Fails if the pipeline has no profiles, or if its users are masked and
 * TALLY_MASK_KEY is another key. */
struct erasure *erasure_begin(struct published *published, struct error *error);

/* Accepts NULL. */
void erasure_destroy(struct erasure *erasure);

/* Deletes these users' profiles, and adds to `deleted` how many there were. A masked id may be the
 * value or its digest, and only the digest is stored. An id that no user could have fails them
 * all. */
bool erasure_request(struct erasure *erasure, const struct text *users, size_t count,
                     size_t *deleted, struct error *error);

/* Returns once every request would outlast the loss of Redis's data, and the tags that only those
 * users had are gone. `state` is a further place to look for the state directory, or NULL. */
bool erasure_await(struct erasure *erasure, const char *state, double seconds, struct error *error);

#endif
