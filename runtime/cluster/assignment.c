/* Taking up a grant: silence the shards' last owners, claim the shards, and load those that are not
 * in memory already. */
#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"

/* Long enough for Kafka to abort a transaction that nobody fenced. */
static const double PATIENCE_SECONDS = 60;

static const struct kafka_property PRODUCER_TUNINGS[] = {
    {"transaction.timeout.ms", "30000"},
    {"compression.codec", "lz4"},
    {NULL, NULL},
};

/* Opening it aborts what the last producer with that leader left open, and bars it for good. */
static struct producer *open_producer(const struct instance *instance, size_t leader,
                                      struct error *error)
{
    struct kafka_settings settings = instance->runtime.options->source.kafka;
    settings.tunings = PRODUCER_TUNINGS;
    struct buffer id = {};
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
    struct cluster_progress last = {};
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
        publishing_destroy(instance->runtime.publishing);
        instance->runtime.publishing = NULL;
    }
    for (size_t shard; shards_take(&shards, &shard);)
        shard_clear(engine_ops(instance->runtime.driver->engine), shard);
}

/* Keeps in memory only the shards that nobody else has claimed since. The record comes first, so
 * that it is no older than their last owner's. */
static bool learn_progress(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    int64_t terms[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        terms[shard] = instance->progress.shards[shard].note.term;
    if (!metadata_refresh(&instance->metadata, KAFKA_PATIENCE_SECONDS, error) ||
        !progress_fetch(&instance->progress, shuffle_reader_client(assignment->shuffle),
                        &instance->metadata.origin, assignment->shards, PATIENCE_SECONDS, error))
        return false;
    progress_follow_edit(&instance->progress, &instance->metadata.origin, assignment->shards,
                         instance->metadata.record.edit.number);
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
    /* Before that, the topics may be gone, which would fail every claim. */
    if (instance->runtime.consumer)
        progress_show_input(&instance->progress, assignment->shards, offsets);
    bool ok =
        producer_send_offsets(assignment->producer, offsets, instance->membership.proof, error) &&
        producer_commit(assignment->producer, error);
    rd_kafka_topic_partition_list_destroy(offsets);
    assignment->committed_at = clock_seconds();
    return ok;
}

bool assignment_send(struct instance *instance, const char *topic, struct buffer *buffers,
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

static bool check_exchange(const struct instance *instance, struct error *error)
{
    int64_t positions[CLUSTER_SHARDS];
    struct shuffle_anchor anchores[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        positions[shard] = instance->progress.shards[shard].offset;
        anchores[shard] = instance->progress.shards[shard].anchor;
    }
    return shuffle_check_logs(&instance->runtime.options->source.kafka,
                              instance->metadata.origin.exchange_topic, instance->assignment.shards,
                              positions, anchores, error);
}

bool assignment_read_topics(struct instance *instance, struct error *error)
{
    struct consumer_options source = instance->runtime.options->source;
    source.shards = instance->assignment.shards;
    source.resume = positions_text(&instance->progress.arena, instance->progress.input);
    struct consumer *consumer = consumer_open(&instance->pipeline->schema, &source, error);
    if (consumer)
        runtime_read_topics(&instance->runtime, &instance->pipeline->plan, consumer);
    return consumer;
}

/* It takes a new engine, as a replay drops the rows with which operators start. */
static bool start_reading(struct instance *instance, struct error *error)
{
    struct assignment *assignment = &instance->assignment;
    struct shuffle_span spans[CLUSTER_SHARDS];
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        spans[shard] =
            (struct shuffle_span){instance->progress.shards[shard].offset, SHUFFLE_NO_END};
    if (!shuffle_seek(assignment->shuffle, instance->metadata.origin.exchange_topic,
                      assignment->shards, spans, error) ||
        !rollout_plan(instance, error) || !assignment_read_topics(instance, error))
        return false;
    rollout_start_backfill(instance);
    return true;
}

bool assignment_begin(struct instance *instance, struct error *error)
{
    double started = clock_seconds();
    struct assignment *assignment = &instance->assignment;
    uint64_t shards = assignment->shards = instance->membership.shards;
    assignment->producer = open_producer(instance, shards_first(shards), error);
    if (!assignment->producer || !fence_former_owners(instance, error))
        return false;
    assignment->shuffle = shuffle_reader_open(&instance->runtime.options->source.kafka,
                                              instance->metadata.group, error);
    if (!assignment->shuffle || !learn_progress(instance, error) || !claim(instance, error))
        return false;

    instance->failure_count++; /* until a round succeeds */
    uint64_t gained = shards & ~instance->held;
    if (!check_exchange(instance, error) || !rollout_plan(instance, error) ||
        !restore_shards(instance, gained, error) || !start_reading(instance, error))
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
    doubt_interrupt(&assignment->doubt);
    shuffle_batch_free(&assignment->early_messages);
    producer_close(assignment->producer);
    runtime_stop_reading(&instance->runtime);
    shuffle_reader_close(assignment->shuffle);
    *assignment = (struct assignment){};
}
