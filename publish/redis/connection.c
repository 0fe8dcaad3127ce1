#include "publish/redis/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "publish/redis/tls.h"
#include "publish/redis/url.h"

enum {
    CONNECT_SECONDS = 5,
    REPLY_SECONDS = 60, /* Redis says nothing while it runs a large transaction */
    WRITE_BYTES = 1 << 18,
    SCAN_COUNT = 2000,
};

struct redis {
    redisContext *context;
    struct redis_url url;
    struct arena arena;
    redisReply **replies;
    size_t reply_count, reply_capacity;
};

bool redis_fail(const struct redis *redis, struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    error_vset(error, ERROR_FAILED, format, arguments);
    va_end(arguments);
    return error_prefix(error, "Redis at %s: ", redis->url.address);
}

static bool fail_with_context(const struct redis *redis, struct error *error)
{
    bool timed_out = redis->context->err == REDIS_ERR_IO && errno == EAGAIN;
    redis_fail(redis, error, "%s", timed_out ? "no answer in time" : redis->context->errstr);
    return error_mark(error, ERROR_UNAVAILABLE);
}

static void drop_replies(struct redis *redis)
{
    while (redis->reply_count > 0)
        freeReplyObject(redis->replies[--redis->reply_count]);
}

/* Hands hiredis a piece at a time, since it copies what it sends. The end stays in its buffer. */
static bool queue(struct redis *redis, struct text bytes)
{
    for (size_t at = 0; at < bytes.length; at += WRITE_BYTES) {
        size_t length = MIN(bytes.length - at, WRITE_BYTES);
        if (redisAppendFormattedCommand(redis->context, bytes.bytes + at, length) != REDIS_OK)
            return false;
        for (int done = length < WRITE_BYTES; !done;) {
            if (redisBufferWrite(redis->context, &done) != REDIS_OK)
                return false;
        }
    }
    return true;
}

static bool receive(struct redis *redis, size_t count)
{
    redis->replies =
        memory_grow(redis->replies, &redis->reply_capacity, count + 1, sizeof(redisReply *));
    while (redis->reply_count < count) {
        void *reply;
        if (redisGetReply(redis->context, &reply) != REDIS_OK)
            return false;
        redis->replies[redis->reply_count++] = reply;
    }
    return true;
}

static bool exchange(struct redis *redis, struct commands *commands, bool atomic,
                     struct error *error)
{
    drop_replies(redis);
    bool done = queue(redis, text_of(atomic ? "*1\r\n$5\r\nMULTI\r\n" : "")) &&
                queue(redis, commands_finish(commands)) &&
                queue(redis, text_of(atomic ? "*1\r\n$4\r\nEXEC\r\n" : "")) &&
                receive(redis, commands->count + (atomic ? 2 : 0));
    return done || fail_with_context(redis, error);
}

static bool check_replies(const struct redis *redis, redisReply *const *replies, size_t count,
                          struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        if (replies[i]->type == REDIS_REPLY_ERROR)
            return redis_fail(redis, error, "%s", replies[i]->str);
    }
    return true;
}

redisReply **redis_run(struct redis *redis, struct commands *commands, struct error *error)
{
    bool done = exchange(redis, commands, false, error) &&
                check_replies(redis, redis->replies, redis->reply_count, error);
    commands_clear(commands);
    return done ? redis->replies : NULL;
}

enum transaction_result redis_commit(struct redis *redis, struct commands *commands,
                                     redisReply ***replies, struct error *error)
{
    if (!exchange(redis, commands, true, error) ||
        !check_replies(redis, redis->replies, redis->reply_count, error))
        return TRANSACTION_FAILED;
    const redisReply *outcome = redis->replies[redis->reply_count - 1];
    if (outcome->type == REDIS_REPLY_NIL)
        return TRANSACTION_INTERRUPTED;
    if (!check_replies(redis, outcome->element, outcome->elements, error))
        return TRANSACTION_FAILED;
    if (replies) /* never NULL, even for no commands */
        *replies = outcome->elements > 0 ? outcome->element : redis->replies;
    commands_clear(commands);
    return TRANSACTION_DONE;
}

redisReply **redis_run_atomically(struct redis *redis, struct commands *commands,
                                  struct error *error)
{
    redisReply **replies = NULL;
    if (redis_commit(redis, commands, &replies, error) == TRANSACTION_INTERRUPTED)
        redis_fail(redis, error, "a transaction was interrupted");
    commands_clear(commands);
    return replies;
}

