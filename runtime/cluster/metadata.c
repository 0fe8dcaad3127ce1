#include "runtime/cluster/metadata.h"

#include <assert.h>
#include <inttypes.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/wire.h"
#include "ingest/kafka/topics.h"
#include "publish/profiles/forgotten.h"
#include "runtime/backfill.h"
#include "runtime/cluster/metadata_record.h"
#include "runtime/cluster/settings.h"
#include "runtime/cluster/shuffle.h"

static_assert((int)CLUSTER_SHARDS == (int)SHARD_COUNT, "a partition for each shard");

enum { CREATION_SECONDS = 60 };

static const double WAIT_SECONDS = 0.1;

/* Longer than Kafka takes to notice that an instance was killed. */
static const double UPGRADE_SECONDS = 20, UPGRADE_POLL_SECONDS = 0.5;

#define SEGMENT_BYTES "16777216"

struct opening {
    struct metadata *metadata;
    struct pipeline *pipeline;
    const struct cluster_options *options;
    struct metadata_record record;
};

/* What the first instance brings. */
struct founding {
    struct pipeline *draft; /* a pipeline can be planned only once */
    struct state_directory directory;
    struct restoration restoration;
    struct driver *driver; /* holds the directory's state, if there is any */
    struct remote_exchange *remote;
    struct buffer publisher; /* what publisher_save() would give */
    struct metadata_record record;
};

void shard_image_write(struct buffer *out, const struct remote_exchange *remote, size_t shard,
                       struct text publisher)
{
    wire_put_text(out, shard == VIEW_SHARD ? publisher : (struct text){0});
    remote_exchange_save(remote, shard, out);
}

bool shard_image_load(struct remote_exchange *remote, size_t shard, struct text image,
                      struct buffer *publisher)
{
    struct text saved;
    if (!wire_get_text(&image, &saved))
        return false;
    if (shard == VIEW_SHARD)
        buffer_append_text(publisher, saved);
    return remote_exchange_load(remote, shard, image);
}

static bool create_topics(const struct opening *opening, struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    const struct topic_design designs[] = {
        {metadata->origin.exchange_topic, CLUSTER_SHARDS, .segment_bytes = SEGMENT_BYTES},
        {metadata->state_topic, CLUSTER_SHARDS, .segment_bytes = SEGMENT_BYTES},
        {metadata->record_topic, .partition_count = 1},
    };
    struct producer *producer = producer_open(&opening->options->source.kafka, NULL, error);
    bool ok = producer;
    for (size_t i = 0; ok && i < COUNT_OF(designs); i++) {
        size_t count;
        ok = topic_ensure(producer_client(producer), designs[i], CREATION_SECONDS, &count, error) &&
             (count == (size_t)designs[i].partition_count ||
              error_set(error, "topic %s must have %d partitions, not %zu", designs[i].name,
                        designs[i].partition_count, count));
    }
    producer_close(producer);
    return ok;
}

static bool look_for_record(struct opening *opening, struct error *error)
{
    return metadata_record_fetch(&opening->options->source.kafka, opening->metadata->record_topic,
                                 &opening->pipeline->arena, &opening->record, error);
}

static struct text saved_lineage(struct arena *arena, const struct lineage *lineage)
{
    struct buffer bytes = {0};
    lineage_save(lineage, &bytes);
    struct text text = arena_text(arena, buffer_text(&bytes));
    buffer_free(&bytes);
    return text;
}

/* The directory's list of forgotten users can be newer than its checkpoint, or there without one.
 */
static bool load_publisher_state(struct founding *founding, struct error *error)
{
    struct retention *retention = retention_create(founding->restoration.manifest.publisher);
    if (!retention)
        return error_set(error,
                         "%s: the checkpoint's list of forgotten and idle profiles is malformed",
                         founding->directory.path);
    bool ok = forgotten_load(&founding->directory, retention, error);
    retention_save(retention, &founding->publisher);
    retention_destroy(retention);
    return ok;
}

