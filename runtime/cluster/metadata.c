#include "runtime/cluster/metadata.h"

#include <inttypes.h>

#include "ingest/kafka/topics.h"
#include "runtime/cluster/opening.h"
#include "runtime/cluster/settings.h"
#include "runtime/recovery.h"

static_assert((int)CLUSTER_SHARDS == (int)SHARD_COUNT, "a partition for each shard");

enum { CREATION_SECONDS = 60 };

#define SEGMENT_BYTES "16777216"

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

bool opening_fetch_record(struct opening *opening, struct error *error)
{
    return metadata_record_fetch(&opening->options->source.kafka, opening->metadata->record_topic,
                                 &opening->pipeline->arena, &opening->record, error);
}

bool has_traffic(struct kafka_client *client, const struct metadata *metadata, bool *out,
                 struct error *error)
{
    int64_t ends[CLUSTER_SHARDS] = {};
    bool ok = topic_find_offsets(client, metadata->origin.exchange_topic, RD_KAFKA_OFFSET_END,
                                 KAFKA_PATIENCE_SECONDS, ends, CLUSTER_SHARDS, error);
    *out = false;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
        *out |= ends[shard] > 0;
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
    return opening->metadata->origin.has_checkpoints || !state || !recovery_has_checkpoint(state) ||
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
    plan_settle(&pipeline->plan);
    metadata->identity = arena_printf(&pipeline->arena, "cluster-%" PRId64, record->founded_micros);
    metadata->origin.has_checkpoints = record->has_checkpoints;

    if (!check_views(metadata->lineage, error) ||
        !check_tables(&pipeline->schema, metadata->origin.input, error) ||
        !check_settings(&pipeline->schema, record->settings, error))
        return refuse(&pipeline->schema, error);
    if (!text_equal(manifest.mask_witness, mask_witness_of(&pipeline->schema, &pipeline->arena)))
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
    struct cluster_progress progress = {};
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

bool metadata_open(struct metadata *metadata, struct membership *membership,
                   struct pipeline *pipeline, const struct runtime_options *options,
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
    if (!create_topics(&opening, error) || !opening_fetch_record(&opening, error))
        return false;
    if (!opening.record.version)
        return join(&opening, membership, error) && founding_await(&opening, membership, error) &&
               adopt(&opening, error) && format_upgrade(&opening, error);
    return adopt(&opening, error) && check_offsets(&opening, error) &&
           format_upgrade(&opening, error) && join(&opening, membership, error);
}
