#include "runtime/cluster/cluster.h"

#include <limits.h>
#include <math.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "publish/redis/connection.h"
#include "runtime/cluster/instance.h"
#include "runtime/signals.h"

/* A change takes a round per operator. While they keep up, instances run this many rounds in an
 * interval. When behind they read for longer, which adds up more rows before they are sent. */
enum { ROUNDS_PER_INTERVAL = 4 };
static const double CATCH_UP_SECONDS = 2;

/* After a failure: long enough to hear from the group that the shards are another's. */
static const double RETRY_SECONDS = 1;
static const double POLL_SECONDS = 0.05, ASK_SECONDS = 2;

static void drop_state(struct instance *instance)
{
    struct runtime *runtime = &instance->runtime;
    assignment_end(instance);
    publishing_destroy(runtime->publishing);
    remote_exchange_destroy(instance->remote);
    driver_destroy(runtime->driver);
    runtime->publishing = NULL;
    instance->remote = NULL;
    runtime->driver = NULL;
    instance->held = 0;
}

/* Whether all input has been read and no messages are on its way. The ends are asked for last: if
 * every message below them had been taken by then, so had all that those gave rise to. */
static bool has_cluster_ended(const struct instance *instance)
{
    if (!instance->runtime.options->exits_at_end ||
        (instance->assignment.shards && !instance->runtime.has_input_ended))
        return false;
    struct kafka_client *client = instance->membership.client;
    const struct origin *origin = &instance->metadata.origin;
    struct cluster_progress progress = {};
    int64_t ends[CLUSTER_SHARDS];
    struct error ignored;
    bool has_ended = progress_fetch(&progress, client, origin, ALL_SHARDS, ASK_SECONDS, &ignored) &&
                     topic_find_offsets(client, origin->exchange_topic, RD_KAFKA_OFFSET_END,
                                        ASK_SECONDS, ends, CLUSTER_SHARDS, &ignored);
    for (size_t shard = 0; has_ended && shard < CLUSTER_SHARDS; shard++)
        has_ended =
            progress.shards[shard].note.has_ended && progress.shards[shard].offset == ends[shard];
    arena_free(&progress.arena);
    return has_ended;
}

enum step instance_retry(struct instance *instance, const struct error *error)
{
    const struct shuffle_reader *shuffle = instance->assignment.shuffle;
    if (shuffle && shuffle_is_interrupted(shuffle)) /* so it was an outage after all */
        instance->failure_count = 0;
    drop_state(instance);
    if (stop_requested())
        return STEP_END;
    if (instance->failure_count >= FAILURES_MAX)
        return STEP_FAILED;
    log_warning("%s; will start again from what is committed", error->message);
    double deadline = clock_seconds() + RETRY_SECONDS;
    while (instance->membership.standing == MEMBER_GRANTED && clock_seconds() < deadline)
        membership_poll(&instance->membership, POLL_SECONDS);
    return STEP_AGAIN;
}

/* In this order, an instance that is recalled because another has seen the end sees it too. */
static enum step follow_group(struct instance *instance, double seconds)
{
    bool was_granted = instance->membership.standing == MEMBER_GRANTED;
    membership_poll(&instance->membership, seconds);
    return was_granted && has_cluster_ended(instance) ? STEP_END : STEP_AGAIN;
}

static enum step begin_cycle(struct runtime *runtime, struct error *error)
{
    struct instance *instance = instance_of(runtime);
    struct membership *membership = &instance->membership;
    if (stop_requested())
        return STEP_END;
    proposal_submit(instance);
    if (membership->standing == MEMBER_RECALLED) {
        assignment_end(instance);
        membership_let_go(membership);
    }
    if (membership->standing != MEMBER_GRANTED)
        return follow_group(instance, POLL_SECONDS);
    if (!membership->shards) { /* there are more instances than shards */
        drop_state(instance);
        return follow_group(instance, POLL_SECONDS);
    }

