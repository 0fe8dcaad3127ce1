/* A shard is its last checkpoint, and the messages that it has taken since. */
#include "core/clock.h"
#include "runtime/cluster/instance.h"
#include "runtime/cluster/shard_image.h"
#include "runtime/signals.h"

/* Bounds the memory of checkpoints on their way in. */
enum { SHARDS_LOADED_AT_ONCE = 8 };

static const double PATIENCE_SECONDS = 300, POLL_SECONDS = 0.1;

/* Receives until the spans end or the batch holds `byte_limit`. */
static bool await_messages(struct shuffle_reader *shuffle, size_t byte_limit,
                           struct shuffle_batch *batch, struct error *error)
{
    double deadline = clock_seconds() + PATIENCE_SECONDS;
    while (!shuffle_at_end(shuffle) && batch->byte_count < byte_limit) {
        if (stop_requested() || clock_seconds() > deadline)
            return error_set(error, "gave up waiting for the shards' state");
        if (shuffle_is_interrupted(shuffle))
            return error_set(error, "a broker went away while it sent the shards' state");
        if (!shuffle_receive(shuffle, POLL_SECONDS, byte_limit, batch, error))
            return false;
    }
    return true;
}

struct loading {
    struct instance *instance;
    struct buffer *publisher;
    struct shuffle_batch images;
    atomic_bool failed;
};

static void load_task(void *context, size_t task, size_t)
{
    struct loading *loading = context;
    struct instance *instance = loading->instance;
    struct shuffle_message *image = &loading->images.items[task];
    instance->checkpoint_bytes[image->shard] = image->bytes.length;
    if (!shard_image_load(instance->runtime.driver->engine, image->shard,
                          buffer_text(&image->bytes), loading->publisher))
        loading->failed = true;
    buffer_free(&image->bytes);
}

static bool load_checkpoints(struct instance *instance, uint64_t shards, struct buffer *publisher,
                             struct error *error)
{
    struct shuffle_reader *shuffle = instance->assignment.shuffle;
    const char *topic = instance->metadata.state_topic;
    bool ok = true;
    while (ok && shards) {
        struct shuffle_span spans[CLUSTER_SHARDS];
        uint64_t some = 0;
        for (size_t count = 0, shard;
             count < SHARDS_LOADED_AT_ONCE && shards_take(&shards, &shard);) {
            int64_t start = instance->progress.shards[shard].note.checkpoint_at;
            if (start == NO_CHECKPOINT)
                continue;
            spans[shard] = (struct shuffle_span){start, SHUFFLE_ONE_MESSAGE};
            some |= shard_bit(shard);
            count++;
        }
        struct loading loading = {instance, .publisher = publisher};
        ok = !some || (shuffle_seek(shuffle, topic, some, spans, error) &&
                       await_messages(shuffle, SIZE_MAX, &loading.images, error));
        if (ok)
            pool_run(instance->runtime.driver->pool, loading.images.count, load_task, &loading);
        if (loading.failed)
            ok = error_set(error, "topic %s holds a malformed checkpoint", topic);
        shuffle_batch_free(&loading.images);
    }
    return ok;
}

/* What these messages gave rise to was committed long ago, so it is dropped. */
static bool replay(struct instance *instance, uint64_t shards, struct error *error)
{
    struct shuffle_reader *shuffle = instance->assignment.shuffle;
    struct shuffle_span spans[CLUSTER_SHARDS];
    for (size_t index = 0; index < CLUSTER_SHARDS; index++) {
        const struct shard_progress *shard = &instance->progress.shards[index];
        spans[index] = (struct shuffle_span){shard->note.checkpoint_offset, shard->offset};
    }
    struct shuffle_batch batch = {};
    bool ok = shuffle_seek(shuffle, instance->metadata.origin.exchange_topic, shards, spans, error);
    while (ok && !shuffle_at_end(shuffle)) {
        ok = await_messages(shuffle, TICK_MESSAGE_BYTES, &batch, error);
        if (ok && batch.count > 0 && (ok = deliver_messages(instance, &batch, error))) {
            engine_tick(instance->runtime.driver->engine, NO_TIME);
            remote_exchange_drain(instance->remote, NULL);
        }
    }
    shuffle_batch_free(&batch);
    return ok;
}

static void become_leader(struct instance *instance, struct text saved)
{
    struct runtime *runtime = &instance->runtime;
    struct publisher_options options = {
        .url = runtime->options->redis_url,
        .identity = instance->metadata.identity,
        .term = instance->progress.shards[VIEW_SHARD].note.term,
        .saved = saved,
    };
    runtime->publishing = publishing_create(&instance->pipeline->schema, options);
    runtime->publishing->rest_seconds = runtime->options->interval;
}

bool restore_shards(struct instance *instance, uint64_t shards, struct error *error)
{
    size_t shard;
    for (uint64_t rest = shards; shards_take(&rest, &shard);) {
        schedule_reset(&instance->schedule, shard);
        instance->checkpoint_bytes[shard] = 0;
    }
    instance->held |= shards;
    instance->unsaved &= ~shards;
    struct buffer publisher = {};
    bool ok =
        load_checkpoints(instance, shards, &publisher, error) && replay(instance, shards, error);
    if (ok && shards_have(shards, VIEW_SHARD))
        become_leader(instance, buffer_text(&publisher));
    buffer_free(&publisher);
    return ok;
}
