/* The simulated Redis's data, and the commands that tally uses on it. */
#ifndef TESTS_SIMULATION_REDIS_KEYSPACE_H
#define TESTS_SIMULATION_REDIS_KEYSPACE_H

#include "core/buffer.h"

/* A hash's field, a sorted set's member and score, a set's member, or a list's element. */
struct entry {
    const char *name, *value;
};

/* One with no entries does not exist. It keeps its address all the same. */
struct key {
    struct key *next;
    const char *name;
    struct entry *entries;
    size_t count, capacity;
    int64_t change_count;
};

struct key *key_named(const char *name);

/* Empty if there is no such field. */
const char *key_field(const struct key *key, const char *name);

struct command {
    const char **words; /* they must last */
    size_t count;
};

/* Appends the reply, in Redis's protocol. */
void keyspace_run(struct command command, struct buffer *reply);

void keyspace_flush(void);

#endif
