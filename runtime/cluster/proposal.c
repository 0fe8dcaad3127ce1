#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "ingest/kafka/topics.h"
#include "runtime/cluster/instance.h"
#include "runtime/cluster/settings.h"
#include "runtime/cluster/slots.h"
#include "runtime/edit.h"
#include "runtime/signals.h"

static const double RETRY_SECONDS = 1, STEER_SECONDS = 0.1, PATIENCE_SECONDS = 0.5;

/* A record on its way to replace the cluster's, from which it borrows. */
struct draft {
    struct metadata *metadata;
    struct metadata_record record;
    struct positions slots;
    struct arena arena;
};

static struct draft draft_begin(struct instance *instance)
{
    struct metadata *metadata = &instance->metadata;
    return (struct draft){metadata, metadata->record, .slots = metadata->origin.input};
}

static bool draft_commit(struct draft *draft, struct error *error)
{
    draft->record.manifest.positions = positions_text(&draft->arena, draft->slots);
    bool ok = metadata_replace(draft->metadata, &draft->record, error);
    arena_free(&draft->arena);
    return ok;
}

/* Ends the proposal, if there is one, and leaves only the tables of this schema. */
static void close_proposal(struct draft *draft, enum edit_phase phase, const struct schema *schema)
{
    draft->record.edit.phase = phase;
    draft->record.edit.manifest = (struct manifest){};
    draft->slots = slots_keep(draft->slots, schema, &draft->arena);
}

/* Tables that the cluster lacks start as they would in a new pipeline. The others are opened too:
 * once an edit is committed, it is too late to find that they cannot be read. */
static bool add_slots(struct draft *draft, const struct schema *schema, struct error *error)
{
    struct consumer *consumer = consumer_open(schema, &draft->metadata->options->source, error);
    if (!consumer)
        return false;
    struct positions starts = consumer_positions(consumer, &draft->arena);
    for (size_t table = 0; table < schema->table_count; table++) {
        if (!positions_find(draft->slots, &schema->tables[table]))
            positions_add(&draft->slots, &draft->arena, starts.tables[table]);
    }
    consumer_close(consumer);
    return true;
}

/* Otherwise a reload of every instance, only one of which has the edited file, would undo it. */
static bool check_file_is_newer(const struct instance *instance, const struct lineage *edit,
                                struct error *error)
{
    const struct rollout *rollout = &instance->rollout;
    const struct cluster_edit *last = &instance->metadata.record.edit;
    uint64_t number = last->phase == EDIT_PROPOSED ? last->number : last->running_number;
    return number <= rollout->file_number ||
           hash_text(edit->pipeline->sql, 0) != rollout->file_hash ||
           error_set(error,
                     "%s has not changed since the cluster was edited from another instance; "
                     "to go back to it, add a comment",
                     instance->runtime.options->path);
}

void proposal_note_file(struct instance *instance, struct text sql)
{
    instance->rollout.file_hash = hash_text(sql, 0);
    instance->rollout.file_number = instance->metadata.record.edit.number;
}

/* The edit takes the place of any that is proposed. */
static bool draft_edit(struct draft *draft, const struct lineage *running,
                       const struct lineage *edit, struct error *error)
{
    struct cluster_edit *last = &draft->record.edit;
    bool is_proposed = last->phase == EDIT_PROPOSED;
    last->failure = (struct text){};
    if (is_proposed ? text_equal(edit->pipeline->sql, lineage_stored_sql(last->manifest.lineage))
                    : edit_is_same_text(edit, running)) {
        edit_log_unchanged();
        return true;
    }
    close_proposal(draft, EDIT_NONE, &running->pipeline->schema);
    if (edit_is_same_text(edit, running))
        return true;
    if (!add_slots(draft, &edit->pipeline->schema, error))
        return false;

    edit_log(edit);
    *last = (struct cluster_edit){
        .number = last->number + 1,
        .running_number = last->running_number,
        .phase = EDIT_PROPOSED,
        .first_generation = last->generation_count,
        .generation_count = edit->generation_count,
        .accepts_partial = draft->metadata->options->accepts_partial,
        .settings = settings_digest(&edit->pipeline->schema),
        .manifest = manifest_of(edit, &draft->arena),
    };
    return true;
}

/* A file that is refused leaves only the cause in the record, for `status` to show. */
static bool propose(struct instance *instance, const struct lineage *running, struct error *error)
{
    struct error cause = {};
    struct draft draft = draft_begin(instance);
    struct lineage *edit = edit_load(instance->runtime.options->path, running, &cause);
    bool is_accepted = edit && check_file_is_newer(instance, edit, &cause) &&
                       draft_edit(&draft, running, edit, &cause);
    if (!is_accepted) {
        arena_free(&draft.arena);
        draft = draft_begin(instance);
        draft.record.edit.failure = text_of(cause.message);
        edit_log_refusal(cause.message);
    }
    bool ok = draft_commit(&draft, error);
    if (ok && is_accepted)
        proposal_note_file(instance, edit->pipeline->sql);
    edit_destroy(edit);
    return ok;
}

static bool answer_request(struct instance *instance, struct error *error)
{
    const struct metadata *metadata = &instance->metadata;
    struct lineage *running = metadata_plan_running(metadata, error);
    if (!running)
        return false;
    running->generation_count = metadata->record.edit.generation_count;
    bool ok = propose(instance, running, error);
    edit_destroy(running);
    return ok;
}

