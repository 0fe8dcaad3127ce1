#include "state/redis/sink.h"

#include <stdlib.h>

#include "core/log.h"
#include "state/profiles/forgotten.h"
#include "state/profiles/writer.h"
#include "state/redis/owner.h"
#include "state/redis/status.h"
#include "state/redis/view_writer.h"

enum { COMMANDS_KEPT_BYTES = 16 << 20 };

struct sink {
    const struct schema *schema;
    struct pipeline_keys keys;
    struct owner owner;
    struct status status;
    struct view_writer **writers; /* per view; NULL where there are no keys to write */
    bool *has_repeated_keys;      /* per view */
    struct retention *retention;
    const struct state_directory *directory;
    size_t forgotten_stored; /* how many users the directory is known to list */
    bool cannot_store;
    struct profile_writer *profiles;
    struct commands commands;
    struct text found_offsets; /* what an earlier run with this identity had reached */
    int64_t evicted_keys;      /* by Redis's count */
    struct arena arena;
};

struct sink *sink_create(const struct schema *schema, const struct publisher_options *options,
                         struct error *error)
{
    struct retention *retention = retention_create(options->saved);
    if (!retention) {
        error_set(error, "the checkpoint's list of forgotten and idle profiles is malformed");
        return NULL;
    }
    if (options->directory && !forgotten_load(options->directory, retention, error)) {
        retention_destroy(retention);
        return NULL;
    }
    struct sink *sink = memory_zeroed(1, sizeof *sink);
    struct arena *arena = &sink->arena;
    sink->schema = schema;
    sink->keys = pipeline_keys_create(arena, schema->name);
    sink->owner = owner_create(arena, &sink->keys, options->url, options->identity);
    sink->owner.term = options->term;
    sink->status = (struct status){
        .schema = schema,
        .keys = &sink->keys,
        .identity = sink->owner.identity,
        .views = arena_array(arena, schema->view_count, sizeof(struct view_status)),
    };
    sink->writers = arena_array(arena, schema->view_count, sizeof(struct view_writer *));
    sink->has_repeated_keys = arena_array(arena, schema->view_count, sizeof(bool));
    sink->retention = retention;
    sink->directory = options->directory;
    sink->profiles = profile_writer_create(schema, &sink->owner, sink->retention);
    return sink;
}

void sink_destroy(struct sink *sink)
{
    owner_disconnect(&sink->owner);
    for (size_t i = 0; i < sink->schema->view_count; i++)
        view_writer_destroy(sink->writers[i]);
    profile_writer_destroy(sink->profiles);
    retention_destroy(sink->retention);
    commands_free(&sink->commands);
    arena_free(&sink->arena);
    memory_free(sink);
}

/* What follows `label` in a section of INFO; empty if Redis will not say. */
static const char *read_info(struct sink *sink, const char *section, const char *label)
{
    struct error ignored;
    commands_on(&sink->commands, "INFO", text_of(section));
    redisReply **replies = redis_run(sink->owner.redis, &sink->commands, &ignored);
    const char *found = replies ? strstr(reply_text(replies[0]).bytes, label) : NULL;
    return found ? found + strlen(label) : "";
}

static int64_t read_evicted_keys(struct sink *sink)
{
    return strtoll(read_info(sink, "stats", "\nevicted_keys:"), NULL, 10);
}

/* Redis does not say which keys it evicted, so any that could be ours count as ours. */
static bool check_evictions(struct sink *sink, struct error *error)
{
    int64_t before = sink->evicted_keys;
    sink->evicted_keys = read_evicted_keys(sink);
    if (sink->evicted_keys <= before)
        return true;
    const char *policy = read_info(sink, "memory", "\nmaxmemory_policy:");
    if (strncmp(policy, "volatile", strlen("volatile")) == 0 && !sink->schema->profile_idle_micros)
        return true;
    return redis_fail(sink->owner.redis, error,
                      "it is evicting keys: raise its maxmemory, or set its maxmemory-policy to "
                      "noeviction");
}

/* A full disk must not stop the publishing, so a failure is logged once and tried again. */
static void store_forgotten(struct sink *sink)
{
    size_t count = sink->retention->forgotten.count;
    if (!sink->directory || count == sink->forgotten_stored)
        return;
    struct error error;
    bool stored = forgotten_store(sink->directory, sink->retention, &error);
    if (stored)
        sink->forgotten_stored = count;
    else if (!sink->cannot_store)
        log_warning("%s; tally will try again", error.message);
    sink->cannot_store = !stored;
}

bool sink_connect(struct sink *sink, struct error *error)
{
    bool is_first = sink->owner.epoch == 0;
    owner_disconnect(&sink->owner);
    commands_clear(&sink->commands);
    if (!owner_connect(&sink->owner, error))
        return false;
    sink->evicted_keys = read_evicted_keys(sink);

    commands_on(&sink->commands, "HMGET", sink->keys.status);
    commands_string(&sink->commands, "snapshot");
    commands_string(&sink->commands, "identity");
    commands_string(&sink->commands, "offsets");
    commands_on(&sink->commands, "SMEMBERS", sink->keys.forgotten);
    redisReply **replies = redis_run(sink->owner.redis, &sink->commands, error);
    if (!replies)
        return false;
    redisReply **fields = replies[0]->element;
    if (reply_integer(fields[0]) > sink->status.snapshot)
        sink->status.snapshot = reply_integer(fields[0]);
    if (is_first && text_equal(reply_text(fields[1]), text_of(sink->owner.identity)))
        sink->found_offsets = arena_text(&sink->arena, reply_text(fields[2]));

    /* Now, since a checkpoint may come before the first snapshot. */
    for (size_t i = 0; i < replies[1]->elements; i++)
        retention_forget(sink->retention, reply_text(replies[1]->element[i]));
    store_forgotten(sink);
    return true;
}

