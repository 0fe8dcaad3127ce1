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

struct herald {
    struct instance *instance;
    int64_t term;
    struct publisher *publisher; /* NULL until Redis has let it in */
    struct key_guard **guards;   /* per view */
    struct cluster_progress progress;
    double due;
    size_t saved_count, durable_count; /* of the users that this publisher knows to be forgotten */
    bool has_warned;
};

struct herald *herald_create(struct instance *instance, int64_t term)
{
    struct herald herald = {
        .instance = instance,
        .term = term,
        .guards = memory_zeroed(instance->pipeline->schema.view_count, sizeof(struct key_guard *)),
    };
    return memory_copy(&herald, sizeof herald);
}

void herald_destroy(struct herald *herald)
{
    if (!herald)
        return;
    publisher_stop(herald->publisher);
    for (size_t view = 0; view < herald->instance->pipeline->schema.view_count; view++)
        key_guard_destroy(herald->guards[view]);
    memory_free(herald->guards);
    arena_free(&herald->progress.arena);
    memory_free(herald);
}

bool herald_save(struct herald *herald)
{
    if (!herald->publisher)
        return false;
    struct buffer *state = &herald->instance->publisher_state;
    struct buffer before = *state;
    *state = (struct buffer){0};
    herald->saved_count = publisher_save(herald->publisher, state);
    bool has_changed = !text_equal(buffer_text(&before), buffer_text(state));
    buffer_free(&before);
    return has_changed;
}

void herald_note_checkpoint(struct herald *herald)
{
    herald->durable_count = herald->saved_count;
    if (herald->publisher)
        publisher_note_durable(herald->publisher, herald->durable_count);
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

static void guard_keys(struct herald *herald, struct snapshot *snapshot)
{
    const struct schema *schema = &herald->instance->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (snapshot->full) {
            key_guard_destroy(herald->guards[view]);
            herald->guards[view] = key_guard_create(&schema->views[view]);
        }
        if (herald->guards[view])
            key_guard_apply(herald->guards[view], &snapshot->views[view].rows);
    }
}

static void fill_snapshot(void *context, struct snapshot *snapshot)
{
    struct herald *herald = context;
    struct instance *instance = herald->instance;
    struct error ignored; /* the last figures will do */
    progress_fetch(&herald->progress, instance->membership.client, &instance->charter.origin,
                   ALL_SHARDS, FETCH_SECONDS, &ignored);

    struct report report = {
        .tables = list_tables(&herald->progress, &instance->pipeline->schema, snapshot),
        .views = instance->charter.lineage->views,
        .checkpoint = instance->checkpoint,
    };
    struct buffer instances = {0};
    write_instances(&instances, &herald->progress, snapshot);
    report.instances = buffer_string(&instances);
    driver_fill_snapshot(instance->driver, &report, snapshot);
    buffer_free(&instances);
    guard_keys(herald, snapshot);
}

/* An earlier term can slip in after Redis is flushed, so being fenced is not final: it is the terms
 * that settle it. */
static bool ensure_publisher(struct herald *herald, struct error *error)
{
    const struct instance *instance = herald->instance;
    if (herald->publisher && publisher_check(herald->publisher, error))
        return true;
    herald_save(herald);
    publisher_stop(herald->publisher);
    herald->saved_count = herald->durable_count = 0;
    struct publisher_options options = {
        .url = instance->options->redis_url,
        .identity = instance->charter.identity,
        .term = herald->term,
        .saved = buffer_text(&instance->publisher_state),
    };
    herald->publisher = publisher_start(&instance->pipeline->schema, &options, error);
    return herald->publisher;
}

/* Until it is in a checkpoint, an erasure would not outlast both this instance and Redis's data. */
static void hurry_erasures(struct herald *herald)
{
    if (publisher_stats(herald->publisher).forgotten_count <= herald->durable_count)
        return;
    struct holding *holding = &herald->instance->holdings[VIEW_SHARD];
    holding->has_changed = true;
    holding->checkpoint_due = fmin(holding->checkpoint_due, holding->rested_at);
}

void herald_publish(struct herald *herald)
{
    double now = clock_seconds();
    if (now < herald->due)
        return;
    struct error error;
    bool is_ready = ensure_publisher(herald, &error);
    if (is_ready) {
        hurry_erasures(herald);
        driver_publish(herald->publisher, fill_snapshot, herald);
    } else if (!herald->has_warned) {
        log_warning("%s; will try again", error.message);
    }
    herald->has_warned = !is_ready;
    herald->due = is_ready ? now + herald->instance->options->driver.interval
                           : clock_seconds() + RETRY_SECONDS;
}

bool herald_publish_last(struct herald *herald, struct error *error)
{
    return ensure_publisher(herald, error) &&
           driver_publish_last(herald->publisher, fill_snapshot, herald, error);
}
