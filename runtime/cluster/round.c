/* One round: read input and messages, tick, and send what that gave. The messages, any checkpoints
 * and the positions that they reflect are committed together. */
#include <math.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"
#include "runtime/watchdog.h"

/* A change takes a round per operator. While they keep up, instances run this many rounds in an
 * interval. When behind they read for longer, which adds up more rows before they are sent. */
enum { ROUNDS_PER_INTERVAL = 4 };
static const double CATCH_UP_SECONDS = 2;

/* Spreads checkpoints over rounds. */
enum { ROUND_CHECKPOINT_BYTES = 32 << 20 };

static const double IDLE_COMMIT_SECONDS = 2, TRIM_SECONDS = 5;
static const double CONGESTION_CHECK_SECONDS = 0.5, WATERMARK_SECONDS = 0.5;

/* After a checkpoint, none is hurried for this many times as long as it took. */
static const double REST_FACTOR = 4;

static int64_t count_records(const struct instance *instance, int64_t *lag)
{
    int64_t records = *lag = 0;
    for (size_t table = 0; table < instance->pipeline->schema.table_count; table++) {
        struct table_status status = consumer_table(instance->assignment.consumer, table);
        records += status.records;
        *lag += status.lag;
    }
    return records;
}

static bool read_input(struct instance *instance, double seconds, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    int64_t lag;
    int64_t before = count_records(instance, &lag);
    instance->driver->ticked_at = clock_seconds();
    enum read_result result = driver_pump(instance->driver, seconds, error);
    assignment->has_input_ended = result == READ_END;
    int64_t taken = count_records(instance, &lag) - before;
    assignment->is_input_behind = taken > 0 && lag > taken;

    /* A record behind the committed offsets is never read again, so its dead letter must be safe.
     */
    return result != READ_FAILED && consumer_maintain(assignment->consumer, error) &&
           consumer_flush(assignment->consumer, error);
}

/* Otherwise the messages of an instance that is slower than the rest would pile up without bound.
 */
static bool is_cluster_congested(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    if (clock_seconds() < assignment->congestion_check_due)
        return assignment->is_cluster_congested;
    struct cluster_progress others = {0};
    struct error ignored; /* the round's own commit will meet the same trouble */
    if (assignment->shards != ALL_SHARDS)
        progress_fetch(&others, instance->membership.client, &instance->metadata.origin,
                       ~assignment->shards, CONGESTION_CHECK_SECONDS, &ignored);
    assignment->is_cluster_congested = false;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        assignment->is_cluster_congested |= others.shards[shard].note.has_backlog != 0;
    arena_free(&others.arena);
    assignment->congestion_check_due = clock_seconds() + CONGESTION_CHECK_SECONDS;
    return assignment->is_cluster_congested;
}

static bool read_messages(struct instance *instance, double seconds, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    struct shuffle_batch bag = {0};
    bool ok = shuffle_receive(assignment->shuffle, seconds, TICK_MESSAGE_BYTES, &bag, error);
    assignment->has_message_backlog = bag.byte_count >= TICK_MESSAGE_BYTES;
    for (size_t i = 0; i < bag.count; i++)
        assignment->doubt.waiting |= doubt_read_notice(buffer_text(&bag.items[i].bytes));
    ok = ok && deliver_messages(instance, &bag, error);
    shuffle_batch_free(&bag);
    return ok;
}

/* One instance keeps the clock. It stops with the input, or the messages never would. */
static int64_t read_clock(struct instance *instance)
{
    if (!instance->leader || (clock_seconds() < instance->clock_due) ||
        (instance->assignment.has_input_ended &&
         instance->progress.shards[VIEW_SHARD].note.has_ended))
        return NO_TIME;
    instance->clock_due = clock_seconds() + instance->options->driver.interval;
    return clock_utc_micros();
}

static bool has_dedupe(const struct schema *schema)
{
    bool any = false;
    for (size_t table = 0; table < schema->table_count; table++)
        any |= schema->tables[table].dedupe_column != NO_COLUMN;
    return any;
}

