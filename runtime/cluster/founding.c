/* The first instance writes where the cluster begins, with a single process's state if it has one.
 */
#include "core/clock.h"
#include "core/log.h"
#include "publish/profiles/forgotten.h"
#include "runtime/cluster/opening.h"
#include "runtime/cluster/settings.h"
#include "runtime/cluster/shard_image.h"
#include "runtime/recovery.h"
#include "runtime/signals.h"

static const double WAIT_SECONDS = 0.1;

/* What the first instance brings. */
struct founding {
    struct pipeline *draft;
    struct state_directory directory;
    struct recovery recovery;
    struct driver *driver;   /* holds the directory's state, if there is any */
    struct buffer publisher; /* what publisher_save() would give */
    struct metadata_record record;
};

/* The directory's list of forgotten users can be newer than its checkpoint, or there without one.
 */
static bool load_publisher_state(struct founding *founding, struct error *error)
{
    struct retention *retention = retention_create(founding->recovery.manifest.publisher);
    if (!retention)
        return error_set(error,
                         "%s: the checkpoint's list of forgotten and idle profiles is malformed",
                         founding->directory.path);
    bool ok = forgotten_load(&founding->directory, retention, error);
    retention_save(retention, &founding->publisher);
    retention_destroy(retention);
    return ok;
}

static bool load_state(struct founding *founding, const struct runtime_options *options,
                       struct error *error)
{
    if (!load_publisher_state(founding, error))
        return false;
    bool has_checkpoint = founding->recovery.checkpoint;
    if (!has_checkpoint && founding->publisher.length == 0)
        return true;
    if (has_checkpoint && recovery_needs_backfill(&founding->recovery))
        return error_set(error,
                         "%s holds the state of another version of the pipeline; serve this one "
                         "once without --cluster, to build its new views",
                         options->state);
    founding->driver = driver_create(options->worker_count, options->memory_limit);
    driver_run_plan(founding->driver, &founding->draft->plan, NULL);
    bool ok = recovery_load(&founding->recovery, founding->driver, error);
    engine_distribute(founding->driver->engine);
    return ok;
}

static bool prepare(struct founding *founding, const struct opening *opening, struct error *error)
{
    const struct runtime_options *options = opening->metadata->options;
    struct recovery *recovery = &founding->recovery;
    founding->draft = opening_parse_file(opening, error);
    if (!founding->draft ||
        (options->state && !state_directory_open(&founding->directory, options->state, error)) ||
        !recovery_plan(recovery, options->state, founding->draft, error) ||
        (options->state && !load_state(founding, options, error)))
        return false;

    struct consumer_options source = options->source;
    source.resume = recovery->manifest.positions;
    struct consumer *consumer = consumer_open(&founding->draft->schema, &source, error);
    if (!consumer)
        return false;
    struct arena *arena = &founding->draft->arena;
    struct manifest manifest = manifest_of(recovery->lineage, arena);
    manifest.positions = positions_text(arena, consumer_positions(consumer, arena));
    consumer_close(consumer);
    founding->record = (struct metadata_record){
        .version = CHECKPOINT_VERSION,
        .founded_micros = clock_utc_micros(),
        .has_checkpoints = founding->driver != NULL,
        .settings = settings_digest(&founding->draft->schema),
        .manifest = manifest,
        .founding_table_count = founding->draft->schema.table_count,
        .edit.generation_count = recovery->lineage->generation_count,
    };
    return true;
}

static bool upload(const struct founding *founding, const struct metadata *metadata,
                   struct producer *producer, struct error *error)
{
    bool is_used;
    if (!has_traffic(producer_client(producer), metadata, &is_used, error))
        return false;
    if (is_used)
        return error_set(error, "topic %s is left from an earlier cluster; delete it and %s",
                         metadata->origin.exchange_topic, metadata->state_topic);
    bool ok = true;
    for (size_t shard = 0; ok && founding->driver && shard < CLUSTER_SHARDS; shard++) {
        struct buffer image = {};
        shard_image_write(&image, founding->driver->engine, shard,
                          buffer_text(&founding->publisher));
        ok = shuffle_send(producer, metadata->state_topic, 0, shard, buffer_text(&image), error);
        buffer_free(&image);
    }
    return ok && metadata_record_commit(producer, metadata->record_topic, &founding->record, error);
}

static bool try_to_found(const struct founding *founding, struct opening *opening,
                         struct error *error)
{
    struct producer *writer = metadata_record_open_writer(
        &opening->metadata->options->source.kafka, opening->metadata->record_topic, true, error);
    bool ok = writer && opening_fetch_record(opening->metadata, false, error);
    if (ok && !opening->metadata->record.version &&
        (ok = upload(founding, opening->metadata, writer, error))) {
        ok = opening_fetch_record(opening->metadata, true, error);
        log_info("founded the cluster%s%s", founding->driver ? " on the state in " : "",
                 founding->driver ? opening->metadata->options->state : "");
    }
    producer_close(writer);
    return ok;
}

static bool found(struct opening *opening, struct error *error)
{
    struct founding founding = {};
    bool ok = prepare(&founding, opening, error) && try_to_found(&founding, opening, error);
    driver_destroy(founding.driver);
    checkpoint_close(founding.recovery.checkpoint);
    state_directory_close(&founding.directory);
    pipeline_destroy(founding.draft);
    buffer_free(&founding.publisher);
    return ok;
}

/* The group settles who founds: its eldest member, which is granted the first shard. */
bool founding_await(struct opening *opening, struct membership *membership, struct error *error)
{
    bool ok = true;
    while (ok && !opening->metadata->record.version) {
        if (stop_requested())
            return error_set(error, "stopped before the cluster was founded");
        membership_poll(membership, WAIT_SECONDS);
        if (membership->standing == MEMBER_RECALLED)
            membership_let_go(membership);
        else if (membership->standing == MEMBER_GRANTED)
            ok = shards_have(membership->shards, 0)
                     ? found(opening, error)
                     : opening_fetch_record(opening->metadata, false, error);
    }
    return ok;
}
