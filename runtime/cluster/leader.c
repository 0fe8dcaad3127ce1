/* The one publisher of a cluster. It has every view's rows, and learns the rest of the status from
 * what all the instances have committed. */
#include <inttypes.h>
#include <math.h>

#include "core/clock.h"
#include "core/format.h"
#include "core/log.h"
#include "publish/key_guard.h"
#include "runtime/cluster/instance.h"

static const double RETRY_SECONDS = 1, FETCH_SECONDS = 1;

struct leader {
    struct instance *instance;
    int64_t term;
    struct publisher *publisher; /* NULL until Redis has let it in */
    struct key_guard **guards;   /* per view */
    struct cluster_progress progress;
    double due;
    size_t saved_count, durable_count; /* of the users that this publisher knows to be forgotten */
    bool has_warned;
};

struct leader *leader_create(struct instance *instance, int64_t term)
{
    struct leader leader = {
        .instance = instance,
        .term = term,
        .guards = memory_zeroed(instance->pipeline->schema.view_count, sizeof(struct key_guard *)),
    };
    return memory_copy(&leader, sizeof leader);
}

void leader_destroy(struct leader *leader)
{
    if (!leader)
        return;
    publisher_stop(leader->publisher);
    for (size_t view = 0; view < leader->instance->pipeline->schema.view_count; view++)
        key_guard_destroy(leader->guards[view]);
    memory_free(leader->guards);
    arena_free(&leader->progress.arena);
    memory_free(leader);
}

bool leader_save(struct leader *leader)
{
    if (!leader->publisher)
        return false;
    struct buffer *state = &leader->instance->publisher_state;
    struct buffer before = *state;
    *state = (struct buffer){0};
    leader->saved_count = publisher_save(leader->publisher, state);
    bool has_changed = !text_equal(buffer_text(&before), buffer_text(state));
    buffer_free(&before);
    return has_changed;
}

void leader_note_checkpoint(struct leader *leader)
{
    leader->durable_count = leader->saved_count;
    if (leader->publisher)
        publisher_note_durable(leader->publisher, leader->durable_count);
}

/* Separates the elements of the array that is open. */
static void begin_element(struct buffer *out)
{
    if (out->bytes[out->length - 1] != '[')
        buffer_append_byte(out, ',');
}

static uint64_t shards_of(const struct cluster_progress *progress, const char *owner)
{
    uint64_t shards = 0;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        if (strcmp(progress->shards[shard].owner, owner) == 0)
            shards |= shard_bit(shard);
    }
    return shards;
}

static void write_instance(struct buffer *out, const struct shard_progress *leader, uint64_t shards,
                           const struct snapshot *snapshot)
{
    buffer_append_string(out, "{\"id\":");
    format_json_string(out, text_of(leader->owner));
    buffer_append_string(out, ",\"shards\":[");
    uint64_t rest = shards;
    for (size_t shard; shards_take(&rest, &shard);) {
        begin_element(out);
        buffer_printf(out, "%zu", shard);
    }
    buffer_append_string(out, "],\"partitions\":[");
    for (size_t i = 0; i < snapshot->position_count; i++) {
        struct position position = snapshot->positions[i];
        if (!shards_have(shards,
                         shard_of_partition(text_of(position.topic), (size_t)position.partition)))
            continue;
        begin_element(out); /* a topic's name needs no escaping */
        buffer_printf(out, "\"%s:%" PRId32 "\"", position.topic, position.partition);
    }
    buffer_printf(out,
                  "],\"memory_bytes\":%" PRId64 ",\"state_bytes\":%" PRId64
                  ",\"sent_bytes\":%" PRId64 "}",
                  leader->note.memory_bytes, leader->note.state_bytes, leader->note.sent_bytes);
}

static void write_instances(struct buffer *out, const struct cluster_progress *progress,
                            const struct snapshot *snapshot)
{
    buffer_append_byte(out, '[');
    uint64_t listed = 0; /* while shards move, an instance can lead an old range and a new one */
    for (size_t index = 0; index < CLUSTER_SHARDS; index++) {
        const struct shard_progress *shard = &progress->shards[index];
        if (shard->note.term == 0 || (size_t)shard->note.leader != index ||
            shards_have(listed, index))
            continue;
        uint64_t shards = shards_of(progress, shard->owner);
        listed |= shards;
        begin_element(out);
        write_instance(out, shard, shards, snapshot);
    }
    buffer_append_byte(out, ']');
}