/* Changes mean something only on top of the snapshot before. */
static bool check_last_snapshot(struct sink *sink, struct error *error)
{
    commands_on(&sink->commands, "HGET", sink->keys.status);
    commands_string(&sink->commands, "snapshot");
    redisReply **replies = redis_run(sink->owner.redis, &sink->commands, error);
    if (!replies)
        return false;
    return reply_integer(replies[0]) == sink->status.snapshot ||
           (owner_watch(&sink->owner, error) &&
            redis_fail(sink->owner.redis, error, "it has lost the last snapshot"));
}

/* Begins a full snapshot's transaction by deleting every view's keys, whoever wrote them. */
static bool start_afresh(struct sink *sink, struct error *error)
{
    struct dictionary found = dictionary_create(0);
    bool scanned = redis_scan(sink->owner.redis, sink->keys.view_prefix, &found, error);
    struct buffer key = {0};
    size_t cursor = 0;
    for (const void *entry; (entry = dictionary_next(&found, &cursor));) {
        if (dictionary_key(entry).bytes[0] == ':')
            continue;
        key.length = 0;
        buffer_append_text(&key, sink->keys.view_prefix);
        buffer_append_text(&key, dictionary_key(entry));
        commands_unlink(&sink->commands, buffer_text(&key));
    }
    buffer_free(&key);
    dictionary_free(&found);

    for (size_t i = 0; i < sink->schema->view_count; i++) {
        const struct view_schema *view = &sink->schema->views[i];
        view_writer_destroy(sink->writers[i]);
        bool has_keys = view->publish && view_kind_of(view) != VIEW_TAGS;
        sink->writers[i] = has_keys ? view_writer_create(view, &sink->keys) : NULL;
    }
    return scanned;
}

static bool can_count(const struct sink *sink, size_t view)
{
    return sink->writers[view] && sink->schema->views[view].group.count == 0;
}

void sink_warn_of_repeated_keys(const struct view_schema *view)
{
    log_warning("view %s has several rows with one key, so Redis lacks some of them: add columns "
                "to its `key` option",
                view->name);
}

/* A view has the wrong size in Redis if someone changed its keys, which a full snapshot mends, or
 * if its `key` option does not identify its rows, which nothing can. */
static enum sink_result check_sizes(struct sink *sink, bool is_full, redisReply *const *sizes)
{
    enum sink_result result = SINK_WRITTEN;
    for (size_t i = 0; i < sink->schema->view_count; i++) {
        if (!can_count(sink, i) || reply_integer(*sizes++) == sink->status.views[i].rows)
            continue;
        if (!is_full)
            result = sink->has_repeated_keys[i] ? result : SINK_WANTS_FULL;
        else if (!sink->has_repeated_keys[i])
            sink_warn_of_repeated_keys(&sink->schema->views[i]);
        sink->has_repeated_keys[i] |= is_full;
    }
    return result;
}

static enum sink_result write_views(struct sink *sink, const struct snapshot *snapshot,
                                    struct error *error)
{
    if (!(snapshot->full ? start_afresh(sink, error) : check_last_snapshot(sink, error)))
        return SINK_FAILED;

    struct commands *out = &sink->commands;
    sink->status.snapshot++;
    for (size_t i = 0; i < sink->schema->view_count; i++) {
        const struct rowset *rows = &snapshot->views[i].rows;
        size_t length = out->bytes.length;
        if (sink->writers[i])
            view_writer_update(sink->writers[i], rows, snapshot->stream_times, out);
        if (rows->row_count > 0 || out->bytes.length > length)
            sink->status.views[i].changed = sink->status.snapshot;
    }
    status_write(&sink->status, snapshot, out);
    size_t write_count = out->count;
    for (size_t i = 0; i < sink->schema->view_count; i++) {
        if (can_count(sink, i))
            view_writer_ask_size(sink->writers[i], out);
    }

    redisReply **replies = owner_commit(&sink->owner, out, error);
    if (out->bytes.capacity > COMMANDS_KEPT_BYTES)
        commands_free(out);
    return replies ? check_sizes(sink, snapshot->full, replies + write_count) : SINK_FAILED;
}

enum sink_result sink_write(struct sink *sink, const struct snapshot *snapshot, struct error *error)
{
    /* Views come last, so that once a snapshot's number shows, all of it is there. */
    enum sink_result result = profile_writer_update(sink->profiles, snapshot, error);
    store_forgotten(sink);
    if (result == SINK_WRITTEN)
        result = write_views(sink, snapshot, error);
    if (result != SINK_FAILED && !check_evictions(sink, error))
        result = SINK_FAILED;
    return result;
}

bool sink_is_fenced(const struct sink *sink)
{
    return sink->owner.fenced;
}

size_t sink_forgotten_count(const struct sink *sink)
{
    return sink->retention->forgotten.count;
}

bool sink_is_behind(const struct sink *sink, const struct position *positions, size_t count)
{
    return status_is_ahead(sink->found_offsets, positions, count);
}

void sink_save(struct sink *sink, struct buffer *out)
{
    retention_save(sink->retention, out);
}
