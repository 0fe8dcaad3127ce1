#include "tests/simulation/redis/server.h"

#include <hiredis/hiredis.h>
#include <math.h>
#include <stdio.h>

#include "tests/simulation/chance.h"
#include "tests/simulation/redis/keyspace.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

enum { WATCHES_MAX = 8 };

static const double LATENCY_SECONDS = 0.002;

struct watch {
    const struct key *key;
    int64_t change_count;
};

struct connection {
    redisContext context;
    double opened_at;
    redisReader *requests, *replies;

    struct watch watches[WATCHES_MAX];
    size_t watch_count;
    bool is_in_transaction;
    struct command *queued;
    size_t queued_count;
};

static void (*observer)(void);
static double down_until;

void redis_server_start(void (*observe)(void))
{
    observer = observe;
}

void redis_server_go_down(double seconds)
{
    trace("Redis is down for %.1f s", seconds);
    down_until = fmax(down_until, scheduler_now() + seconds);
}

double redis_server_down_until(void)
{
    return down_until;
}

static void watch(struct connection *connection, const struct key *key)
{
    for (size_t i = 0; i < connection->watch_count; i++) {
        if (connection->watches[i].key == key)
            return;
    }
    if (connection->watch_count == WATCHES_MAX)
        trace_failure("the model of Redis watches at most %d keys", WATCHES_MAX);
    connection->watches[connection->watch_count++] = (struct watch){key, key->change_count};
}

static void execute(struct connection *connection, struct buffer *reply)
{
    bool is_interrupted = false;
    for (size_t i = 0; i < connection->watch_count; i++) {
        struct watch watched = connection->watches[i];
        is_interrupted |= watched.key->change_count != watched.change_count;
    }
    if (is_interrupted) {
        buffer_append_string(reply, "*-1\r\n");
    } else {
        buffer_printf(reply, "*%zu\r\n", connection->queued_count);
        for (size_t i = 0; i < connection->queued_count; i++)
            keyspace_run(connection->queued[i], reply);
        observer();
    }
    connection->is_in_transaction = false;
    connection->queued_count = connection->watch_count = 0;
}

static void serve(struct connection *connection, struct command command, struct buffer *reply)
{
    const char *verb = command.words[0];
    if (strcmp(verb, "EXEC") == 0) {
        execute(connection, reply);
        return;
    }
    if (connection->is_in_transaction) {
        connection->queued =
            arena_extend(&lasting, connection->queued, connection->queued_count, sizeof command);
        connection->queued[connection->queued_count++] = command;
    } else if (strcmp(verb, "MULTI") == 0) {
        connection->is_in_transaction = true;
    } else if (strcmp(verb, "WATCH") == 0) {
        watch(connection, key_named(command.words[1]));
    } else if (strcmp(verb, "UNWATCH") == 0) {
        connection->watch_count = 0;
    } else if (strcmp(verb, "INFO") != 0 && strcmp(verb, "CLIENT") != 0) {
        keyspace_run(command, reply);
        return;
    }
    buffer_append_string(reply, "+OK\r\n");
}

/* A command has the form of a reply, so hiredis can parse it. */
static bool take_command(redisReader *requests, struct command *command)
{
    redisReply *words = NULL;
    if (redisReaderGetReply(requests, (void **)&words) != REDIS_OK || !words)
        return false;
    command->count = words->elements;
    command->words = arena_array(&lasting, command->count, sizeof *command->words);
    for (size_t i = 0; i < command->count; i++) {
        struct text word = {words->element[i]->str, words->element[i]->len};
        command->words[i] = arena_string(&lasting, word);
        trace_bytes(word);
    }
    freeReplyObject(words);
    return true;
}

static bool travel(struct connection *connection)
{
    scheduler_sleep(chance_between(0, LATENCY_SECONDS));
    if (connection->opened_at >= down_until && !process_current()->is_killed)
        return true;
    connection->context.err = REDIS_ERR_EOF;
    snprintf(connection->context.errstr, sizeof connection->context.errstr, "no connection");
    return false;
}

static bool make_round_trip(struct connection *connection)
{
    process_step();
    if (!travel(connection))
        return false;
    struct buffer replies = {0};
    for (struct command command; take_command(connection->requests, &command);)
        serve(connection, command, &replies);
    redisReaderFeed(connection->replies, replies.bytes, replies.length);
    buffer_free(&replies);
    return travel(connection);
}

redisContext *redisConnectWithTimeout(const char *, int, const struct timeval)
{
    struct connection *connection = memory_zeroed(1, sizeof *connection);
    connection->opened_at = scheduler_now();
    connection->requests = redisReaderCreate();
    connection->replies = redisReaderCreate();
    travel(connection);
    return &connection->context;
}

int redisSetTimeout(redisContext *, const struct timeval)
{
    return REDIS_OK;
}

int redisAppendFormattedCommand(redisContext *context, const char *bytes, size_t length)
{
    return redisReaderFeed(((struct connection *)context)->requests, bytes, length);
}

int redisBufferWrite(redisContext *, int *is_done)
{
    *is_done = true;
    return REDIS_OK;
}

int redisGetReply(redisContext *context, void **reply)
{
    struct connection *connection = (struct connection *)context;
    while (!context->err && redisReaderGetReply(connection->replies, reply) == REDIS_OK) {
        if (*reply)
            return REDIS_OK;
        make_round_trip(connection);
    }
    return REDIS_ERR;
}

void redisFree(redisContext *context)
{
    struct connection *connection = (struct connection *)context;
    if (!connection)
        return;
    redisReaderFree(connection->requests);
    redisReaderFree(connection->replies);
    memory_free(connection);
}
