/* Taking up a grant: silence the shards' last owners, claim the shards, and load those that are not
 * in memory already. */
#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"

/* Bounds the memory of checkpoints on their way in. */
enum { SHARDS_LOADED_AT_ONCE = 8 };

/* Long enough for Kafka to abort a transaction that nobody fenced. */
static const double PATIENCE_SECONDS = 60;
static const double POLL_SECONDS = 0.1;

static const struct kafka_property PRODUCER_TUNINGS[] = {
    {"transaction.timeout.ms", "30000"},
    {"compression.codec", "lz4"},
    {NULL, NULL},
};

/* Opening it aborts what the last producer with that leader left open, and bars it for good. */
static struct producer *open_producer(const struct instance *instance, size_t leader,
                                      struct error *error)
{
    struct kafka_settings settings = instance->options->source.kafka;
    settings.tunings = PRODUCER_TUNINGS;
    struct buffer id = {0};
    buffer_printf(&id, "%s-shard-%zu", instance->metadata.group, leader);
    struct producer *producer = producer_open(&settings, buffer_string(&id), error);
    buffer_free(&id);
    return producer;
}

/* The group's generation already keeps a former owner from committing. But its open transaction
 * would hold up every reader until it timed out. Each is ended by the new owner of its leader. */
static bool fence_former_owners(struct instance *instance, struct error *error)
{
    uint64_t shards = instance->assignment.shards;
    struct cluster_progress last = {0};
    bool ok = progress_fetch(&last, instance->membership.client, &instance->metadata.origin, shards,
                             KAFKA_PATIENCE_SECONDS, error);
    shards &= shards - 1; /* its own producer sees to the first */
    for (size_t shard; ok && shards_take(&shards, &shard);) {
        if ((size_t)last.shards[shard].note.leader != shard)
            continue;
        struct producer *producer = open_producer(instance, shard, error);
        ok = producer;
        producer_close(producer);
    }
    arena_free(&last.arena);
    return ok;
}

static void drop_shards(struct instance *instance, uint64_t shards)
{
    instance->held &= ~shards;
    if (shards_have(shards, VIEW_SHARD)) {
        leader_destroy(instance->leader);
        instance->leader = NULL;
        buffer_free(&instance->publisher_state);
    }
    for (size_t shard; shards_take(&shards, &shard);)
        remote_exchange_clear(instance->remote, shard);
}

/* Keeps in memory only the shards that nobody else has claimed since. */
static bool learn_progress(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    int64_t terms[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        terms[shard] = instance->progress.shards[shard].note.term;
    if (!progress_fetch(&instance->progress, shuffle_reader_client(assignment->shuffle),
                        &instance->metadata.origin, assignment->shards, PATIENCE_SECONDS, error))
        return false;
    uint64_t stale = ~assignment->shards;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        if (terms[shard] != instance->progress.shards[shard].note.term)
            stale |= shard_bit(shard);
    }
    drop_shards(instance, instance->held & stale);
    return true;
}

bool assignment_commit(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    rd_kafka_topic_partition_list_t *offsets =
        progress_offsets(&instance->progress, &instance->metadata.origin, assignment->shards);
    if (assignment
            ->consumer) /* before that, the topics may be gone, which would fail every claim */
        progress_show_input(&instance->progress, assignment->shards, offsets);
    bool ok =
        producer_send_offsets(assignment->producer, offsets, instance->membership.proof, error) &&
        producer_commit(assignment->producer, error);
    rd_kafka_topic_partition_list_destroy(offsets);
    assignment->committed_at = clock_seconds();
    return ok;
}

static bool claim(struct instance *instance, struct error *error)
{
    uint64_t shards = instance->assignment.shards;
    int64_t leader = (int64_t)shards_first(shards);
    for (size_t index; shards_take(&shards, &index);) {
        struct shard_progress *shard = &instance->progress.shards[index];
        instance->assignment.doubt.waiting |= (uint64_t)shard->doubted_tables;
        memcpy(shard->owner, instance->name, sizeof shard->owner);
        shard->note = (struct shard_note){.term = shard->note.term + 1,
                                          .leader = leader,
                                          .checkpoint_at = shard->note.checkpoint_at,
                                          .checkpoint_offset = shard->note.checkpoint_offset};
    }
    return assignment_commit(instance, error);
}

static bool check_mail(const struct instance *instance, struct error *error)
{
    int64_t positions[CLUSTER_SHARDS];
    struct shuffle_witness witnesses[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        positions[shard] = instance->progress.shards[shard].offset;
        witnesses[shard] = instance->progress.shards[shard].witness;
    }
    return shuffle_check_logs(&instance->options->source.kafka,
                              instance->metadata.origin.exchange_topic, instance->assignment.shards,
                              positions, witnesses, error);
}

/* Receives until the spans end or the bag holds `byte_limit`. */
static bool await_messages(struct shuffle_reader *shuffle, size_t byte_limit,
                           struct shuffle_batch *bag, struct error *error)
{
    double deadline = clock_seconds() + 5 * PATIENCE_SECONDS;
    while (!shuffle_at_end(shuffle) && bag->byte_count < byte_limit) {
        if (stop_requested() || clock_seconds() > deadline)
            return error_set(error, "gave up waiting for the shards' state");
        if (shuffle_is_interrupted(shuffle))
            return error_set(error, "a broker went away while it sent the shards' state");
        if (!shuffle_receive(shuffle, POLL_SECONDS, byte_limit, bag, error))
            return false;
    }
    return true;
}