/* One instance finds the watermarks, from what all have committed. The messages of those records is
 * in Kafka already, so each shard gets it first. Like the clock, they stop with the input. */
static void advance_watermarks(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    if (!instance->leader || clock_seconds() < assignment->watermarks_due ||
        !has_dedupe(&instance->pipeline->schema))
        return;
    struct cluster_progress all = {0};
    struct error ignored; /* the round's own commit will meet the same trouble */
    if (progress_fetch(&all, instance->membership.client, &instance->metadata.origin, ALL_SHARDS,
                       WATERMARK_SECONDS, &ignored)) {
        bool has_input_ended = true;
        for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
            has_input_ended &= all.shards[shard].note.has_ended != 0;
        if (!has_input_ended)
            driver_advance_watermarks(instance->driver, &all.input);
    }
    arena_free(&all.arena);
    assignment->watermarks_due = clock_seconds() + WATERMARK_SECONDS;
}

/* Sends buffers[shard] to each shard, and frees them all. */
static bool send_all(struct instance *instance, const char *topic, struct buffer *buffers,
                     size_t *byte_count, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    bool ok = true;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        *byte_count += buffers[shard].length;
        ok = ok && shuffle_send(assignment->producer, topic, shards_first(assignment->shards),
                                shard, buffer_text(&buffers[shard]), error);
        buffer_free(&buffers[shard]);
    }
    return ok;
}

/* Brings the progress up to the tick. Returns a digest of what must not go uncommitted. */
static uint64_t note_progress(struct instance *instance)
{
    const struct assignment *assignment = &instance->assignment;
    struct cluster_progress *progress = &instance->progress;
    struct buffer saved = {0};
    consumer_save(assignment->consumer, &saved);
    uint64_t digest = hash_text(buffer_text(&saved), assignment->has_input_ended);
    uint64_t doubted = doubt_tables(&assignment->doubt);
    digest = hash_combine(hash_combine(digest, doubted), assignment->has_message_backlog);

    struct error impossible;
    arena_reset(&progress->arena);
    positions_read(arena_text(&progress->arena, buffer_text(&saved)), &progress->arena,
                   &progress->input, &impossible);
    buffer_free(&saved);
    progress->lags = arena_array(&progress->arena, progress->input.table_count, sizeof(int64_t));
    for (size_t table = 0; table < progress->input.table_count; table++)
        progress->lags[table] = consumer_table(assignment->consumer, table).lag;

    uint64_t shards = assignment->shards;
    struct shard_note *first = &progress->shards[shards_first(shards)].note;
    first->memory_bytes = (int64_t)memory_in_use();
    first->state_bytes = remote_exchange_state_bytes(instance->remote);
    first->has_backlog = assignment->has_message_backlog;
    first->sent_bytes = instance->sent_bytes;
    for (size_t shard; shards_take(&shards, &shard);) {
        progress->shards[shard].offset = shuffle_position(assignment->shuffle, shard);
        shuffle_update_witness(assignment->shuffle, shard, &progress->shards[shard].witness);
        progress->shards[shard].doubted_tables = (int64_t)doubted;
        progress->shards[shard].note.has_ended = assignment->has_input_ended && !doubted;
        digest = hash_combine(digest, (uint64_t)progress->shards[shard].offset);
    }
    return digest;
}

static bool is_checkpoint_due(struct instance *instance, size_t shard, bool is_urgent)
{
    struct holding *holding = &instance->holdings[shard];
    if (!is_urgent && clock_seconds() < holding->checkpoint_due)
        return false;
    if (shard == VIEW_SHARD && leader_save(instance->leader))
        holding->has_changed = true;
    if (!holding->has_changed)
        holding->checkpoint_due = clock_seconds() + instance->options->checkpoint_interval;
    return holding->has_changed;
}

struct saving {
    const struct instance *instance;
    size_t shards[CLUSTER_SHARDS];
    size_t count;
    struct buffer images[CLUSTER_SHARDS];
};