static bool load_state(struct founding *founding, const struct cluster_options *options,
                       struct error *error)
{
    if (!load_publisher_state(founding, error))
        return false;
    bool has_checkpoint = founding->restoration.checkpoint;
    if (!has_checkpoint && founding->publisher.length == 0)
        return true;
    if (has_checkpoint && backfill_is_needed(&founding->restoration))
        return error_set(error,
                         "%s holds the state of another version of the pipeline; serve this one "
                         "once without --cluster, to build its new views",
                         options->state);
    founding->driver = driver_create(&founding->draft->plan, options->driver);
    founding->remote = remote_exchange_create(founding->driver->engine, founding->driver->pool);
    return !has_checkpoint || restoration_load(&founding->restoration, founding->driver, error);
}

static bool prepare(struct founding *founding, const struct opening *opening, struct error *error)
{
    const struct cluster_options *options = opening->options;
    const char *name = opening->pipeline->schema.name;
    struct restoration *restoration = &founding->restoration;
    founding->draft = pipeline_parse(opening->pipeline->sql, name, name, error);
    if (!founding->draft ||
        (options->state && !state_directory_open(&founding->directory, options->state, error)) ||
        !restoration_plan(restoration, options->state, founding->draft, error) ||
        (options->state && !load_state(founding, options, error)))
        return false;

    struct consumer_options source = options->source;
    source.resume = restoration->manifest.positions;
    struct consumer *consumer = consumer_open(&founding->draft->schema, &source, error);
    if (!consumer)
        return false;
    struct buffer positions = {0};
    consumer_save(consumer, &positions);
    consumer_close(consumer);

    struct arena *arena = &opening->pipeline->arena;
    founding->record = (struct metadata_record){
        .version = CHECKPOINT_VERSION,
        .founded_micros = clock_utc_micros(),
        .has_checkpoints = founding->remote != NULL,
        .settings = settings_digest(&founding->draft->schema),
        .manifest = {.pipeline_name = text_of(name),
                     .mask_witness = arena_text(arena, restoration->mask_witness),
                     .lineage = saved_lineage(arena, restoration->lineage),
                     .positions = arena_text(arena, buffer_text(&positions))},
    };
    buffer_free(&positions);
    return true;
}

/* Whether any instance has ever committed a tick. */
static bool has_traffic(struct kafka_client *client, const struct metadata *metadata, bool *out,
                        struct error *error)
{
    int64_t ends[CLUSTER_SHARDS] = {0};
    bool ok = topic_find_offsets(client, metadata->origin.exchange_topic, RD_KAFKA_OFFSET_END,
                                 KAFKA_PATIENCE_SECONDS, ends, CLUSTER_SHARDS, error);
    *out = false;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        *out |= ends[shard] > 0;
    return ok;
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
    for (size_t shard = 0; ok && founding->remote && shard < CLUSTER_SHARDS; shard++) {
        struct buffer image = {0};
        shard_image_write(&image, founding->remote, shard, buffer_text(&founding->publisher));
        ok = shuffle_send(producer, metadata->state_topic, 0, shard, buffer_text(&image), error);
        buffer_free(&image);
    }
    return ok && metadata_record_commit(producer, metadata->record_topic, &founding->record, error);
}

static bool try_to_found(const struct founding *founding, struct opening *opening,
                         struct error *error)
{
    struct producer *writer = metadata_record_open_writer(&opening->options->source.kafka,
                                                          opening->metadata->record_topic, error);
    bool ok = writer && look_for_record(opening, error);
    if (ok && !opening->record.version &&
        (ok = upload(founding, opening->metadata, writer, error))) {
        opening->record = founding->record;
        log_info("founded the cluster%s%s", founding->remote ? " on the state in " : "",
                 founding->remote ? opening->options->state : "");
    }
    producer_close(writer);
    return ok;
}

static bool found(struct opening *opening, struct error *error)
{
    struct founding founding = {0};
    bool ok = prepare(&founding, opening, error) && try_to_found(&founding, opening, error);
    remote_exchange_destroy(founding.remote);
    driver_destroy(founding.driver);
    checkpoint_close(founding.restoration.checkpoint);
    state_directory_close(&founding.directory);
    pipeline_destroy(founding.draft);
    buffer_free(&founding.publisher);
    return ok;
}

