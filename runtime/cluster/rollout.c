#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"
#include "runtime/edit.h"

static const double POLL_SECONDS = 0.25, POLL_PATIENCE_SECONDS = 0.5;

/* One that this instance cannot run is refused, which changes the record. */
static bool plan_proposal(struct instance *instance, struct lineage **out, struct error *error)
{
    const struct metadata *metadata = &instance->metadata;
    const struct cluster_edit *edit = &metadata->record.edit;
    *out = NULL;
    if (edit->phase != EDIT_PROPOSED)
        return true;
    if (instance->rollout.proposal && instance->rollout.number == edit->number) {
        *out = instance->rollout.proposal;
        return true;
    }
    struct error cause = {};
    if (!(*out = metadata_plan_proposal(metadata, &cause))) {
        proposal_refuse(instance, cause.message, &(struct error){});
        return error_set(error, "%s", cause.message);
    }
    lineage_mark_new(*out, edit->first_generation);
    log_info("building the views of an edit");
    return true;
}

/* Whether any of the shards has history to read for the running pipeline. */
static bool must_converge(const struct instance *instance)
{
    bool must = false;
    uint64_t shards = instance->assignment.shards;
    for (size_t shard; shards_take(&shards, &shard);)
        must |= instance->progress.shards[shard].edit.stage != STAGE_JOINED;
    return must && instance->rollout.phase == EDIT_COMMITTED;
}

static void replace_engine(struct instance *instance)
{
    const struct cluster_edit *edit = &instance->metadata.record.edit;
    const struct rollout *rollout = &instance->rollout;
    struct plan *plan = &rollout->running->pipeline->plan;
    const struct plan *pending = rollout->proposal ? &rollout->proposal->pipeline->plan : NULL;
    if (rollout->phase == EDIT_COMMITTED)
        lineage_mark_new(rollout->running, edit->first_generation);
    if (must_converge(instance))
        pending = plan;
    else
        plan_settle(plan);

    struct driver *driver = instance->runtime.driver;
    remote_exchange_destroy(instance->remote);
    driver_run_plan(driver, plan, pending);
    instance->remote = remote_exchange_create(driver->engine, driver->pool);
}

static bool needs_new_pipeline(const struct instance *instance)
{
    const struct rollout *rollout = &instance->rollout;
    return !rollout->running ||
           rollout->running_number != instance->metadata.record.edit.running_number;
}

/* What the leader shows of the edit that is being joined. */
static void show_partial(struct instance *instance)
{
    const struct cluster_edit *edit = &instance->metadata.record.edit;
    if (edit->phase == EDIT_COMMITTED && edit->is_partial)
        lineage_mark_partial(instance->rollout.running);
}

static void log_outcome(const struct rollout *old, const struct cluster_edit *edit)
{
    if (old->running && old->running_number != edit->running_number)
        edit_log_done();
    else if (old->proposal && edit->phase == EDIT_NONE)
        log_info("the edit is abandoned, and the pipeline runs on as it was");
}

bool rollout_plan(struct instance *instance, struct error *error)
{
    struct runtime *runtime = &instance->runtime;
    const struct metadata_record *record = &instance->metadata.record;
    struct rollout *rollout = &instance->rollout, old = *rollout;
    struct lineage *running = old.running, *proposal;
    if (needs_new_pipeline(instance))
        running = metadata_plan_running(&instance->metadata, error);
    bool is_switching = running != old.running;
    if (!running || !plan_proposal(instance, &proposal, error)) {
        edit_destroy(is_switching ? running : NULL);
        return false;
    }

    log_outcome(&old, &record->edit);
    rollout->running = running;
    rollout->proposal = proposal;
    rollout->number = record->edit.number;
    rollout->running_number = record->edit.running_number;
    rollout->generation_count = record->edit.generation_count;
    rollout->phase = record->edit.phase;
    rollout->flush_count = 0;
    instance->pipeline = running->pipeline;
    replace_engine(instance);
    show_partial(instance);

    const struct schema *schema = &running->pipeline->schema;
    if (is_switching && runtime->publishing)
        publishing_change_schema(runtime->publishing, schema);
    bool ok =
        (!is_switching && runtime->outage_watch) || runtime_watch_topics(runtime, schema, error);
    edit_destroy(is_switching ? old.running : NULL);
    edit_destroy(proposal != old.proposal ? old.proposal : NULL);
    return ok;
}

