/* Each shard has checkpoints of its own, which go to the state topic in a round's transaction. */
#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"
#include "runtime/cluster/shard_image.h"

/* Spreads checkpoints over rounds. */
enum { ROUND_CHECKPOINT_BYTES = 32 << 20 };

static const double TRIM_SECONDS = 5;

struct saving {
    const struct instance *instance;
    size_t shards[CLUSTER_SHARDS];
    size_t count;
    struct buffer images[CLUSTER_SHARDS];
};

static void save_task(void *context, size_t task, size_t)
{
    struct saving *saving = context;
    const struct runtime *runtime = &saving->instance->runtime;
    size_t shard = saving->shards[task];
    struct text publisher =
        shard == VIEW_SHARD ? buffer_text(&runtime->publishing->saved) : (struct text){};
    shard_image_write(&saving->images[shard], runtime->driver->engine, shard, publisher);
}

static void choose_shards(struct instance *instance, bool is_urgent, struct saving *saving)
{
    /* Until it is in a checkpoint, an erasure would not outlast both this instance and Redis's
     * data. */
    struct publishing *publishing = instance->runtime.publishing;
    if (publishing && publishing_awaits_checkpoint(publishing)) {
        instance->unsaved |= shard_bit(VIEW_SHARD);
        schedule_hurry(&instance->schedule, VIEW_SHARD);
    }

    uint64_t shards = instance->assignment.shards;
    size_t shard_bytes = (size_t)engine_state_bytes(instance->runtime.driver->engine) /
                         (size_t)__builtin_popcountll(shards);
    for (size_t shard; saving->count * shard_bytes < ROUND_CHECKPOINT_BYTES &&
                       schedule_take_due(&instance->schedule, &shards, is_urgent, &shard);) {
        if (shard == VIEW_SHARD && publishing_save(publishing))
            instance->unsaved |= shard_bit(shard);
        if (shards_have(instance->unsaved, shard))
            saving->shards[saving->count++] = shard;
        else
            schedule_reset(&instance->schedule, shard);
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
    pool_run(instance->runtime.driver->pool, saving->count, save_task, saving);
    for (size_t i = 0; i < saving->count; i++) {
        size_t index = saving->shards[i];
        struct shard_progress *shard = &instance->progress.shards[index];
        shard->note.checkpoint_at = ends[index];
        shard->note.checkpoint_offset = shard->offset;
        instance->unsaved &= ~shard_bit(index);
        instance->checkpoint_bytes[index] = saving->images[index].length;
    }
    return assignment_send(instance, topic, saving->images, &(size_t){}, error);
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

static bool commit_shards(struct instance *instance, struct saving *saving, struct error *error)
{
    double started = clock_seconds();
    if (!send_checkpoints(instance, saving, error) || !assignment_commit(instance, error))
        return false;
    trim(instance, saving);

    double seconds = clock_seconds() - started;
    for (size_t i = 0; i < saving->count; i++) {
        instance->checkpoint_failures[saving->shards[i]] = 0;
        schedule_note_saved(&instance->schedule, saving->shards[i], seconds);
        if (saving->shards[i] == VIEW_SHARD)
            publishing_note_durable(instance->runtime.publishing);
    }
    instance->checkpoint = (struct checkpoint_stats){clock_utc_micros(), 0, seconds, seconds};
    uint64_t shards = instance->held;
    for (size_t shard; shards_take(&shards, &shard);)
        instance->checkpoint.bytes += instance->checkpoint_bytes[shard];
    return true;
}

/* Ordinary rounds succeed in between, so these failures have a count of their own. */
static enum step fail_checkpoints(struct instance *instance, const struct saving *saving,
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
        return STEP_FAILED;
    }
    return instance_retry(instance, error);
}

enum step checkpoints_commit_due(struct instance *instance, bool *has_committed,
                                 struct error *error)
{
    struct saving saving = {.instance = instance};
    choose_shards(instance, false, &saving);
    *has_committed = saving.count > 0;
    if (saving.count > 0 && !commit_shards(instance, &saving, error))
        return fail_checkpoints(instance, &saving, error);
    return STEP_ON;
}

bool checkpoints_commit_all(struct instance *instance, struct error *error)
{
    for (;;) {
        struct saving saving = {.instance = instance};
        choose_shards(instance, true, &saving);
        if (saving.count == 0)
            return true;
        if (!commit_shards(instance, &saving, error))
            return false;
    }
}
