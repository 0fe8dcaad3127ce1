/* The leader has every view's rows, and learns the rest of the status from what all the instances
 * have committed. */
#include <inttypes.h>

#include "core/format.h"
#include "runtime/cluster/instance.h"

static const double FETCH_SECONDS = 1;

/* Separates the elements of the array that is open. */
static void begin_element(struct buffer *out)
{
    if (out->bytes[out->length - 1] != '[')
        buffer_append_byte(out, ',');
}

static uint64_t shards_of(const struct cluster_progress *progress, const char *owner)
{
    uint64_t shards = 0;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        if (strcmp(progress->shards[shard].owner, owner) == 0)
            shards |= shard_bit(shard);
    }
    return shards;
}

static void write_instance(struct buffer *out, const struct shard_progress *leader, uint64_t shards,
                           const struct report *report)
{
    buffer_append_string(out, "{\"id\":");
    format_json_string(out, text_of(leader->owner));
    buffer_append_string(out, ",\"shards\":[");
    uint64_t rest = shards;
    for (size_t shard; shards_take(&rest, &shard);) {
        begin_element(out);
        buffer_printf(out, "%zu", shard);
    }
    buffer_append_string(out, "],\"partitions\":[");
    for (size_t i = 0; i < report->position_count; i++) {
        struct position position = report->positions[i];
        if (!shards_have(shards,
                         shard_of_partition(text_of(position.topic), (size_t)position.partition)))
            continue;
        begin_element(out); /* a topic's name needs no escaping */
        buffer_printf(out, "\"%s:%" PRId32 "\"", position.topic, position.partition);
    }
    buffer_printf(out,
                  "],\"memory_bytes\":%" PRId64 ",\"state_bytes\":%" PRId64
                  ",\"sent_bytes\":%" PRId64 "}",
                  leader->note.memory_bytes, leader->note.state_bytes, leader->note.sent_bytes);
}

static void write_instances(struct buffer *out, const struct cluster_progress *progress,
                            const struct report *report)
{
    buffer_append_byte(out, '[');
    uint64_t listed = 0; /* while shards move, an instance can lead an old range and a new one */
    for (size_t index = 0; index < CLUSTER_SHARDS; index++) {
        const struct shard_progress *shard = &progress->shards[index];
        if (shard->note.term == 0 || (size_t)shard->note.leader != index ||
            shards_have(listed, index))
            continue;
        uint64_t shards = shards_of(progress, shard->owner);
        listed |= shards;
        begin_element(out);
        write_instance(out, shard, shards, report);
    }
    buffer_append_byte(out, ']');
}

static void list_tables(const struct cluster_progress *progress, struct report *report,
                        struct arena *arena)
{
    const struct schema *schema = report->schema;
    report->tables = arena_array(arena, schema->table_count, sizeof *report->tables);
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table_position *table = positions_find(progress->input, &schema->tables[i]);
        if (!table)
            continue;
        int64_t lag = progress->lags[table - progress->input.tables];
        report->tables[i] = (struct table_report){table->rows, table->dead_letters, lag};
        for (size_t number = 0; number < table->partition_count; number++) {
            report->positions = arena_extend(arena, report->positions, report->position_count,
                                             sizeof *report->positions);
            report->positions[report->position_count++] = (struct position){
                schema->tables[i].topic, (int32_t)number, table->partitions[number].next};
        }
    }
}

static void describe_edit(struct instance *instance, struct edit_report *report)
{
    const struct rollout *rollout = &instance->rollout;
    report->failure = instance->metadata.record.edit.failure;
    report->lineage = rollout->proposal;
    if (!rollout->proposal)
        return;
    progress_follow_edit(&instance->overview, &instance->metadata.origin, ALL_SHARDS,
                         rollout->number);
    report->extent = backfill_measure(rollout->proposal, instance->overview.input);
}

void overview_describe(struct runtime *runtime, struct report *report, struct arena *arena)
{
    struct instance *instance = instance_of(runtime);
    struct error ignored; /* the last figures will do */
    progress_fetch(&instance->overview, instance->membership.client, &instance->metadata.origin,
                   ALL_SHARDS, FETCH_SECONDS, &ignored);
    list_tables(&instance->overview, report, arena);
    report->views = instance->rollout.running->views;
    describe_edit(instance, &report->edit);
    report->checkpoint = instance->checkpoint;

    struct buffer instances = {};
    write_instances(&instances, &instance->overview, report);
    report->instances = arena_string(arena, buffer_text(&instances));
    buffer_free(&instances);
}