static struct table_report *list_tables(const struct cluster_progress *progress,
                                        const struct schema *schema, struct snapshot *snapshot)
{
    struct arena *arena = &snapshot->arena;
    struct table_report *reports = arena_array(arena, schema->table_count, sizeof *reports);
    for (size_t i = 0; i < progress->input.table_count; i++) {
        const struct table_position *table = &progress->input.tables[i];
        reports[i] = (struct table_report){table->rows, table->dead_letters, progress->lags[i]};
        for (size_t number = 0; number < table->partition_count; number++) {
            snapshot->positions = arena_extend(arena, snapshot->positions, snapshot->position_count,
                                               sizeof *snapshot->positions);
            snapshot->positions[snapshot->position_count++] = (struct position){
                schema->tables[i].topic, (int32_t)number, table->partitions[number].next};
        }
    }
    return reports;
}

static void guard_keys(struct leader *leader, struct snapshot *snapshot)
{
    const struct schema *schema = &leader->instance->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (snapshot->full) {
            key_guard_destroy(leader->guards[view]);
            leader->guards[view] = key_guard_create(&schema->views[view]);
        }
        if (leader->guards[view])
            key_guard_apply(leader->guards[view], &snapshot->views[view].rows);
    }
}

static void fill_snapshot(void *context, struct snapshot *snapshot)
{
    struct leader *leader = context;
    struct instance *instance = leader->instance;
    struct error ignored; /* the last figures will do */
    progress_fetch(&leader->progress, instance->membership.client, &instance->metadata.origin,
                   ALL_SHARDS, FETCH_SECONDS, &ignored);

    struct report report = {
        .tables = list_tables(&leader->progress, &instance->pipeline->schema, snapshot),
        .views = instance->metadata.lineage->views,
        .checkpoint = instance->checkpoint,
    };
    struct buffer instances = {0};
    write_instances(&instances, &leader->progress, snapshot);
    report.instances = buffer_string(&instances);
    driver_fill_snapshot(instance->driver, &report, snapshot);
    buffer_free(&instances);
    guard_keys(leader, snapshot);
}

/* An earlier term can slip in after Redis is flushed, so being fenced is not final: it is the terms
 * that settle it. */
static bool ensure_publisher(struct leader *leader, struct error *error)
{
    const struct instance *instance = leader->instance;
    if (leader->publisher && publisher_check(leader->publisher, error))
        return true;
    leader_save(leader);
    publisher_stop(leader->publisher);
    leader->saved_count = leader->durable_count = 0;
    struct publisher_options options = {
        .url = instance->options->redis_url,
        .identity = instance->metadata.identity,
        .term = leader->term,
        .saved = buffer_text(&instance->publisher_state),
    };
    leader->publisher = publisher_start(&instance->pipeline->schema, &options, error);
    return leader->publisher;
}

/* Until it is in a checkpoint, an erasure would not outlast both this instance and Redis's data. */
static void hurry_erasures(struct leader *leader)
{
    if (publisher_stats(leader->publisher).forgotten_count <= leader->durable_count)
        return;
    struct holding *holding = &leader->instance->holdings[VIEW_SHARD];
    holding->has_changed = true;
    holding->checkpoint_due = fmin(holding->checkpoint_due, holding->rested_at);
}

void leader_publish(struct leader *leader)
{
    double now = clock_seconds();
    if (now < leader->due)
        return;
    struct error error;
    bool is_ready = ensure_publisher(leader, &error);
    if (is_ready) {
        hurry_erasures(leader);
        driver_publish(leader->publisher, fill_snapshot, leader);
    } else if (!leader->has_warned) {
        log_warning("%s; will try again", error.message);
    }
    leader->has_warned = !is_ready;
    leader->due = is_ready ? now + leader->instance->options->driver.interval
                           : clock_seconds() + RETRY_SECONDS;
}

bool leader_publish_last(struct leader *leader, struct error *error)
{
    return ensure_publisher(leader, error) &&
           driver_publish_last(leader->publisher, fill_snapshot, leader, error);
}