    if (!runtime->driver)
        runtime->driver =
            driver_create(runtime->options->worker_count, runtime->options->memory_limit);
    /* A new assignment checks the logs, and keeps the state. */
    if (instance->assignment.shards && shuffle_is_interrupted(instance->assignment.shuffle))
        assignment_end(instance);
    if (!instance->assignment.shards && !assignment_begin(instance, error))
        return instance_retry(instance, error);
    if (is_leader(instance))
        proposal_steer(instance);
    if (!rollout_follow(instance, error))
        return instance_retry(instance, error);
    return round_begin(runtime, error);
}

static enum step end_cycle(struct runtime *runtime, struct error *)
{
    struct instance *instance = instance_of(runtime);
    instance->failure_count = 0;
    return follow_group(instance, 0);
}

static const struct mode CLUSTER = {
    .begin_cycle = begin_cycle,
    .before_tick = round_receive,
    .after_tick = round_commit,
    .end_cycle = end_cycle,
    .describe = overview_describe,
};

static bool was_replaced(const struct instance *instance)
{
    uint64_t shards = instance->assignment.shards;
    struct cluster_progress now = {};
    bool is_known =
        shards && progress_fetch(&now, instance->membership.client, &instance->metadata.origin,
                                 shards, KAFKA_PATIENCE_SECONDS, &(struct error){});
    bool was = false;
    for (size_t shard; is_known && shards_take(&shards, &shard);)
        was |= now.shards[shard].note.term > instance->progress.shards[shard].note.term;
    arena_free(&now.arena);
    return was;
}

/* An instance that wakes from a pause may miss records that others have read, and Kafka has since
 * deleted. So a failure counts only if the shards are still its own. */
static bool run(struct instance *instance, struct error *error)
{
    enum step step = STEP_AGAIN;
    while (step == STEP_AGAIN && !loop_run(&instance->runtime, error)) {
        if (!was_replaced(instance))
            return false;
        error_set_as(error, ERROR_FENCED, "another instance has taken over the shards");
        step = instance_retry(instance, error);
    }
    return step != STEP_FAILED;
}

/* The checkpoints only spare the next owner a replay. */
static bool finish(struct instance *instance, struct error *error)
{
    if (!instance->assignment.shards)
        return true;
    bool published = loop_publish_last(&instance->runtime, error);
    bool is_replaced = !published && error->kind == ERROR_FENCED;
    struct error failure;
    if (!checkpoints_commit_all(instance, &failure))
        log_warning("%s", failure.message);
    return published || is_replaced;
}

/* Any instance may come to publish, so each learns now if it could not. */
static bool check_redis(const char *url, struct error *error)
{
    struct redis *redis = redis_connect(url, error);
    if (!redis)
        return false;
    redis_close(redis);
    return true;
}

bool cluster_serve(struct pipeline *pipeline, const struct runtime_options *options,
                   struct error *error)
{
    double round = options->interval / ROUNDS_PER_INTERVAL;
    struct instance instance = {
        .runtime = {&CLUSTER, options, round, .catch_up_seconds = fmax(round, CATCH_UP_SECONDS)},
        .schedule.interval = options->checkpoint_interval,
    };
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    snprintf(instance.name, sizeof instance.name, "%.*s:%ld", (int)strcspn(host, " "), host,
             (long)getpid());

    bool ok = options->on_start(options->context, error) &&
              check_redis(options->redis_url, error) &&
              metadata_open(&instance.metadata, &instance.membership, pipeline, options, error);
    proposal_note_file(&instance, pipeline->sql);
    pipeline_destroy(pipeline);
    ok = ok && run(&instance, error) && finish(&instance, error);
    assignment_end(&instance);
    membership_leave(&instance.membership);
    drop_state(&instance);
    runtime_close(&instance.runtime);
    arena_free(&instance.progress.arena);
    arena_free(&instance.overview.arena);
    rollout_close(&instance.rollout);
    metadata_close(&instance.metadata);
    return ok;
}
