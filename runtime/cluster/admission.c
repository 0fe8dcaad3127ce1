/* Whether an instance may join: it must have the cluster's pipeline, and its key. */
#include "runtime/cluster/opening.h"
#include "runtime/cluster/settings.h"
#include "runtime/cluster/slots.h"
#include "runtime/recovery.h"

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

/* While an edit is proposed, the origin has the tables of both pipelines. */
static bool check_tables(const struct schema *schema, const struct metadata *metadata,
                         struct error *error)
{
    struct positions input = metadata->origin.input;
    bool same = slots_used_count(input) == schema->table_count ||
                metadata->record.edit.phase == EDIT_PROPOSED;
    for (size_t i = 0; same && i < schema->table_count; i++)
        same = positions_find(input, &schema->tables[i]);
    return same || error_set(error, "its tables or their topics differ");
}

static bool check_settings(const struct schema *schema, uint64_t digest, struct error *error)
{
    return settings_digest(schema) == digest ||
           error_set(error, "a view's column names, ORDER BY or options differ, or a table's time "
                            "or future_margin, or profile_ttl");
}

static bool refuse(const struct metadata *metadata, struct error *error)
{
    struct error difference = *error;
    return error_set(error,
                     "the cluster \"%s\" runs another pipeline: %s. Run the same file on every "
                     "instance, or give this one a name of its own with --pipeline. To edit the "
                     "cluster, send SIGHUP to an instance that has the edited file",
                     metadata->name, difference.message);
}

/* Returns the file as planned against the manifest, if it is the same pipeline. */
static struct lineage *match(const struct opening *opening, struct manifest manifest,
                             uint64_t settings, struct error *error)
{
    const struct metadata *metadata = opening->metadata;
    struct pipeline *draft = opening_parse_file(opening, error);
    struct saved_lineage saved = {manifest.lineage, .format = metadata->record.version};
    struct lineage *lineage = draft ? lineage_plan(draft, saved, error) : NULL;
    if (!lineage)
        error_prefix(error, "cannot load the plan in topic %s: ", metadata->record_topic);
    else if (!check_views(lineage, error) || !check_tables(&draft->schema, metadata, error) ||
             !check_settings(&draft->schema, settings, error))
        refuse(metadata, error);
    else if (settings_check_mask_key(manifest, &draft->schema, error))
        return lineage;
    pipeline_destroy(draft);
    return NULL;
}

/* A directory is read only at the founding. Going on without it would silently lack its history. */
static bool check_state_was_kept(const struct opening *opening, struct error *error)
{
    const char *state = opening->metadata->options->state;
    return opening->metadata->origin.has_checkpoints || !state || !recovery_has_checkpoint(state) ||
           error_set(error,
                     "the cluster \"%s\" was founded without the state in %s. Leave out --state to "
                     "join it as it is; or stop it, delete its three topics, and start this "
                     "instance first",
                     opening->metadata->name, state);
}

bool admission_check(struct opening *opening, struct error *error)
{
    const struct metadata_record *record = &opening->metadata->record;
    opening->lineage = match(opening, record->manifest, record->settings, error);
    if (opening->lineage && record->edit.phase != EDIT_PROPOSED) {
        struct metadata *metadata = opening->metadata;
        metadata->file_sql = arena_text(&metadata->arena, opening->file->sql);
        metadata->file_number = record->edit.running_number;
    }
    if (!opening->lineage && record->edit.phase == EDIT_PROPOSED)
        opening->lineage =
            match(opening, record->edit.manifest, record->edit.settings, &(struct error){});
    return opening->lineage && check_state_was_kept(opening, error);
}