static void save_task(void *context, size_t task, size_t worker)
{
    (void)worker;
    struct saving *saving = context;
    size_t shard = saving->shards[task];
    shard_image_write(&saving->images[shard], saving->instance->remote, shard,
                      buffer_text(&saving->instance->publisher_state));
}

/* Removes from the set, which is not empty, the shard whose checkpoint is due first. */
static size_t take_most_overdue(const struct instance *instance, uint64_t *shards)
{
    size_t first = shards_first(*shards);
    uint64_t rest = *shards;
    for (size_t shard; shards_take(&rest, &shard);) {
        if (instance->holdings[shard].checkpoint_due < instance->holdings[first].checkpoint_due)
            first = shard;
    }
    *shards &= ~shard_bit(first);
    return first;
}

static void choose_checkpoints(struct instance *instance, bool is_urgent, struct saving *saving)
{
    uint64_t shards = instance->assignment.shards;
    size_t shard_bytes = (size_t)remote_exchange_state_bytes(instance->remote) /
                         (size_t)__builtin_popcountll(shards);
    while (shards && saving->count * shard_bytes < ROUND_CHECKPOINT_BYTES) {
        size_t shard = take_most_overdue(instance, &shards);
        if (is_checkpoint_due(instance, shard, is_urgent))
            saving->shards[saving->count++] = shard;
    }
}

/* Only its owner commits to a shard's partition, so the first message from its present end on will
 * be this checkpoint. */
static bool send_checkpoints(struct instance *instance, struct saving *saving, struct error *error)
{
    const char *topic = instance->metadata.state_topic;
    int64_t ends[CLUSTER_SHARDS];
    if (!topic_find_offsets(producer_client(instance->assignment.producer), topic,
                            RD_KAFKA_OFFSET_END, KAFKA_PATIENCE_SECONDS, ends, CLUSTER_SHARDS,
                            error))
        return false;
    pool_run(instance->driver->pool, saving->count, save_task, saving);
    for (size_t i = 0; i < saving->count; i++) {
        size_t index = saving->shards[i];
        struct shard_progress *shard = &instance->progress.shards[index];
        shard->note.checkpoint_at = ends[index];
        shard->note.checkpoint_offset = shard->offset;
        instance->holdings[index] = (struct holding){
            .checkpoint_due = clock_seconds() + instance->options->checkpoint_interval,
            .checkpoint_bytes = saving->images[index].length,
        };
    }
    return send_all(instance, topic, saving->images, &(size_t){0}, error);
}

/* Deletes what the committed checkpoints stand in for. If that fails, the next will see to it. */
static void trim(const struct instance *instance, const struct saving *saving)
{
    const struct metadata *metadata = &instance->metadata;
    rd_kafka_topic_partition_list_t *offsets = rd_kafka_topic_partition_list_new(0);
    for (size_t i = 0; i < saving->count; i++) {
        int32_t shard = (int32_t)saving->shards[i];
        const struct shard_note *note = &instance->progress.shards[shard].note;
        rd_kafka_topic_partition_list_add(offsets, metadata->state_topic, shard)->offset =
            note->checkpoint_at;
        rd_kafka_topic_partition_list_add(offsets, metadata->origin.exchange_topic, shard)->offset =
            note->checkpoint_offset;
    }
    struct error error;
    if (!topics_trim(producer_client(instance->assignment.producer), offsets, TRIM_SECONDS, &error))
        log_warning("%s", error.message);
    rd_kafka_topic_partition_list_destroy(offsets);
}

/* Ordinary rounds succeed in between, so these failures have a count of their own. */
static enum outcome fail_checkpoints(struct instance *instance, const struct saving *saving,
                                     struct error *error)
{
    for (size_t i = 0; i < saving->count; i++) {
        if (++instance->checkpoint_failures[saving->shards[i]] < FAILURES_MAX)
            continue;
        struct error cause = *error;
        error_set(error,
                  "%s. The checkpoint of shard %zu has failed %d times in a row; if it takes too "
                  "long to upload, raise -X transaction.timeout.ms",
                  cause.message, saving->shards[i], FAILURES_MAX);
        return OUTCOME_FATAL;
    }
    return OUTCOME_RETRY;
}

