/* The users whose tags meet a condition.
 *
 * Profiles have no index by tag, which would double what they take in Redis, so an audience asks
 * each profile for the fields in question, a batch at a time. A term is a tag's id or its name, or
 * VIEW:ID. One that no user has is an error, since under `not` a slip would select everyone. */
#ifndef PUBLISH_PROFILES_AUDIENCE_H
#define PUBLISH_PROFILES_AUDIENCE_H

#include "publish/profiles/condition.h"
#include "publish/profiles/reader.h"

/* Lives in the arena. */
struct audience {
    struct text *users; /* by id, or once ranked by weight */
    double *weights;    /* once ranked */
    size_t count;
    bool has_numeric_users;
    struct profile tags; /* every tag there is */
    struct text *fields;
};

bool audience_find(struct published *published, const struct condition *condition,
                   struct arena *arena, struct audience *audience, struct error *error);

/* Keeps the `limit` users with the greatest weight for the term, or count where it has no weight.
 * Those without the tag are dropped, and ties go by id. */
bool audience_rank(struct published *published, struct text term, size_t limit, struct arena *arena,
                   struct audience *audience, struct error *error);

#endif
