/* A blocking connection to Redis, used by one thread at a time. Every error names the server and
 * none holds a secret. It is ERROR_UNAVAILABLE if the connection itself has failed, which is then
 * good only for redis_close(). The process must ignore SIGPIPE. */
#ifndef PUBLISH_REDIS_CONNECTION_H
#define PUBLISH_REDIS_CONNECTION_H

#include <hiredis/hiredis.h>

#include "core/error.h"
#include "publish/redis/commands.h"
#include "state/tables/dictionary.h"

struct redis;

/* Connects, signs in and selects the database. Refuses Redis Cluster. See publish/redis/url.h. */
struct redis *redis_connect(const char *url, struct error *error);

/* Accepts NULL. */
void redis_close(struct redis *redis);

/* Sets an error about this server, and returns false. */
bool redis_fail(const struct redis *redis, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Replies belong to the connection, and last until its next call.
 *
 * redis_run() sends the commands in one round trip, clears them, and returns a reply for each. An
 * error reply fails the call; after that alone, the connection can still be used. */
redisReply **redis_run(struct redis *redis, struct commands *commands, struct error *error);

/* The same as one transaction, in which nothing else happens. */
redisReply **redis_run_atomically(struct redis *redis, struct commands *commands,
                                  struct error *error);

enum transaction_result { TRANSACTION_DONE, TRANSACTION_INTERRUPTED, TRANSACTION_FAILED };

/* A transaction after WATCH. If a watched key changed, it is interrupted: nothing was written, and
 * the commands are kept to try again. `replies` may be NULL. */
enum transaction_result redis_commit(struct redis *redis, struct commands *commands,
                                     redisReply ***replies, struct error *error);

/* Adds to `found` the keys that start with `prefix`, without that prefix, and without blocking
 * Redis for long. */
bool redis_scan(struct redis *redis, struct text prefix, struct dictionary *found,
                struct error *error);

/* Empty unless the reply is a string. */
static inline struct text reply_text(const redisReply *reply)
{
    return reply->str ? (struct text){reply->str, reply->len} : (struct text){"", 0};
}

/* An integer reply, or a string that spells one; else 0. */
int64_t reply_integer(const redisReply *reply);

#endif
