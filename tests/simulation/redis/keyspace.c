#include "tests/simulation/redis/keyspace.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

static struct key *keys;

struct key *key_named(const char *name)
{
    for (struct key *key = keys; key; key = key->next) {
        if (strcmp(key->name, name) == 0)
            return key;
    }
    struct key key = {keys, .name = arena_string(&lasting, text_of(name))};
    return keys = arena_copy(&lasting, &key, sizeof key);
}

/* The count, if there is no such entry. */
static size_t find(const struct key *key, const char *name)
{
    size_t at = 0;
    while (at < key->count && strcmp(key->entries[at].name, name) != 0)
        at++;
    return at;
}

const char *key_field(const struct key *key, const char *name)
{
    size_t at = find(key, name);
    return at < key->count ? key->entries[at].value : "";
}

static void insert(struct key *key, size_t at, struct entry entry)
{
    key->entries = memory_grow(key->entries, &key->capacity, key->count + 1, sizeof entry);
    memmove(&key->entries[at + 1], &key->entries[at], (key->count++ - at) * sizeof entry);
    key->entries[at] = entry;
    key->change_count++;
}

static void erase(struct key *key, size_t at, size_t count)
{
    for (size_t i = at + count; i < key->count; i++)
        key->entries[i - count] = key->entries[i];
    key->count -= count;
    key->change_count += count > 0;
}

static void drop(struct key *key, const char *name)
{
    size_t at = find(key, name);
    erase(key, at, at < key->count);
}

static void put(struct key *key, const char *name, const char *value)
{
    drop(key, name);
    insert(key, key->count, (struct entry){name, value});
}

void keyspace_flush(void)
{
    for (struct key *key = keys; key; key = key->next)
        erase(key, 0, key->count);
}

static size_t list_index(const struct key *key, const char *word)
{
    long index = strtol(word, NULL, 10);
    size_t at = (size_t)(index < 0 ? index + (long)key->count : index);
    if (at >= key->count)
        trace_failure("list %s has no element %s", key->name, word);
    return at;
}

static bool is(struct command command, const char *verb)
{
    return strcmp(command.words[0], verb) == 0;
}

static bool write_list(struct command command, struct key *key)
{
    const char **words = command.words;
    if (is(command, "RPUSH") || is(command, "LPUSH")) {
        for (size_t i = 2; i < command.count; i++)
            insert(key, is(command, "RPUSH") ? key->count : 0, (struct entry){words[i], ""});
    } else if (is(command, "LSET")) {
        key->entries[list_index(key, words[2])].name = words[3];
    } else if (is(command, "LINSERT")) {
        size_t at = find(key, words[3]);
        if (at < key->count)
            insert(key, at + (strcmp(words[2], "AFTER") == 0), (struct entry){words[4], ""});
    } else if (is(command, "LREM")) {
        while (find(key, words[3]) < key->count)
            drop(key, words[3]);
    } else if (is(command, "LTRIM")) {
        size_t first = list_index(key, words[2]), end = list_index(key, words[3]) + 1;
        erase(key, end, key->count - end);
        erase(key, 0, first);
    } else {
        return false;
    }
    return true;
}

static bool write_members(struct command command, struct key *key)
{
    const char **words = command.words;
    if (is(command, "HSET")) {
        for (size_t i = 2; i < command.count; i += 2)
            put(key, words[i], words[i + 1]);
    } else if (is(command, "ZADD")) {
        for (size_t i = 2; i < command.count; i += 2)
            put(key, words[i + 1], words[i]);
    } else if (is(command, "SADD")) {
        for (size_t i = 2; i < command.count; i++)
            put(key, words[i], "");
    } else if (is(command, "HDEL") || is(command, "ZREM") || is(command, "SREM")) {
        for (size_t i = 2; i < command.count; i++)
            drop(key, words[i]);
    } else if (is(command, "UNLINK")) {
        for (size_t i = 1; i < command.count; i++)
            erase(key_named(words[i]), 0, key_named(words[i])->count);
    } else {
        return is(command, "EXPIRE"); /* nothing here reads a key that expires */
    }
    return true;
}

static void reply_string(struct buffer *reply, const char *string)
{
    buffer_printf(reply, "$%zu\r\n%s\r\n", strlen(string), string);
}

static void reply_fields(struct buffer *reply, const struct key *key, struct command command)
{
    for (size_t i = 2; i < command.count; i++) {
        size_t at = find(key, command.words[i]);
        if (at < key->count)
            reply_string(reply, key->entries[at].value);
        else
            buffer_append_string(reply, "$-1\r\n");
    }
}

static void reply_scan(struct buffer *reply, const char *pattern)
{
    struct buffer names = {0};
    size_t count = 0;
    for (const struct key *key = keys; key; key = key->next) {
        if (key->count > 0 && fnmatch(pattern, key->name, 0) == 0) {
            reply_string(&names, key->name);
            count++;
        }
    }
    buffer_printf(reply, "*2\r\n$1\r\n0\r\n*%zu\r\n%s", count, buffer_string(&names));
    buffer_free(&names);
}

void keyspace_run(struct command command, struct buffer *reply)
{
    struct key *key = key_named(command.words[1]);
    if (write_members(command, key) || write_list(command, key)) {
        buffer_append_string(reply, "+OK\r\n"); /* tally ignores what a write returns */
    } else if (is(command, "HLEN") || is(command, "ZCARD") || is(command, "SCARD") ||
               is(command, "LLEN")) {
        buffer_printf(reply, ":%zu\r\n", key->count);
    } else if (is(command, "HGET")) {
        reply_fields(reply, key, command);
    } else if (is(command, "HMGET")) {
        buffer_printf(reply, "*%zu\r\n", command.count - 2);
        reply_fields(reply, key, command);
    } else if (is(command, "SMEMBERS") || is(command, "HKEYS")) {
        buffer_printf(reply, "*%zu\r\n", key->count);
        for (size_t i = 0; i < key->count; i++)
            reply_string(reply, key->entries[i].name);
    } else if (is(command, "SCAN")) {
        reply_scan(reply, command.words[3]);
    } else {
        trace_failure("the model of Redis lacks %s", command.words[0]);
    }
}
