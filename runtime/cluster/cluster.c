#include <limits.h>
#include <unistd.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "publish/redis/connection.h"
#include "runtime/cluster/instance.h"

/* After a failure: long enough to hear from the group that the shards are another's. */
static const double RETRY_SECONDS = 1;
static const double POLL_SECONDS = 0.05, ASK_SECONDS = 2;

static void drop_state(struct instance *instance)
{
    assignment_end(instance);
    leader_destroy(instance->leader);
    remote_exchange_destroy(instance->remote);
    driver_destroy(instance->driver);
    buffer_free(&instance->publisher_state);
    instance->leader = NULL;
    instance->remote = NULL;
    instance->driver = NULL;
    instance->held = 0;
}

static void create_engine(struct instance *instance)
{
    instance->driver = driver_create(&instance->pipeline->plan, instance->options->driver);
    instance->driver->is_distributed = true;
    instance->driver->outage_watch = instance->outage_watch;
    instance->remote = remote_exchange_create(instance->driver->engine, instance->driver->pool);
}

/* Whether all input has been read and no messages are on its way. The ends are asked for last: if
 * every message below them had been taken by then, so had all that those gave rise to. */
static bool has_cluster_ended(const struct instance *instance)
{
    if (!instance->options->exits_at_end ||
        (instance->assignment.shards && !instance->assignment.has_input_ended))
        return false;
    struct kafka_client *client = instance->membership.client;
    const struct origin *origin = &instance->metadata.origin;
    struct cluster_progress progress = {0};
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

static enum outcome work(struct instance *instance, struct error *error)
{
    if (!instance->driver)
        create_engine(instance);
    if (!instance->assignment.shards && !assignment_begin(instance, error))
        return OUTCOME_RETRY;
    enum outcome outcome = round_run(instance, error);
    if (outcome != OUTCOME_DONE)
        return outcome;
    instance->failure_count = 0;
    if (instance->leader) {
        driver_log_failed_rows(instance->driver);
        leader_publish(instance->leader);
    }
    return OUTCOME_DONE;
}

static bool recover(struct instance *instance, const struct error *error)
{
    drop_state(instance);
    if (stop_requested())
        return true;
    if (instance->failure_count >= FAILURES_MAX)
        return false;
    log_warning("%s; will start again from what is committed", error->message);
    double deadline = clock_seconds() + RETRY_SECONDS;
    while (instance->membership.standing == MEMBER_GRANTED && clock_seconds() < deadline)
        membership_poll(&instance->membership, POLL_SECONDS);
    return true;
}

static bool run(struct instance *instance, struct error *error)
{
    struct membership *membership = &instance->membership;
    while (!stop_requested()) {
        if (membership->standing == MEMBER_RECALLED) {
            assignment_end(instance);
            membership_let_go(membership);
        }
        bool is_granted = membership->standing == MEMBER_GRANTED;
        bool has_work = is_granted && membership->shards;
        enum outcome outcome = has_work ? work(instance, error) : OUTCOME_DONE;
        if (outcome == OUTCOME_FATAL || (outcome == OUTCOME_RETRY && !recover(instance, error)))
            return false;
        if (outcome == OUTCOME_RETRY)
            continue;
        if (is_granted && !has_work) /* there are more instances than shards */
            drop_state(instance);

        /* In this order, an instance that is recalled because another has seen the end sees it too.
         */
        membership_poll(membership, has_work ? 0 : POLL_SECONDS);
        instance->has_cluster_ended = is_granted && has_cluster_ended(instance);
        if (instance->has_cluster_ended)
            break;
    }
    return true;
}

/* The checkpoints only spare the next owner a replay. */
static bool finish(struct instance *instance, struct error *error)
{
    if (!instance->assignment.shards)
        return true;
    bool published = !instance->leader || leader_publish_last(instance->leader, error);
    struct error failure;
    if (!round_checkpoint_all(instance, &failure))
        log_warning("%s", failure.message);
    return published;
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

static bool watch_for_outages(struct instance *instance, struct error *error)
{
    const struct cluster_options *options = instance->options;
    instance->outage_watch = outage_watch_start(&instance->pipeline->schema, &options->source.kafka,
                                                options->redis_url, error);
    return instance->outage_watch;
}

bool cluster_serve(struct pipeline *pipeline, const struct cluster_options *options,
                   struct error *error)
{
    struct instance instance = {.options = options, .pipeline = pipeline};
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    snprintf(instance.name, sizeof instance.name, "%.*s:%ld", (int)strcspn(host, " "), host,
             (long)getpid());

    bool ok = check_redis(options->redis_url, error) &&
              metadata_open(&instance.metadata, &instance.membership, pipeline, options, error) &&
              watch_for_outages(&instance, error) && run(&instance, error) &&
              finish(&instance, error);
    assignment_end(&instance);
    membership_leave(&instance.membership);
    drop_state(&instance);
    outage_watch_stop(instance.outage_watch);
    arena_free(&instance.progress.arena);
    return ok;
}
