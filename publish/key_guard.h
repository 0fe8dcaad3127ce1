/* Lets only one row of each key through to Redis.
 *
 * In a cluster, a key's new row can come from one shard before another has retracted the old. Redis
 * holds one value per key, and would lose it to the late retraction. So the new row waits here. */
#ifndef PUBLISH_KEY_GUARD_H
#define PUBLISH_KEY_GUARD_H

#include "core/rowset.h"
#include "core/schema.h"

struct key_guard;

/* Borrows the view. Returns NULL for one that needs no guard, and for one whose rows may share a
 * key for good: see publish/redis/key_index.h. */
struct key_guard *key_guard_create(const struct view_schema *view);

/* Accepts NULL. */
void key_guard_destroy(struct key_guard *guard);

/* Turns changes of the view into changes of what is shown. */
void key_guard_apply(struct key_guard *guard, struct rowset *changes);

#endif
