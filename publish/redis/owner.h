/* One process's claim on a pipeline's keys, and the only way to write them.
 *
 * The claim is a hash with a token and an epoch. Every write is a transaction that watches it, so a
 * process that has lost the claim writes nothing more, however long it was paused. An owner counts
 * as alive while its connection is open, so a dead one leaves no lease to wait out. */
#ifndef PUBLISH_REDIS_OWNER_H
#define PUBLISH_REDIS_OWNER_H

#include "publish/redis/connection.h"
#include "publish/redis/keys.h"

struct owner {
    struct redis *redis; /* NULL while disconnected */
    const struct pipeline_keys *keys;
    const char *url;
    const char *identity;
    const char *token;   /* unique to this process; also names its connection */
    const char *process; /* host and process id, for messages */
    int64_t epoch;       /* 0 before the first claim */
    int64_t term;        /* see struct publisher_options */
    struct commands check;

    /* Told to `tally forget`. Each is empty for none. */
    const char *directory;    /* the state directory's absolute path */
    const char *mask_witness; /* of the key that user ids are masked with */
};

/* Borrows the keys, and keeps its strings in the arena. `identity` may be NULL. */
struct owner owner_create(struct arena *arena, const struct pipeline_keys *keys, const char *url,
                          const char *identity);

/* Connects and claims the keys, or takes them back after an outage. Here and below, the error is
 * ERROR_FENCED if another process has them. */
bool owner_connect(struct owner *owner, struct error *error);
void owner_disconnect(struct owner *owner);

/* Fails unless the claim stands, and watches it for the next redis_commit(). */
bool owner_watch(struct owner *owner, struct error *error);

/* Runs the commands as one transaction, if the claim stands throughout. */
redisReply **owner_commit(struct owner *owner, struct commands *commands, struct error *error);

enum owner_kind { OWNER_NONE, OWNER_RUN, OWNER_SERVE, OWNER_CLUSTER };

/* What anyone may learn of the last claim. */
struct owner_facts {
    enum owner_kind kind;
    bool is_connected; /* false too where CLIENT LIST is forbidden */
    const char *identity, *process;
    const char *directory, *mask_witness; /* NULL if its release did not tell */
};

/* The strings live in the arena. */
bool owner_look_up(struct redis *redis, const struct pipeline_keys *keys, struct arena *arena,
                   struct owner_facts *facts, struct error *error);

#endif
