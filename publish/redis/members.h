/* Collects what leaves and enters a sorted set or a hash, and writes only the difference.
 * A zeroed struct is empty and ready. */
#ifndef PUBLISH_REDIS_MEMBERS_H
#define PUBLISH_REDIS_MEMBERS_H

#include "core/arena.h"
#include "publish/redis/commands.h"
#include "state/tables/sort.h"

struct members {
    struct sort_item *items;
    size_t count, capacity;
    size_t removal_count;
    struct arena arena;
};

/* Both copy. A value is a score or a field's value. A removal's may be empty, for unknown. */
void members_put(struct members *members, struct text name, struct text value);
void members_remove(struct members *members, struct text name, struct text value);

enum collection { SORTED_SET, HASH };

/* Leaves the members empty. A name that was both removed and put stays, with the value put. */
void members_write(struct members *members, struct commands *out, enum collection collection,
                   struct text key);

void members_free(struct members *members);

#endif