void rollout_start_backfill(struct instance *instance)
{
    struct runtime *runtime = &instance->runtime;
    const struct rollout *rollout = &instance->rollout;
    bool is_converging = must_converge(instance);
    if (!rollout->proposal && !is_converging)
        return;

    /* Once the edit is committed there is no way back, whatever records have gone since. */
    struct backfill_options options = {
        .source = runtime->options->source,
        .accepts_partial = is_converging || instance->metadata.record.edit.accepts_partial,
        .progress = instance->progress.input,
    };
    options.source.shards = instance->assignment.shards;
    struct lineage *edit = is_converging ? rollout->running : rollout->proposal;
    runtime->backfill = backfill_create(runtime->driver, edit, runtime->consumer, options);
    if (is_converging)
        backfill_converge(runtime->backfill);
}

static void stop_backfill(struct runtime *runtime)
{
    backfill_destroy(runtime->backfill);
    runtime->backfill = NULL;
}

static bool join(struct instance *instance, struct error *error)
{
    struct runtime *runtime = &instance->runtime;
    if (!backfill_hand_over(instance->rollout.running, runtime->consumer, error))
        return false;
    stop_backfill(runtime);
    uint64_t shards = instance->assignment.shards;
    for (size_t shard; shards_take(&shards, &shard);)
        instance->progress.shards[shard].edit.stage = STAGE_JOINED;
    replace_engine(instance);
    return true;
}

static bool adopt_record(struct instance *instance, struct error *error)
{
    struct runtime *runtime = &instance->runtime;
    stop_backfill(runtime);
    bool is_switching = needs_new_pipeline(instance);
    if (is_switching) {
        doubt_interrupt(&instance->assignment.doubt);
        runtime_stop_reading(runtime);
    }
    const struct metadata *metadata = &instance->metadata;
    progress_follow_edit(&instance->progress, &metadata->origin, instance->assignment.shards,
                         metadata->record.edit.number);
    if (!rollout_plan(instance, error) ||
        (is_switching && !assignment_read_topics(instance, error)))
        return false;
    rollout_start_backfill(instance);
    return true;
}

bool rollout_follow(struct instance *instance, struct error *error)
{
    struct rollout *rollout = &instance->rollout;
    struct metadata *metadata = &instance->metadata;
    if (instance->assignment.early_messages.count > 0) {
        if (!metadata_refresh(metadata, KAFKA_PATIENCE_SECONDS, error))
            return false;
    } else if (clock_seconds() >= rollout->poll_due) {
        /* The round's own commit will meet the same trouble. */
        metadata_refresh(metadata, POLL_PATIENCE_SECONDS, &(struct error){});
        rollout->poll_due = clock_seconds() + POLL_SECONDS;
    }

    const struct cluster_edit *edit = &metadata->record.edit;
    if (edit->number != rollout->number || edit->phase != rollout->phase)
        return adopt_record(instance, error);
    show_partial(instance);
    const struct backfill *backfill = instance->runtime.backfill;
    return !backfill || backfill_state(backfill) != BACKFILL_MATCHED || join(instance, error);
}

bool rollout_is_behind(const struct rollout *rollout, struct text message)
{
    return sections_greatest_key(message) >= generation_first_key(rollout->generation_count);
}

bool rollout_check_backfill(struct instance *instance, struct error *error)
{
    const struct backfill *backfill = instance->runtime.backfill;
    if (!backfill)
        return true;
    if (backfill_state(backfill) != BACKFILL_FAILED)
        return !backfill_is_partial(backfill) || proposal_mark_partial(instance, error);
    const struct error *failure = backfill_failure(backfill);
    if (instance->rollout.proposal && failure->kind != ERROR_UNAVAILABLE)
        return proposal_refuse(instance, failure->message, error);
    *error = *failure;
    return false;
}

struct shard_edit rollout_stage(const struct instance *instance)
{
    const struct backfill *backfill = instance->runtime.backfill;
    struct shard_edit edit = {(int64_t)instance->rollout.number, STAGE_JOINED};
    if (backfill) {
        enum backfill_state state = backfill_state(backfill);
        edit.stage =
            state == BACKFILL_NEAR || state == BACKFILL_MATCHED ? STAGE_NEAR : STAGE_BEHIND;
    }
    return edit;
}

void rollout_close(struct rollout *rollout)
{
    edit_destroy(rollout->running);
    edit_destroy(rollout->proposal);
}
