#include "publish/redis/sink.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "core/log.h"
#include "publish/profiles/forgotten.h"
#include "publish/profiles/writer.h"
#include "publish/redis/owner.h"
#include "publish/redis/status.h"
#include "publish/redis/view_kind.h"
#include "publish/redis/view_writer.h"

enum { COMMANDS_KEPT_BYTES = 16 << 20 };

/* In a cluster, far longer than a retraction is on its way, even across a takeover. */
static const double KEY_WAIT_SECONDS = 120;

struct sink {
    const struct schema *schema;
    struct pipeline_keys keys;
    struct owner owner;
    struct status status;
    struct view_writer **writers; /* per view; NULL where there are no keys to write */
    bool *has_repeated_keys;      /* per view */
    struct retention *retention;
    const struct state_directory *directory;
    struct digest_key *mask_key;   /* NULL unless user ids are masked */
    struct digest_key *former_key; /* see struct retention */
    atomic_size_t durable_count; /* the first so many forgotten users would outlast Redis's data */
    size_t confirmed_count;      /* how many of them Redis lists as erased */
    bool cannot_store;
    struct profile_writer *profiles;
    struct commands commands;
    struct text found_offsets; /* what an earlier run with this identity had reached */
    int64_t evicted_keys;      /* by Redis's count */
    struct arena arena;
};

static bool load_retention(struct sink *sink, const struct publisher_options *options,
                           struct error *error)
{
    sink->retention = retention_create(options->saved);
    if (!sink->retention)
        return error_set(error,
                         "the checkpoint's list of forgotten and idle profiles is malformed");
    if (sink->schema->has_masked_users) {
        sink->mask_key = digest_key_from_environment(error);
        if (!sink->mask_key)
            return false;
        retention_mask(sink->retention, sink->mask_key);
    } else if (sink->retention->holds_digests) {
        sink->retention->former_key = sink->former_key = digest_key_from_environment(error);
        if (!sink->former_key)
            return error_prefix(error, "users who were forgotten under a mask are known only by "
                                       "their digests: ");
    }
    return !sink->directory || forgotten_load(sink->directory, sink->retention, error);
}

static void describe_owner(struct sink *sink)
{
    struct buffer witness = {0};
    if (sink->mask_key)
        digest_witness(&witness, sink->mask_key);
    sink->owner.mask_witness = arena_string(&sink->arena, text_of(buffer_string(&witness)));
    buffer_free(&witness);

    char path[PATH_MAX];
    if (sink->directory && realpath(sink->directory->path, path))
        sink->owner.directory = arena_string(&sink->arena, text_of(path));
}

struct sink *sink_create(const struct schema *schema, const struct publisher_options *options,
                         struct error *error)
{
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
    sink->directory = options->directory;
    bool is_loaded = load_retention(sink, options, error);
    sink->profiles = profile_writer_create(schema, &sink->owner, sink->retention);
    if (!is_loaded) {
        sink_destroy(sink);
        return NULL;
    }
    describe_owner(sink);
    return sink;
}

static void warn_of_repeated_keys(struct sink *sink, double lasting_seconds)
{
    for (size_t i = 0; i < sink->schema->view_count; i++) {
        if (!sink->writers[i] || sink->has_repeated_keys[i] ||
            !view_writer_has_hidden_rows_for(sink->writers[i], lasting_seconds))
            continue;
        sink->has_repeated_keys[i] = true;
        log_warning("view %s has several rows with one key, and a look-up in Redis finds only the "
                    "first: add columns to its `key` option",
                    sink->schema->views[i].name);
    }
}

void sink_destroy(struct sink *sink)
{
    warn_of_repeated_keys(sink, 0);
    owner_disconnect(&sink->owner);
    for (size_t i = 0; i < sink->schema->view_count; i++)
        view_writer_destroy(sink->writers[i]);
    profile_writer_destroy(sink->profiles);
    if (sink->retention)
        retention_destroy(sink->retention);
    digest_key_destroy(sink->mask_key);
    digest_key_destroy(sink->former_key);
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
    if (!sink->directory && sink->owner.term == 0)
        sink->durable_count = count; /* `run` has no state to outlast Redis's */
    if (!sink->directory || count == sink->durable_count)
        return;
    struct error error;
    bool stored = forgotten_store(sink->directory, sink->retention, &error);
    if (stored)
        sink->durable_count = count;
    else if (!sink->cannot_store)
        log_warning("%s; tally will try again", error.message);
    sink->cannot_store = !stored;
}

/* `tally forget` waits for this. */
static bool confirm_erasures(struct sink *sink, struct error *error)
{
    size_t erased = profile_writer_erased_count(sink->profiles), durable = sink->durable_count;
    size_t count = erased < durable ? erased : durable;
    if (count <= sink->confirmed_count)
        return true;
    size_t cursor = 0;
    for (const size_t *place; (place = dictionary_next(&sink->retention->forgotten, &cursor));) {
        if (*place < sink->confirmed_count || *place >= count)
            continue;
        commands_extend(&sink->commands, "SADD", sink->keys.erased);
        commands_text(&sink->commands, dictionary_key(place));
    }
    sink->confirmed_count = count;
    return owner_commit(&sink->owner, &sink->commands, error) != NULL;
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
    commands_on(&sink->commands, "UNLINK", sink->keys.erased);
    sink->confirmed_count = 0;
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

/* A view has the wrong size in Redis if someone changed its keys, which a full snapshot mends. */
static bool has_right_sizes(const struct sink *sink, redisReply *const *sizes)
{
    for (size_t i = 0; i < sink->schema->view_count; i++) {
        if (!can_count(sink, i))
            continue;
        int64_t rows = sink->status.views[i].rows - view_writer_hidden_rows(sink->writers[i]);
        if (reply_integer(*sizes++) != rows)
            return false;
    }
    return true;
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
    if (!replies)
        return SINK_FAILED;
    warn_of_repeated_keys(sink, sink->owner.term > 0 ? KEY_WAIT_SECONDS : 0);
    bool is_right = snapshot->full || has_right_sizes(sink, replies + write_count);
    return is_right ? SINK_WRITTEN : SINK_WANTS_FULL;
}

enum sink_result sink_write(struct sink *sink, const struct snapshot *snapshot, struct error *error)
{
    /* Views come last, so that once a snapshot's number shows, all of it is there. */
    enum sink_result result = profile_writer_update(sink->profiles, snapshot, error);
    store_forgotten(sink);
    if (result == SINK_WRITTEN)
        result = write_views(sink, snapshot, error);
    if (result == SINK_WRITTEN && !confirm_erasures(sink, error))
        result = SINK_FAILED;
    if (result != SINK_FAILED && !check_evictions(sink, error))
        result = SINK_FAILED;
    return result;
}

size_t sink_forgotten_count(const struct sink *sink)
{
    return sink->retention->forgotten.count;
}

bool sink_is_behind(const struct sink *sink, const struct position *positions, size_t count)
{
    return status_is_ahead(sink->found_offsets, positions, count);
}

size_t sink_save(struct sink *sink, struct buffer *out)
{
    return retention_save(sink->retention, out);
}

void sink_note_durable(struct sink *sink, size_t forgotten_count)
{
    sink->durable_count = forgotten_count;
}
