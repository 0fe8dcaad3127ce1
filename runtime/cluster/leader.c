/* What only one instance may do: say what time it is. */
#include "core/clock.h"
#include "runtime/cluster/instance.h"

static const double WATERMARK_SECONDS = 0.5;

/* The clock stops with the input, or the messages never would. */
static int64_t read_clock(struct instance *instance)
{
    if (clock_seconds() < instance->clock_due ||
        (instance->runtime.has_input_ended && instance->progress.shards[VIEW_SHARD].note.has_ended))
        return NO_TIME;
    instance->clock_due = clock_seconds() + instance->runtime.options->interval;
    return clock_utc_micros();
}

static bool has_dedupe(const struct schema *schema)
{
    bool any = false;
    for (size_t table = 0; table < schema->table_count; table++)
        any |= schema->tables[table].dedupe_column != NO_COLUMN;
    return any;
}

/* The watermarks follow from what all have committed. The messages of those records are
 * in Kafka already, so each shard gets them first. Like the clock, they stop with the input. */
static void advance_watermarks(struct instance *instance)
{
    struct assignment *assignment = &instance->assignment;
    if (instance->rollout.phase == EDIT_COMMITTED) /* new nodes may have history to come */
        return;
    if (clock_seconds() < assignment->watermarks_due || !has_dedupe(&instance->pipeline->schema))
        return;
    struct cluster_progress all = {};
    struct error ignored; /* the round's own commit will meet the same trouble */
    if (progress_fetch(&all, instance->membership.client, &instance->metadata.origin, ALL_SHARDS,
                       WATERMARK_SECONDS, &ignored)) {
        bool has_input_ended = true;
        for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++)
            has_input_ended &= all.shards[shard].note.has_ended != 0;
        if (!has_input_ended)
            pump_advance_watermarks(instance->runtime.pump, &all.input);
    }
    arena_free(&all.arena);
    assignment->watermarks_due = clock_seconds() + WATERMARK_SECONDS;
}

int64_t leader_keep_time(struct instance *instance)
{
    advance_watermarks(instance);
    return read_clock(instance);
}
