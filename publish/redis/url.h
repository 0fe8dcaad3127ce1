/* Where a Redis server is, and how to sign in:
 *
 *     redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE]      or rediss:// for TLS
 *     unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE]
 *
 * The scheme may be left out. The user and password are percent-decoded. */
#ifndef PUBLISH_REDIS_URL_H
#define PUBLISH_REDIS_URL_H

#include "core/arena.h"
#include "core/error.h"

struct redis_url {
    const char *host; /* or NULL, for a socket */
    const char *socket;
    int port, database;
    bool tls;
    struct text user, password; /* empty when not given */
    const char *address;        /* for messages: it has no secret */
};

/* The parts live in the arena. An error never quotes the URL, which may hold a password. */
bool redis_url_parse(const char *text, struct arena *arena, struct redis_url *url,
                     struct error *error);

#endif
