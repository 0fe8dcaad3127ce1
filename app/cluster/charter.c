#include "app/cluster/charter.h"

#include <assert.h>
#include <inttypes.h>

#include "app/cluster/settings.h"
#include "app/rebuild.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/wire.h"
#include "ingest/cluster/mail.h"
#include "ingest/kafka/topics.h"
#include "state/profiles/forgotten.h"

static_assert((int)CLUSTER_SHARDS == (int)SHARD_COUNT, "a partition for each shard");

/* The version covers the messages and the shards' images too. */
enum { CHARTER_VERSION = CHECKPOINT_VERSION, CREATION_SECONDS = 60 };

static const double WAIT_SECONDS = 0.1;

#define SEGMENT_BYTES "16777216"

/* Uploading a large state may take this long, which is the most that brokers allow by default. */
static const struct kafka_property FOUNDER_TUNINGS[] = {
    {"transaction.timeout.ms", "900000"},
    {"compression.codec", "lz4"},
    {NULL, NULL},
};

struct opening {
    struct charter *charter;
    struct pipeline *pipeline;
    const struct cluster_options *options;
    struct text record; /* empty while there is none */
};

/* What the first instance brings. */
struct founding {
    struct pipeline *draft; /* a pipeline can be planned only once */
    struct state_directory directory;
    struct restoration restoration;
    struct driver *driver; /* holds the directory's state, if there is any */
    struct relay *relay;
    struct buffer publisher; /* what publisher_save() would give */
    struct buffer record;
};

void shard_image_write(struct buffer *out, const struct relay *relay, size_t shard,
                       struct text publisher)
{
    wire_put_text(out, shard == VIEW_SHARD ? publisher : (struct text){0});
    relay_save(relay, shard, out);
}

bool shard_image_load(struct relay *relay, size_t shard, struct text image,
                      struct buffer *publisher)
{
    struct text saved;
    if (!wire_get_text(&image, &saved))
        return false;
    if (shard == VIEW_SHARD)
        buffer_append_text(publisher, saved);
    return relay_load(relay, shard, image);
}

