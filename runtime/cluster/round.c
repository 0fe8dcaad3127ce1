/* One round: read input and messages, tick, and send what that gave. The messages, any checkpoints
 * and the positions that they reflect are committed together. */
#include "core/clock.h"
#include "runtime/cluster/instance.h"
#include "runtime/cluster/slots.h"
#include "runtime/watchdog.h"

static const double IDLE_COMMIT_SECONDS = 2, CONGESTION_CHECK_SECONDS = 0.5;

/* Otherwise the messages of an instance that is slower than the rest would pile up without bound.
 */
static bool is_cluster_congested(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    if (clock_seconds() < assignment->congestion_check_due)
        return assignment->is_cluster_congested;
    struct cluster_progress others = {};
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

enum step round_begin(struct runtime *runtime, struct error *error)
{
    struct instance *instance = instance_of(runtime);
    struct assignment *assignment = &instance->assignment;

    /* Messages come first: more input would only make more of them. */
    bool has_room = !assignment->has_message_backlog && !is_cluster_congested(instance);
    bool is_in_doubt = doubt_tables(&assignment->doubt);
    runtime->skips_input = !has_room || is_in_doubt;
    runtime->driver->ticked_at = clock_seconds();
    if (has_room && is_in_doubt && !doubt_advance(instance, runtime->cycle_seconds, error))
        return STEP_FAILED;
    return STEP_ON;
}

bool deliver_messages(struct instance *instance, struct shuffle_batch *batch, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < batch->count; i++) {
        struct shuffle_message *message = &batch->items[i];
        if (doubt_read_notice(buffer_text(&message->bytes)))
            continue;
        instance->unsaved |= shard_bit(message->shard);
        ok = remote_exchange_deliver(instance->remote, message->shard, &message->bytes) ||
             error_set(error, "topic %s, partition %zu: a message is malformed",
                       instance->metadata.origin.exchange_topic, message->shard);
    }
    shuffle_batch_free(batch);
    return ok;
}

static bool read_messages(struct instance *instance, double seconds, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    struct shuffle_batch *batch = &assignment->early_messages;
    size_t known_count = batch->count; /* the record has been fetched since these came */
    if (!shuffle_receive(assignment->shuffle, known_count ? 0 : seconds, TICK_MESSAGE_BYTES, batch,
                         error))
        return false;
    assignment->has_message_backlog = batch->byte_count >= TICK_MESSAGE_BYTES;
    for (size_t i = known_count; i < batch->count; i++) {
        if (rollout_is_behind(&instance->rollout, buffer_text(&batch->items[i].bytes)))
            return true;
    }

    for (size_t i = 0; i < batch->count; i++)
        assignment->doubt.waiting |= doubt_read_notice(buffer_text(&batch->items[i].bytes));
    uint64_t shards = assignment->shards;
    for (size_t shard; shards_take(&shards, &shard);) {
        struct shard_progress *progress = &instance->progress.shards[shard];
        progress->offset = shuffle_position(assignment->shuffle, shard);
        shuffle_update_anchor(assignment->shuffle, shard, &progress->anchor);
    }
    return deliver_messages(instance, batch, error);
}

enum step round_receive(struct runtime *runtime, struct error *error)
{
    /* A record behind the committed offsets is never read again, so its dead letter must be safe.
     */
    struct instance *instance = instance_of(runtime);
    if (runtime->has_read && !consumer_flush(runtime->consumer, error))
        return STEP_FAILED;
    if (!rollout_check_backfill(instance, error) ||
        !read_messages(instance, runtime->has_read ? 0 : runtime->cycle_seconds, error))
        return instance_retry(instance, error);
    runtime->now = is_leader(instance) ? leader_keep_time(instance) : NO_TIME;
    return STEP_ON;
}

static void note_input(struct instance *instance)
{
    const struct runtime *runtime = &instance->runtime;
    struct cluster_progress *progress = &instance->progress;
    struct arena arena = {};
    struct positions read = runtime->backfill
                                ? backfill_progress(runtime->backfill, runtime->consumer, &arena)
                                : consumer_positions(runtime->consumer, &arena);
    progress_set_input(progress, read, arena);
    const struct schema *schema = &instance->pipeline->schema;
    for (size_t table = 0; table < schema->table_count; table++)
        progress->lags[slot_of(progress->input, &schema->tables[table])] =
            consumer_table(runtime->consumer, table).lag;
}

/* Brings the progress up to the tick. Returns a digest of what must not go uncommitted. */
static uint64_t note_progress(struct instance *instance)
{
    const struct assignment *assignment = &instance->assignment;
    struct cluster_progress *progress = &instance->progress;
    note_input(instance);
    struct shard_edit edit = rollout_stage(instance);
    uint64_t doubted = doubt_tables(&assignment->doubt);
    bool has_ended =
        instance->runtime.has_input_ended && !doubted && instance->rollout.phase == EDIT_NONE;
    const uint64_t facts[] = {has_ended, doubted, assignment->has_message_backlog,
                              (uint64_t)edit.number, (uint64_t)edit.stage};
    uint64_t digest = hash_text(positions_text(&progress->arena, progress->input), 0);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        digest = hash_combine(digest, facts[i]);

    uint64_t shards = assignment->shards;
    struct shard_note *first = &progress->shards[shards_first(shards)].note;
    first->memory_bytes = (int64_t)memory_in_use();
    first->state_bytes = engine_state_bytes(instance->runtime.driver->engine);
    first->has_backlog = assignment->has_message_backlog;
    first->sent_bytes = instance->sent_bytes;
    for (size_t shard; shards_take(&shards, &shard);) {
        progress->shards[shard].doubted_tables = (int64_t)doubted;
        progress->shards[shard].edit = edit;
        progress->shards[shard].note.has_ended = has_ended;
        digest = hash_combine(digest, (uint64_t)progress->shards[shard].offset);
    }
    return digest;
}

static bool send_messages(struct instance *instance, bool *has_sent, struct error *error)
{
    struct buffer messages[CLUSTER_SHARDS] = {};
    remote_exchange_drain(instance->remote, messages);
    size_t byte_count = 0;
    bool ok = assignment_send(instance, instance->metadata.origin.exchange_topic, messages,
                              &byte_count, error);
    instance->sent_bytes += (int64_t)byte_count;
    *has_sent = byte_count > 0;
    return ok && doubt_send_notices(instance, has_sent, error);
}

enum step round_commit(struct runtime *runtime, struct error *error)
{
    struct instance *instance = instance_of(runtime);
    struct assignment *assignment = &instance->assignment;
    if (!resync_check_versions(runtime->pump, error))
        return STEP_FAILED;
    bool has_sent, has_committed = false;
    if (!send_messages(instance, &has_sent, error))
        return instance_retry(instance, error);

    uint64_t digest = note_progress(instance);
    bool has_news = has_sent || digest != assignment->committed_digest ||
                    clock_seconds() - assignment->committed_at >= IDLE_COMMIT_SECONDS;
    assignment->committed_digest = digest;
    enum step step = checkpoints_commit_due(instance, &has_committed, error);
    if (step == STEP_ON && has_news && !has_committed && !assignment_commit(instance, error))
        return instance_retry(instance, error);
    return step;
}