static enum outcome commit_with_checkpoints(struct instance *instance, struct saving *saving,
                                            struct error *error)
{
    double started = clock_seconds();
    if (!send_checkpoints(instance, saving, error) || !assignment_commit(instance, error))
        return fail_checkpoints(instance, saving, error);
    trim(instance, saving);

    double seconds = clock_seconds() - started;
    for (size_t i = 0; i < saving->count; i++) {
        instance->checkpoint_failures[saving->shards[i]] = 0;
        instance->holdings[saving->shards[i]].rested_at = clock_seconds() + REST_FACTOR * seconds;
        if (saving->shards[i] == VIEW_SHARD)
            leader_note_checkpoint(instance->leader);
    }
    instance->checkpoint = (struct checkpoint_stats){clock_utc_micros(), 0, seconds, seconds};
    uint64_t shards = instance->held;
    for (size_t shard; shards_take(&shards, &shard);)
        instance->checkpoint.bytes += instance->holdings[shard].checkpoint_bytes;
    return OUTCOME_DONE;
}

static enum outcome commit(struct instance *instance, bool has_sent, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    uint64_t digest = note_progress(instance);
    bool has_news = has_sent || digest != assignment->committed_digest ||
                    clock_seconds() - assignment->committed_at >= IDLE_COMMIT_SECONDS;
    assignment->committed_digest = digest;

    struct saving saving = {.instance = instance};
    choose_checkpoints(instance, false, &saving);
    if (saving.count > 0)
        return commit_with_checkpoints(instance, &saving, error);
    return !has_news || assignment_commit(instance, error) ? OUTCOME_DONE : OUTCOME_RETRY;
}

enum outcome round_run(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    if (shuffle_is_interrupted(
            assignment->shuffle)) { /* a new assignment checks the logs, and keeps the state */
        assignment_end(instance);
        if (!assignment_begin(instance, error))
            return OUTCOME_RETRY;
    }
    double seconds = instance->options->driver.interval / ROUNDS_PER_INTERVAL;
    double reading = assignment->is_input_behind ? fmax(seconds, CATCH_UP_SECONDS) : seconds;

    /* Messages come first: more input would only make more of it. */
    bool is_in_doubt = doubt_tables(&assignment->doubt);
    bool has_room = (is_in_doubt || !assignment->has_input_ended) &&
                    !assignment->has_message_backlog && !is_cluster_congested(instance);
    bool reads_input = has_room && !is_in_doubt;
    if (has_room && !(is_in_doubt ? doubt_advance : read_input)(instance, reading, error))
        return OUTCOME_FATAL;
    if (!read_messages(instance, reads_input ? 0 : seconds, error))
        return OUTCOME_RETRY;

    advance_watermarks(instance);
    engine_tick(instance->driver->engine, read_clock(instance));
    if (!resync_check_versions(instance->driver, assignment->consumer, error))
        return OUTCOME_FATAL;
    struct buffer messages[CLUSTER_SHARDS] = {0};
    remote_exchange_drain(instance->remote, messages);
    size_t byte_count = 0;
    bool ok =
        send_all(instance, instance->metadata.origin.exchange_topic, messages, &byte_count, error);
    instance->sent_bytes += (int64_t)byte_count;
    bool has_sent = byte_count > 0;
    ok = ok && doubt_send_notices(instance, &has_sent, error);
    return ok ? commit(instance, has_sent, error) : OUTCOME_RETRY;
}

bool round_checkpoint_all(struct instance *instance, struct error *error)
{
    for (;;) {
        struct saving saving = {.instance = instance};
        choose_checkpoints(instance, true, &saving);
        if (saving.count == 0)
            return true;
        if (commit_with_checkpoints(instance, &saving, error) != OUTCOME_DONE)
            return false;
    }
}