/* The group settles who founds: its eldest member, which is granted the first shard. */
static bool await_founding(struct opening *opening, struct membership *membership,
                           struct error *error)
{
    bool ok = true;
    while (ok && !opening->record.version) {
        if (stop_requested())
            return error_set(error, "stopped before the cluster was founded");
        membership_poll(membership, WAIT_SECONDS);
        if (membership->standing == MEMBER_RECALLED)
            membership_let_go(membership);
        else if (membership->standing == MEMBER_GRANTED)
            ok = shards_have(membership->shards, 0) ? found(opening, error)
                                                    : look_for_record(opening, error);
    }
    return ok;
}

static bool join(const struct opening *opening, struct membership *membership, struct error *error)
{
    return membership_join(membership, &opening->options->source.kafka, opening->metadata->group,
                           opening->metadata->origin.exchange_topic, error);
}

static bool refuse(const struct schema *schema, struct error *error)
{
    struct error difference = *error;
    return error_set(error,
                     "the cluster \"%s\" runs another pipeline: %s. Run the same file on every "
                     "instance, or give this one a name of its own with --pipeline",
                     schema->name, difference.message);
}

static bool check_views(const struct lineage *lineage, struct error *error)
{
    const struct schema *schema = &lineage->pipeline->schema;
    if (lineage->removed_count > 0)
        return error_set(error, "it has a view %s", lineage->removed[0]);
    for (size_t view = 0; view < schema->view_count; view++) {
        enum view_fate fate = lineage->views[view].fate;
        if (schema->views[view].publish && fate != VIEW_KEPT)
            return error_set(error, fate == VIEW_NEW ? "it has no view %s" : "its view %s differs",
                             schema->views[view].name);
    }
    return true;
}

static bool check_tables(const struct schema *schema, struct positions input, struct error *error)
{
    bool same = schema->table_count == input.table_count;
    for (size_t i = 0; same && i < schema->table_count; i++)
        same = positions_find(input, &schema->tables[i]) == &input.tables[i];
    return same || error_set(error, "its tables, their order or their topics differ");
}

static bool check_settings(const struct schema *schema, uint64_t digest, struct error *error)
{
    return settings_digest(schema) == digest ||
           error_set(error, "a view's column names, ORDER BY or options differ, or a table's time "
                            "or future_margin, or profile_ttl");
}

/* A directory is read only at the founding. Going on without it would silently lack its history. */
static bool check_state_was_kept(const struct opening *opening, struct error *error)
{
    const char *state = opening->options->state;
    return opening->metadata->origin.has_checkpoints || !state ||
           !checkpointer_has_checkpoint(state) ||
           error_set(error,
                     "the cluster \"%s\" was founded without the state in %s. Leave out --state to "
                     "join it as it is; or stop it, delete its three topics, and start this "
                     "instance first",
                     opening->pipeline->schema.name, state);
}

static bool adopt(const struct opening *opening, struct error *error)
{
    struct metadata *metadata = opening->metadata;
    struct pipeline *pipeline = opening->pipeline;
    const struct metadata_record *record = &opening->record;
    struct manifest manifest = record->manifest;
    struct saved_lineage saved = {manifest.lineage, .format = record->version};
    if (!positions_read(manifest.positions, &pipeline->arena, &metadata->origin.input, error) ||
        !(metadata->lineage = lineage_plan(pipeline, saved, error)))
        return error_prefix(error, "cannot load the plan in topic %s: ", metadata->record_topic);
    metadata->identity = arena_printf(&pipeline->arena, "cluster-%" PRId64, record->founded_micros);
    metadata->origin.has_checkpoints = record->has_checkpoints;

    if (!check_views(metadata->lineage, error) ||
        !check_tables(&pipeline->schema, metadata->origin.input, error) ||
        !check_settings(&pipeline->schema, record->settings, error))
        return refuse(&pipeline->schema, error);
    if (!text_equal(manifest.mask_witness, mask_witness_of(pipeline)))
        return error_set(error,
                         "the cluster \"%s\" masks with another TALLY_MASK_KEY; set that one",
                         pipeline->schema.name);
    return check_state_was_kept(opening, error);
}

/* Kafka forgets the offsets of a group that has been empty for long. Starting over from the origin
 * would then count twice. A claim comes before any traffic, so they are looked for after it. */