static bool open_socket(struct redis *redis, struct error *error)
{
    const struct redis_url *url = &redis->url;
    if (url->tls && !tls_is_available())
        return redis_fail(redis, error,
                          "rediss:// needs TLS, and this tally was built without hiredis_ssl: "
                          "build it against hiredis 1.0 or later, or connect through a TLS proxy");

    struct timeval timeout = {.tv_sec = CONNECT_SECONDS};
    redis->context = url->host ? redisConnectWithTimeout(url->host, url->port, timeout)
                               : redisConnectUnixWithTimeout(url->socket, timeout);
    if (!redis->context)
        return redis_fail(redis, error, "cannot connect: out of memory");
    if (redis->context->err || redisSetTimeout(redis->context, timeout) != REDIS_OK) {
        redis_fail(redis, error, "cannot connect: %s", redis->context->errstr);
        return error_mark(error, ERROR_UNAVAILABLE);
    }
    const char *failure = url->tls ? tls_start(redis->context, url->host) : NULL;
    return !failure || redis_fail(redis, error, "cannot start TLS: %s", failure);
}

static bool sign_in(struct redis *redis, struct commands *commands, struct error *error)
{
    const struct redis_url *url = &redis->url;
    if (url->user.length > 0 || url->password.length > 0) {
        commands_begin(commands, "AUTH");
        if (url->user.length > 0)
            commands_text(commands, url->user);
        commands_text(commands, url->password);
    }
    bool has_password = commands->count > 0;
    if (url->database != 0) {
        commands_begin(commands, "SELECT");
        commands_integer(commands, url->database);
    }
    commands_on(commands, "INFO", text_of("cluster"));
    if (!exchange(redis, commands, false, error))
        return false;

    /* A server that does not know AUTH quotes its arguments, so its words are not repeated. */
    if (has_password && redis->replies[0]->type == REDIS_REPLY_ERROR)
        return redis_fail(redis, error, "it does not accept the user or password in the URL");

    /* INFO may be forbidden to this user, which is no reason to stop. */
    const char *info = reply_text(redis->replies[redis->reply_count - 1]).bytes;
    if (strstr(info, "NOAUTH"))
        return redis_fail(redis, error, "it wants a password: write redis://USER:PASSWORD@HOST");
    if (strstr(info, "cluster_enabled:1"))
        return redis_fail(redis, error, "Redis Cluster is not supported: use a single server");
    return check_replies(redis, redis->replies, redis->reply_count - 1, error);
}

struct redis *redis_connect(const char *url, struct error *error)
{
    struct redis *redis = memory_zeroed(1, sizeof *redis);
    struct commands commands = {0};
    bool connected = redis_url_parse(url, &redis->arena, &redis->url, error) &&
                     open_socket(redis, error) && sign_in(redis, &commands, error);
    commands_free(&commands);
    if (!connected) {
        redis_close(redis);
        return NULL;
    }
    (void)redisSetTimeout(redis->context, (struct timeval){.tv_sec = REPLY_SECONDS});
    return redis;
}

void redis_close(struct redis *redis)
{
    if (!redis)
        return;
    drop_replies(redis);
    memory_free(redis->replies);
    redisFree(redis->context);
    arena_free(&redis->arena);
    memory_free(redis);
}

static void write_prefix_pattern(struct buffer *out, struct text prefix)
{
    for (size_t i = 0; i < prefix.length; i++) {
        if (strchr("*?[]\\", prefix.bytes[i]))
            buffer_append_byte(out, '\\');
        buffer_append_byte(out, prefix.bytes[i]);
    }
    buffer_append_byte(out, '*');
}

bool redis_scan(struct redis *redis, struct text prefix, struct dictionary *found,
                struct error *error)
{
    struct buffer pattern = {0};
    write_prefix_pattern(&pattern, prefix);
    struct commands commands = {0};
    struct text cursor = text_of("0");
    redisReply **replies;
    do {
        commands_on(&commands, "SCAN", cursor);
        commands_string(&commands, "MATCH");
        commands_text(&commands, buffer_text(&pattern));
        commands_string(&commands, "COUNT");
        commands_integer(&commands, SCAN_COUNT);
        replies = redis_run(redis, &commands, error);
        if (!replies)
            break;
        cursor = reply_text(replies[0]->element[0]);
        const redisReply *keys = replies[0]->element[1];
        for (size_t i = 0; i < keys->elements; i++) {
            struct text key = reply_text(keys->element[i]);
            dictionary_add(found,
                           (struct text){key.bytes + prefix.length, key.length - prefix.length});
        }
    } while (!text_equal(cursor, text_of("0")));
    commands_free(&commands);
    buffer_free(&pattern);
    return replies != NULL;
}

int64_t reply_integer(const redisReply *reply)
{
    if (reply->type == REDIS_REPLY_INTEGER)
        return reply->integer;
    return strtoll(reply_text(reply).bytes, NULL, 10);
}
