/* Reads profiles from Redis. Results live in the arena that a call is given. */
#ifndef PUBLISH_PROFILES_READER_H
#define PUBLISH_PROFILES_READER_H

#include "publish/profiles/profile.h"
#include "publish/redis/published.h"

/* Worth asking for in one call. */
enum { PROFILES_PER_READ = 256 };

/* Fills `profiles` with a finished profile per user. One user takes one round trip, and many take
 * two. Fails if the pipeline has no tag views. */
bool profiles_read(struct published *published, const struct text *users, size_t count,
                   struct arena *arena, struct profile *profiles, struct error *error);

/* Fails if there are none. */
bool profiles_read_views(struct published *published, struct arena *arena, struct tag_views *views,
                         struct error *error);

/* Every tag that some user has, with no measures. `fields` gets the name of each in a profile. */
bool profiles_read_all_tags(struct published *published, struct arena *arena, struct profile *all,
                            struct text **fields, struct error *error);

/* The ids of all users who have a profile, sorted. */
bool profiles_read_users(struct published *published, struct arena *arena, struct text **users,
                         size_t *count, struct error *error);

#endif