static bool check_offsets(const struct opening *opening, struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    const struct kafka_property properties[] = {
        {"group.id", metadata->group}, {"isolation.level", "read_uncommitted"}, {NULL, NULL}};
    struct kafka_client *client =
        kafka_connect(&opening->options->source.kafka, RD_KAFKA_CONSUMER, properties, error);
    struct cluster_progress progress = {0};
    bool is_used = false, is_claimed = false;
    bool ok = client && has_traffic(client, metadata, &is_used, error) &&
              (!is_used || progress_fetch(&progress, client, &metadata->origin, ALL_SHARDS,
                                          CREATION_SECONDS, error));
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        is_claimed |= progress.shards[shard].note.term > 0;
    arena_free(&progress.arena);
    kafka_disconnect(client);
    return ok && (!is_used || is_claimed ||
                  error_set(error,
                            "Kafka no longer has the offsets of group %s, so the cluster cannot "
                            "go on. To start afresh, delete the topics %s, %s and %s",
                            metadata->group, metadata->record_topic, metadata->state_topic,
                            metadata->origin.exchange_topic));
}

static bool try_to_upgrade(struct opening *opening, struct kafka_client *client,
                           struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    size_t member_count;
    if (!membership_count(client, metadata->group, &member_count, error))
        return false;
    if (member_count > 0)
        return error_set(error,
                         "the cluster \"%s\" still runs on an earlier release of tally; stop all "
                         "of its instances before you start one of this release",
                         opening->pipeline->schema.name);

    struct producer *writer =
        metadata_record_open_writer(&opening->options->source.kafka, metadata->record_topic, error);
    bool ok = writer && look_for_record(opening, error);
    if (ok && opening->record.version < CHECKPOINT_VERSION) {
        struct metadata_record record = opening->record;
        record.settings = settings_digest(&opening->pipeline->schema);
        record.manifest.lineage = saved_lineage(&opening->pipeline->arena, metadata->lineage);
        if ((ok = metadata_record_commit(writer, metadata->record_topic, &record, error)))
            log_info("upgraded the cluster to format %d", CHECKPOINT_VERSION);
    }
    producer_close(writer);
    return ok;
}

/* Two releases would run different operators on one state, so the cluster changes over at rest. An
 * attempt also fails when another instance makes its own. */
static bool upgrade(struct opening *opening, struct error *error)
{
    if (opening->record.version == CHECKPOINT_VERSION && !opening->record.has_predecessor)
        return true;
    struct kafka_client *client = kafka_connect(&opening->options->source.kafka, RD_KAFKA_PRODUCER,
                                                &(struct kafka_property){0}, error);
    double deadline = clock_seconds() + UPGRADE_SECONDS;
    bool ok = client, has_waited = false;
    while (ok && opening->record.version < CHECKPOINT_VERSION) {
        if (!try_to_upgrade(opening, client, error)) {
            if (!has_waited)
                log_info("waiting to upgrade: %s", error->message);
            has_waited = true;
            ok = clock_seconds() < deadline && !stop_requested();
            clock_sleep(UPGRADE_POLL_SECONDS);
        }
        ok = ok && look_for_record(opening, error);
    }
    ok = ok &&
         metadata_record_trim(client, opening->metadata->record_topic, &opening->record, error);
    kafka_disconnect(client);
    return ok;
}

bool metadata_open(struct metadata *metadata, struct membership *membership,
                   struct pipeline *pipeline, const struct cluster_options *options,
                   struct error *error)
{
    struct arena *arena = &pipeline->arena;
    const char *group = arena_printf(arena, "tally-%s", pipeline->schema.name);
    *metadata = (struct metadata){
        .group = group,
        .record_topic = arena_printf(arena, "%s-cluster", group),
        .state_topic = arena_printf(arena, "%s-state", group),
        .origin.exchange_topic = arena_printf(arena, "%s-exchange", group),
    };
    struct opening opening = {.metadata = metadata, .pipeline = pipeline, .options = options};
    if (!create_topics(&opening, error) || !look_for_record(&opening, error))
        return false;
    if (!opening.record.version)
        return join(&opening, membership, error) && await_founding(&opening, membership, error) &&
               adopt(&opening, error) && upgrade(&opening, error);
    return adopt(&opening, error) && check_offsets(&opening, error) && upgrade(&opening, error) &&
           join(&opening, membership, error);
}
