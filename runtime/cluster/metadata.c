#include "runtime/cluster/metadata.h"

#include <inttypes.h>

#include "ingest/kafka/topics.h"
#include "runtime/cluster/opening.h"
#include "runtime/cluster/settings.h"
#include "runtime/edit.h"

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
    struct producer *producer =
        producer_open(&opening->metadata->options->source.kafka, NULL, error);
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

bool opening_fetch_record(struct metadata *metadata, bool awaits_writer, struct error *error)
{
    struct metadata_record *record = &metadata->record;
    int64_t known = record->version ? record->offset : -1;
    if (!metadata_record_fetch(metadata->client, metadata->record_topic, awaits_writer,
                               &metadata->record_arena, record, error))
        return false;
    if (!record->version || record->offset == known)
        return true;
    struct origin *origin = &metadata->origin;
    if (!positions_read(record->manifest.positions, &metadata->record_arena, &origin->input, error))
        return error_prefix(error, "topic %s: ", metadata->record_topic);
    origin->has_checkpoints = record->has_checkpoints;
    origin->founding_table_count =
        record->version == 1 ? origin->input.table_count : record->founding_table_count;
    return true;
}

bool metadata_refresh(struct metadata *metadata, double patience, struct error *error)
{
    int64_t end;
    rd_kafka_poll(kafka_handle(metadata->client), 0);
    if (!topic_find_offsets(metadata->client, metadata->record_topic, RD_KAFKA_OFFSET_END, patience,
                            &end, 1, error) ||
        (end != metadata->known_end && !opening_fetch_record(metadata, false, error)))
        return false;
    metadata->known_end = end;
    return true;
}

bool metadata_replace(struct metadata *metadata, const struct metadata_record *next,
                      struct error *error)
{
    const char *topic = metadata->record_topic;
    struct producer *writer =
        metadata_record_open_writer(&metadata->options->source.kafka, topic, false, error);
    int64_t basis = metadata->record.offset;
    bool ok = writer && metadata_refresh(metadata, KAFKA_PATIENCE_SECONDS, error);
    if (ok && metadata->record.offset != basis)
        ok = error_set_as(error, ERROR_FENCED, "another instance has written to topic %s", topic);
    ok = ok && metadata_record_commit(writer, topic, next, error);
    producer_close(writer);
    return ok && opening_fetch_record(metadata, true, error);
}

static struct lineage *plan(const struct metadata *metadata, struct text sql,
                            struct manifest manifest, struct error *error)
{
    struct lineage *lineage =
        edit_parse(sql, metadata->options->path, metadata->name, manifest.lineage, error);
    if (!lineage)
        error_prefix(error, "cannot load the plan in topic %s: ", metadata->record_topic);
    else if (settings_check_mask_key(manifest, &lineage->pipeline->schema, error))
        return lineage;
    edit_destroy(lineage);
    return NULL;
}

struct lineage *metadata_plan_running(const struct metadata *metadata, struct error *error)
{
    const struct metadata_record *record = &metadata->record;
    bool has_file =
        metadata->file_sql.length > 0 && metadata->file_number == record->edit.running_number;
    struct text sql = has_file ? metadata->file_sql : lineage_stored_sql(record->manifest.lineage);
    return plan(metadata, sql, record->manifest, error);
}

struct lineage *metadata_plan_proposal(const struct metadata *metadata, struct error *error)
{
    struct manifest manifest = metadata->record.edit.manifest;
    return plan(metadata, lineage_stored_sql(manifest.lineage), manifest, error);
}

struct pipeline *opening_parse_file(const struct opening *opening, struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    return pipeline_parse(opening->file->sql, metadata->options->path, metadata->name, error);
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
    return membership_join(membership, &opening->metadata->options->source.kafka,
                           opening->metadata->group, opening->metadata->origin.exchange_topic,
                           error);
}

/* Kafka forgets the offsets of a group that has been empty for long. Starting over from the origin
 * would then count twice. A claim comes before any traffic, so they are looked for after it. */
static bool check_offsets(const struct opening *opening, struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    const struct kafka_property properties[] = {
        {"group.id", metadata->group}, {"isolation.level", "read_uncommitted"}, {NULL, NULL}};
    struct kafka_client *client = kafka_connect(&opening->metadata->options->source.kafka,
                                                RD_KAFKA_CONSUMER, properties, error);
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

static bool enter(struct opening *opening, struct membership *membership, struct error *error)
{
    if (!opening->metadata->record.version)
        return join(opening, membership, error) && founding_await(opening, membership, error) &&
               admission_check(opening, error) && format_upgrade(opening, error);
    return admission_check(opening, error) && check_offsets(opening, error) &&
           format_upgrade(opening, error) && join(opening, membership, error);
}

bool metadata_open(struct metadata *metadata, struct membership *membership,
                   const struct pipeline *file, const struct runtime_options *options,
                   struct error *error)
{
    struct arena *arena = &metadata->arena;
    metadata->options = options;
    metadata->name = arena_string(arena, text_of(file->schema.name));
    metadata->group = arena_printf(arena, "tally-%s", metadata->name);
    metadata->record_topic = arena_printf(arena, "%s-cluster", metadata->group);
    metadata->state_topic = arena_printf(arena, "%s-state", metadata->group);
    metadata->origin.exchange_topic = arena_printf(arena, "%s-exchange", metadata->group);

    struct opening opening = {metadata, .file = file};
    bool ok = create_topics(&opening, error) &&
              (metadata->client = topic_scan_connect(&options->source.kafka, false, error)) &&
              opening_fetch_record(metadata, false, error) && enter(&opening, membership, error);
    metadata->identity = arena_printf(arena, "cluster-%" PRId64, metadata->record.founded_micros);
    edit_destroy(opening.lineage);
    return ok;
}

void metadata_close(struct metadata *metadata)
{
    kafka_disconnect(metadata->client);
    arena_free(&metadata->record_arena);
    arena_free(&metadata->arena);
}