void proposal_submit(struct instance *instance)
{
    struct rollout *rollout = &instance->rollout;
    rollout->has_request |= reload_take_request();
    if (!rollout->has_request || clock_seconds() < rollout->request_due)
        return;
    struct error error = {};
    bool ok = metadata_refresh(&instance->metadata, PATIENCE_SECONDS, &error);
    if (ok && instance->metadata.record.edit.phase != EDIT_COMMITTED) {
        ok = answer_request(instance, &error);
        rollout->has_request = !ok;
    }
    if (!ok)
        log_warning("%s; will propose the edit again", error.message);
    rollout->request_due = rollout->has_request ? clock_seconds() + RETRY_SECONDS : 0;
}

/* Whether the edit that the instance is backfilling has no future. */
static bool is_abandoned(const struct instance *instance)
{
    const struct cluster_edit *edit = &instance->metadata.record.edit;
    uint64_t number = instance->rollout.number;
    return edit->running_number < number && (edit->number > number || edit->phase == EDIT_NONE);
}

bool proposal_refuse(struct instance *instance, const char *cause, struct error *error)
{
    const struct metadata *metadata = &instance->metadata;
    struct lineage *running = metadata_plan_running(metadata, error);
    if (!running)
        return false;
    struct draft draft = draft_begin(instance);
    close_proposal(&draft, EDIT_NONE, &running->pipeline->schema);
    draft.record.edit.failure = text_of(cause);
    edit_log_refusal(cause);
    bool ok = draft_commit(&draft, error) || is_abandoned(instance);
    edit_destroy(running);
    return ok;
}

bool proposal_mark_partial(struct instance *instance, struct error *error)
{
    const struct cluster_edit *edit = &instance->metadata.record.edit;
    while (!edit->is_partial && edit->number == instance->rollout.number &&
           !is_abandoned(instance)) {
        int64_t basis = instance->metadata.record.offset;
        struct draft draft = draft_begin(instance);
        draft.record.edit.is_partial = true;
        if (!draft_commit(&draft, error) && instance->metadata.record.offset == basis)
            return false;
    }
    return true;
}

static bool have_all_reached(const struct instance *instance, enum edit_stage stage)
{
    bool all = true;
    for (size_t shard = 0; shard < CLUSTER_SHARDS; shard++) {
        struct shard_edit edit = instance->overview.shards[shard].edit;
        all &= (uint64_t)edit.number == instance->rollout.number && edit.stage >= stage;
    }
    return all;
}

static size_t new_level_count(const struct engine *engine)
{
    struct op_set set = engine_ops(engine);
    size_t count = 0;
    for (size_t i = 0; i < set.count; i++)
        count = set.ops[i]->node->is_new ? MAX(count, set.ops[i]->level + 1) : count;
    return count;
}

/* Once every shard has taken the messages that there were, those of the next operator are out. */
static bool has_flushed(struct instance *instance)
{
    struct rollout *rollout = &instance->rollout;
    for (size_t shard = 0; rollout->flush_count > 0 && shard < CLUSTER_SHARDS; shard++) {
        if (instance->overview.shards[shard].offset < rollout->flush_ends[shard])
            return false;
    }
    if (rollout->flush_count >= new_level_count(instance->runtime.driver->engine))
        return true;
    rollout->flush_count += topic_find_offsets(
        instance->membership.client, instance->metadata.origin.exchange_topic, RD_KAFKA_OFFSET_END,
        PATIENCE_SECONDS, rollout->flush_ends, CLUSTER_SHARDS, &(struct error){});
    return false;
}

static bool commit_edit(struct instance *instance, struct error *error)
{
    struct draft draft = draft_begin(instance);
    struct cluster_edit *edit = &draft.record.edit;
    draft.record.settings = edit->settings;
    draft.record.manifest = edit->manifest;
    edit->running_number = edit->number;
    close_proposal(&draft, EDIT_COMMITTED, &instance->rollout.proposal->pipeline->schema);
    return draft_commit(&draft, error);
}

/* The lineage is saved again, since only now is it known whether its new views are partial. */
static bool finish_edit(struct instance *instance, struct error *error)
{
    struct draft draft = draft_begin(instance);
    if (draft.record.edit.is_partial)
        lineage_mark_partial(instance->rollout.running);
    draft.record.manifest = manifest_of(instance->rollout.running, &draft.arena);
    draft.record.edit.phase = EDIT_NONE;
    return draft_commit(&draft, error);
}

void proposal_steer(struct instance *instance)
{
    struct rollout *rollout = &instance->rollout;
    const struct cluster_edit *edit = &instance->metadata.record.edit;
    if (edit->phase == EDIT_NONE || edit->number != rollout->number ||
        edit->phase != rollout->phase || clock_seconds() < rollout->steer_due)
        return;
    struct error error = {};
    bool ok = progress_fetch(&instance->overview, instance->membership.client,
                             &instance->metadata.origin, ALL_SHARDS, PATIENCE_SECONDS, &error);
    bool is_proposed = edit->phase == EDIT_PROPOSED;
    if (!ok || !have_all_reached(instance, is_proposed ? STAGE_NEAR : STAGE_JOINED))
        rollout->flush_count = 0;
    else if (!is_proposed)
        ok = finish_edit(instance, &error);
    else if (has_flushed(instance))
        ok = commit_edit(instance, &error);
    rollout->steer_due = clock_seconds() + (ok ? STEER_SECONDS : RETRY_SECONDS);
}
