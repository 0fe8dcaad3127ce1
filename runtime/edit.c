#include "runtime/edit.h"

#include "core/log.h"
#include "state/checkpoint/checkpoint.h"

/* Takes the pipeline, which may be NULL. */
static struct lineage *plan_against(struct pipeline *pipeline, struct text bytes,
                                    struct error *error)
{
    struct saved_lineage saved = {bytes, .format = CHECKPOINT_VERSION};
    struct lineage *edit = pipeline ? lineage_plan(pipeline, saved, error) : NULL;
    if (!edit)
        pipeline_destroy(pipeline);
    return edit;
}

/* A file that is being saved is empty for a moment. */
static bool check_has_views(const struct schema *schema, const char *path, struct error *error)
{
    bool any = false;
    for (size_t view = 0; view < schema->view_count; view++)
        any |= schema->views[view].publish;
    return any || error_set(error, "%s has no view to publish", path);
}

struct lineage *edit_load(const char *path, const struct lineage *running, struct error *error)
{
    struct buffer saved = {};
    lineage_save(running, &saved);
    struct pipeline *pipeline = pipeline_load(path, running->pipeline->schema.name, error);
    struct lineage *edit = plan_against(pipeline, buffer_text(&saved), error);
    buffer_free(&saved);
    if (!edit || check_has_views(&pipeline->schema, path, error))
        return edit;
    edit_destroy(edit);
    return NULL;
}

struct lineage *edit_parse(struct text sql, const char *path, const char *name, struct text saved,
                           struct error *error)
{
    return plan_against(pipeline_parse(sql, path, name, error), saved, error);
}

void edit_destroy(struct lineage *edit)
{
    pipeline_destroy(edit ? edit->pipeline : NULL);
}

bool edit_is_same_text(const struct lineage *a, const struct lineage *b)
{
    return text_equal(a->pipeline->sql, b->pipeline->sql);
}

void edit_describe(struct buffer *out, const struct lineage *edit)
{
    const struct schema *schema = &edit->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        const char *name = schema->views[view].name;
        if (lineage_rebuilds_view(edit, view))
            buffer_printf(out, "view %s %s: it is built from the topics\n", name,
                          edit->views[view].fate == VIEW_NEW ? "is new" : "has changed");
        else if (edit->views[view].is_partial)
            buffer_printf(out, "view %s is partial: it was built without some records\n", name);
    }
    for (size_t i = 0; i < edit->removed_count; i++)
        buffer_printf(out, "view %s is removed: its state and its keys in Redis go\n",
                      edit->removed[i]);
}

void edit_log(const struct lineage *edit)
{
    struct buffer lines = {0};
    edit_describe(&lines, edit);
    buffer_string(&lines);
    for (char *rest = lines.bytes, *line; (line = strsep(&rest, "\n")) && *line;)
        log_info("%s", line);
    buffer_free(&lines);
}

void edit_log_unchanged(void)
{
    log_info("the file holds nothing new");
}

void edit_log_refusal(const char *cause)
{
    log_warning("the edit is refused, and the pipeline runs on as it was: %s", cause);
}

void edit_log_done(void)
{
    log_info("the edited pipeline is running");
}