static bool create_topics(const struct opening *opening, struct error *error)
{
    const struct charter *charter = opening->charter;
    const struct topic_design designs[] = {
        {charter->origin.exchange_topic, CLUSTER_SHARDS, .segment_bytes = SEGMENT_BYTES},
        {charter->state_topic, CLUSTER_SHARDS, .segment_bytes = SEGMENT_BYTES},
        {charter->charter_topic, .partition_count = 1},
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

static bool keep_record(void *context, const rd_kafka_message_t *message)
{
    struct opening *opening = context;
    opening->record = arena_text(&opening->pipeline->arena, kafka_value(message));
    return false;
}

static bool look_for_record(struct opening *opening, struct error *error)
{
    struct topic_scan scan = {
        .topic = opening->charter->charter_topic,
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .visit = keep_record,
        .context = opening,
    };
    return topic_scan(&opening->options->source.kafka, scan, error);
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
    if (has_checkpoint && rebuild_is_needed(&founding->restoration))
        return error_set(error,
                         "%s holds the state of another version of the pipeline; serve this one "
                         "once without --cluster, to build its new views",
                         options->state);
    founding->driver = driver_create(&founding->draft->plan, options->driver);
    founding->relay = relay_create(founding->driver->engine, founding->driver->pool);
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
    struct buffer lineage = {0}, positions = {0};
    lineage_save(restoration->lineage, &lineage);
    consumer_save(consumer, &positions);
    consumer_close(consumer);

    wire_put_word(&founding->record, CHARTER_VERSION);
    wire_put_word(&founding->record, (uint64_t)clock_utc_micros());
    wire_put_word(&founding->record, founding->relay != NULL);
    wire_put_word(&founding->record, settings_digest(&founding->draft->schema));
    manifest_write(&founding->record, (struct manifest){.pipeline_name = text_of(name),
                                                        .mask_witness = restoration->mask_witness,
                                                        .lineage = buffer_text(&lineage),
                                                        .positions = buffer_text(&positions)});
    buffer_free(&lineage);
    buffer_free(&positions);
    return true;
}

/* Whether any instance has ever committed a tick. */
static bool has_traffic(struct kafka_client *client, const struct charter *charter, bool *out,
                        struct error *error)
{
    int64_t ends[CLUSTER_SHARDS] = {0};
    bool ok = topic_find_offsets(client, charter->origin.exchange_topic, RD_KAFKA_OFFSET_END,
                                 KAFKA_PATIENCE_SECONDS, ends, CLUSTER_SHARDS, error);
    *out = false;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        *out |= ends[shard] > 0;
    return ok;
}

static bool upload(const struct founding *founding, const struct charter *charter,
                   struct producer *producer, struct error *error)
{
    bool is_used;
    if (!has_traffic(producer_client(producer), charter, &is_used, error))
        return false;
    if (is_used)
        return error_set(error, "topic %s is left from an earlier cluster; delete it and %s",
                         charter->origin.exchange_topic, charter->state_topic);
    bool ok = true;
    for (size_t shard = 0; ok && founding->relay && shard < CLUSTER_SHARDS; shard++) {
        struct buffer image = {0};
        shard_image_write(&image, founding->relay, shard, buffer_text(&founding->publisher));
        ok = mail_send(producer, charter->state_topic, 0, shard, buffer_text(&image), error);
        buffer_free(&image);
    }
    struct outgoing_record record = {.topic = charter->charter_topic,
                                     .value = buffer_text(&founding->record)};
    return ok && producer_send(producer, &record, error) && producer_commit(producer, error);
}

/* All founders share a transactional id, so of those that find no record only the last to begin
 * can commit one. */
static bool try_to_found(const struct founding *founding, struct opening *opening,
                         struct error *error)
{
    struct kafka_settings settings = opening->options->source.kafka;
    settings.tunings = FOUNDER_TUNINGS;
    struct producer *producer = producer_open(&settings, opening->charter->charter_topic, error);
    bool ok = producer && look_for_record(opening, error);
    if (ok && opening->record.length == 0 &&
        (ok = upload(founding, opening->charter, producer, error))) {
        opening->record = arena_text(&opening->pipeline->arena, buffer_text(&founding->record));
        log_info("founded the cluster%s%s", founding->relay ? " on the state in " : "",
                 founding->relay ? opening->options->state : "");
    }
    producer_close(producer);
    return ok;
}

static bool found(struct opening *opening, struct error *error)
{
    struct founding founding = {0};
    bool ok = prepare(&founding, opening, error) && try_to_found(&founding, opening, error);
    relay_destroy(founding.relay);
    driver_destroy(founding.driver);
    checkpoint_close(founding.restoration.checkpoint);
    state_directory_close(&founding.directory);
    pipeline_destroy(founding.draft);
    buffer_free(&founding.publisher);
    buffer_free(&founding.record);
    return ok;
}

/* The group settles who founds: its eldest member, which is granted the first shard. */
static bool await_founding(struct opening *opening, struct membership *membership,
                           struct error *error)
{
    bool ok = true;
    while (ok && opening->record.length == 0) {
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
    return membership_join(membership, &opening->options->source.kafka, opening->charter->group,
                           opening->charter->origin.exchange_topic, error);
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
    return opening->charter->origin.has_checkpoints || !state || !store_has_checkpoint(state) ||
           error_set(error,
                     "the cluster \"%s\" was founded without the state in %s. Leave out --state to "
                     "join it as it is; or stop it, delete its three topics, and start this "
                     "instance first",
                     opening->pipeline->schema.name, state);
}

static bool adopt(const struct opening *opening, struct error *error)
{
    struct charter *charter = opening->charter;
    struct pipeline *pipeline = opening->pipeline;
    struct text in = opening->record;
    uint64_t version, founded, has_checkpoints, settings;
    struct manifest manifest;
    if (!wire_get_word(&in, &version) || version > CHARTER_VERSION ||
        !wire_get_word(&in, &founded) || !wire_get_word(&in, &has_checkpoints) ||
        !wire_get_word(&in, &settings) || !manifest_read(in, &manifest) ||
        !positions_read(manifest.positions, &pipeline->arena, &charter->origin.input, error) ||
        !(charter->lineage = lineage_plan(pipeline, manifest.lineage, version, error)))
        return error_set(error, "topic %s was written by another release of tally, or not by tally",
                         charter->charter_topic);
    charter->identity = arena_printf(&pipeline->arena, "cluster-%" PRIu64, founded);
    charter->origin.has_checkpoints = has_checkpoints;

    if (!check_views(charter->lineage, error) ||
        !check_tables(&pipeline->schema, charter->origin.input, error) ||
        !check_settings(&pipeline->schema, settings, error))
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
    const struct charter *charter = opening->charter;
    const struct kafka_property properties[] = {
        {"group.id", charter->group}, {"isolation.level", "read_uncommitted"}, {NULL, NULL}};
    struct kafka_client *client =
        kafka_connect(&opening->options->source.kafka, RD_KAFKA_CONSUMER, properties, error);
    struct cluster_progress progress = {0};
    bool is_used = false, is_claimed = false;
    bool ok = client && has_traffic(client, charter, &is_used, error) &&
              (!is_used || progress_fetch(&progress, client, &charter->origin, ALL_SHARDS,
                                          CREATION_SECONDS, error));
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        is_claimed |= progress.shards[shard].note.term > 0;
    arena_free(&progress.arena);
    kafka_disconnect(client);
    return ok && (!is_used || is_claimed ||
                  error_set(error,
                            "Kafka no longer has the offsets of group %s, so the cluster cannot "
                            "go on. To start afresh, delete the topics %s, %s and %s",
                            charter->group, charter->charter_topic, charter->state_topic,
                            charter->origin.exchange_topic));
}

bool charter_open(struct charter *charter, struct membership *membership, struct pipeline *pipeline,
                  const struct cluster_options *options, struct error *error)
{
    struct arena *arena = &pipeline->arena;
    const char *group = arena_printf(arena, "tally-%s", pipeline->schema.name);
    *charter = (struct charter){
        .group = group,
        .charter_topic = arena_printf(arena, "%s-cluster", group),
        .state_topic = arena_printf(arena, "%s-state", group),
        .origin.exchange_topic = arena_printf(arena, "%s-exchange", group),
    };
    struct opening opening = {.charter = charter, .pipeline = pipeline, .options = options};
    if (!create_topics(&opening, error) || !look_for_record(&opening, error))
        return false;
    if (opening.record.length == 0)
        return join(&opening, membership, error) && await_founding(&opening, membership, error) &&
               adopt(&opening, error);
    return adopt(&opening, error) && check_offsets(&opening, error) &&
           join(&opening, membership, error);
}
