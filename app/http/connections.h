/* A few connections to Redis that requests take turns with. Their number bounds the load that HTTP
 * clients can put on Redis, which the publisher needs too. Any thread may call these functions. */
#ifndef APP_HTTP_CONNECTIONS_H
#define APP_HTTP_CONNECTIONS_H

#include "publish/redis/published.h"

struct connections;

/* Borrows the URL, and connects only when asked. */
struct connections *connections_create(const char *url);

/* Accepts NULL. */
void connections_destroy(struct connections *connections);

/* Calls `read` with a connection. If one that lay idle turns out to be closed, calls it again with
 * a new one. The pipeline is the same in every call. Fails as `read` does, or with
 * ERROR_UNAVAILABLE if no connection can be had. */
bool connections_use(struct connections *connections, const char *pipeline,
                     bool (*read)(struct published *, void *, struct error *), void *context,
                     struct error *error);

#endif