struct loading {
    struct instance *instance;
    struct shuffle_batch images;
    atomic_bool failed;
};

static void load_task(void *context, size_t task, size_t worker)
{
    (void)worker;
    struct loading *loading = context;
    struct instance *instance = loading->instance;
    struct shuffle_message *image = &loading->images.items[task];
    instance->holdings[image->shard].checkpoint_bytes = image->bytes.length;
    if (!shard_image_load(instance->remote, image->shard, buffer_text(&image->bytes),
                          &instance->publisher_state))
        loading->failed = true;
    buffer_free(&image->bytes);
}

static bool load_checkpoints(struct instance *instance, uint64_t shards, struct error *error)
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
        struct loading loading = {.instance = instance};
        ok = !some || (shuffle_seek(shuffle, topic, some, spans, error) &&
                       await_messages(shuffle, SIZE_MAX, &loading.images, error));
        if (ok)
            pool_run(instance->driver->pool, loading.images.count, load_task, &loading);
        if (loading.failed)
            ok = error_set(error, "topic %s holds a malformed checkpoint", topic);
        shuffle_batch_free(&loading.images);
    }
    return ok;
}

bool deliver_messages(struct instance *instance, struct shuffle_batch *bag, struct error *error)
{
    bool ok = true;
    for (size_t i = 0; ok && i < bag->count; i++) {
        struct shuffle_message *message = &bag->items[i];
        if (doubt_read_notice(buffer_text(&message->bytes)))
            continue;
        instance->holdings[message->shard].has_changed = true;
        ok = remote_exchange_deliver(instance->remote, message->shard, &message->bytes) ||
             error_set(error, "topic %s, partition %zu: a message is malformed",
                       instance->metadata.origin.exchange_topic, message->shard);
    }
    shuffle_batch_free(bag);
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
    struct shuffle_batch bag = {0};
    bool ok = shuffle_seek(shuffle, instance->metadata.origin.exchange_topic, shards, spans, error);
    while (ok && !shuffle_at_end(shuffle)) {
        ok = await_messages(shuffle, TICK_MESSAGE_BYTES, &bag, error);
        if (ok && bag.count > 0 && (ok = deliver_messages(instance, &bag, error))) {
            engine_tick(instance->driver->engine, NO_TIME);
            remote_exchange_drain(instance->remote, NULL);
        }
    }
    shuffle_batch_free(&bag);
    return ok;
}

static bool load_shards(struct instance *instance, uint64_t shards, struct error *error)
{
    size_t shard;
    for (uint64_t rest = shards; shards_take(&rest, &shard);)
        instance->holdings[shard] = (struct holding){
            .checkpoint_due = clock_seconds() + instance->options->checkpoint_interval};
    instance->held |= shards;
    if (!load_checkpoints(instance, shards, error) || !replay(instance, shards, error))
        return false;
    if (shards_have(shards, VIEW_SHARD))
        instance->leader = leader_create(instance, instance->progress.shards[VIEW_SHARD].note.term);
    return true;
}

static bool start_reading(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    struct shuffle_span spans[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        spans[shard] =
            (struct shuffle_span){instance->progress.shards[shard].offset, SHUFFLE_NO_END};
    if (!shuffle_seek(assignment->shuffle, instance->metadata.origin.exchange_topic,
                      assignment->shards, spans, error))
        return false;

    struct buffer positions = {0};
    positions_write(&positions, instance->progress.input);
    struct consumer_options source = instance->options->source;
    source.shards = assignment->shards;
    source.resume = buffer_text(&positions);
    assignment->consumer = consumer_open(&instance->pipeline->schema, &source, error);
    buffer_free(&positions);
    driver_read_topics(instance->driver, assignment->consumer, instance->options->exits_at_end);
    return assignment->consumer;
}

bool assignment_begin(struct instance *instance, struct error *error)
{
    double started = clock_seconds();
    struct assignment *assignment = &instance->assignment;
    uint64_t shards = assignment->shards = instance->membership.shards;
    assignment->producer = open_producer(instance, shards_first(shards), error);
    if (!assignment->producer || !fence_former_owners(instance, error))
        return false;
    assignment->shuffle =
        shuffle_reader_open(&instance->options->source.kafka, instance->metadata.group, error);
    if (!assignment->shuffle || !learn_progress(instance, error) || !claim(instance, error))
        return false;

    instance->failure_count++; /* until a round succeeds */
    uint64_t gained = shards & ~instance->held;
    if (!check_mail(instance, error) || !load_shards(instance, gained, error) ||
        !start_reading(instance, error))
        return false;
    int count = __builtin_popcountll(shards);
    log_info("serving shards %zu to %zu, after loading %d of them in %.2f s", shards_first(shards),
             shards_first(shards) + (size_t)count - 1, __builtin_popcountll(gained),
             clock_seconds() - started);
    return true;
}

void assignment_end(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    resync_close(assignment->doubt.resync);
    if (assignment->consumer)
        driver_read_topics(instance->driver, NULL, false);
    producer_close(assignment->producer);
    consumer_close(assignment->consumer);
    shuffle_reader_close(assignment->shuffle);
    *assignment = (struct assignment){0};
}
