/*     lineage:  generation count | SQL | clock count | clocks | view count | views | plan
 *     clock:    table | fingerprint | key
 *     view:     name | fingerprint | is partial | decay since */
#include "sql/lineage.h"

#include "aggregators/fingerprint.h"
#include "core/wire.h"
#include "sql/optimiser/instants.h"
#include "sql/optimiser/optimise.h"
#include "sql/optimiser/screen.h"
#include "sql/plan_codec.h"
#include "sql/upgrade.h"

void lineage_save(const struct lineage *lineage, struct buffer *out)
{
    const struct plan *plan = &lineage->pipeline->plan;
    const struct schema *schema = plan->schema;
    wire_put_word(out, lineage->generation_count);
    wire_put_text(out, lineage->pipeline->sql);
    wire_put_word(out, schema->table_count);
    for (size_t table = 0; table < schema->table_count; table++) {
        wire_put_text(out, text_of(schema->tables[table].name));
        wire_put_word(out, time_fingerprint(plan, table));
        wire_put_word(out, plan->time_keys[table]);
    }

    size_t published = 0;
    for (size_t view = 0; view < schema->view_count; view++)
        published += schema->views[view].publish;
    wire_put_word(out, published);
    for (size_t view = 0; view < schema->view_count; view++) {
        if (!schema->views[view].publish)
            continue;
        wire_put_text(out, text_of(schema->views[view].name));
        wire_put_word(out, lineage->views[view].fingerprint);
        wire_put_word(out, lineage->views[view].is_partial);
        wire_put_word(out, (uint64_t)lineage->views[view].decay_since);
    }
    wire_put_text(out, lineage->encoded_plan);
}

static bool read_name(struct arena *arena, struct text *in, const char **name)
{
    struct text text;
    if (!wire_get_text(in, &text))
        return false;
    *name = arena_string(arena, text);
    return true;
}

static bool read_clocks(struct arena *arena, struct text *in, struct ancestor *ancestor)
{
    bool intact = wire_get_count(in, &ancestor->clock_count);
    ancestor->clocks = arena_array(arena, ancestor->clock_count, sizeof *ancestor->clocks);
    for (size_t i = 0; intact && i < ancestor->clock_count; i++) {
        struct stored_clock *clock = &ancestor->clocks[i];
        intact = read_name(arena, in, &clock->table) && wire_get_word(in, &clock->fingerprint) &&
                 wire_get_word(in, &clock->key);
    }
    return intact;
}

static bool read_views(struct arena *arena, struct text *in, struct ancestor *ancestor)
{
    bool intact = wire_get_count(in, &ancestor->view_count);
    ancestor->views = arena_array(arena, ancestor->view_count, sizeof *ancestor->views);
    for (size_t i = 0; intact && i < ancestor->view_count; i++) {
        struct stored_view *view = &ancestor->views[i];
        intact = read_name(arena, in, &view->name) && wire_get_word(in, &view->fingerprint) &&
                 wire_get_flag(in, &view->is_partial) && wire_get_signed(in, &view->decay_since);
    }
    return intact;
}

static bool read_ancestor(struct pipeline *today, struct saved_lineage saved,
                          struct ancestor *ancestor, struct error *error)
{
    struct text in = saved.bytes;
    if (saved.format == 1)
        return upgrade_lineage(today, in, saved.first_shard, ancestor, error);
    struct arena *arena = &today->arena;
    struct text plan;
    if (!wire_get_word(&in, &ancestor->generation_count) || !wire_get_text(&in, &ancestor->sql) ||
        !read_clocks(arena, &in, ancestor) || !read_views(arena, &in, ancestor) ||
        !wire_get_text(&in, &plan))
        return error_set(error, "it is cut short");

    struct node **nodes = arena_array(arena, ancestor->view_count, sizeof(struct node *));
    if (!plan_decode(arena, &today->schema, plan, nodes, ancestor->view_count, error))
        return false;
    for (size_t i = 0; i < ancestor->view_count; i++)
        ancestor->views[i].node = nodes[i];
    return true;
}

/* Another release may give the same SQL other fingerprints, and that is no edit. So they are taken
 * again from the stored SQL, and stand as stored only where this release cannot bind it. */
static void refresh_fingerprints(struct ancestor *ancestor, const char *name)
{
    struct error ignored;
    struct pipeline *old = pipeline_parse(ancestor->sql, name, name, &ignored);
    for (size_t i = 0; old && i < ancestor->view_count; i++) {
        size_t view = schema_find_view(&old->schema, ancestor->views[i].name);
        if (view < old->schema.view_count)
            ancestor->views[i].fingerprint = view_fingerprint(old, view);
    }
    for (size_t i = 0; old && i < ancestor->clock_count; i++) {
        size_t table = schema_find_table(&old->schema, ancestor->clocks[i].table);
        if (table < old->schema.table_count)
            ancestor->clocks[i].fingerprint = time_fingerprint(&old->plan, table);
    }
    pipeline_destroy(old);
}

static void keep_clocks(struct pipeline *today, const struct ancestor *ancestor)
{
    uint64_t *keys = arena_array(&today->arena, today->schema.table_count, sizeof *keys);
    for (size_t table = 0; table < today->schema.table_count; table++) {
        uint64_t fingerprint = keys[table] = time_fingerprint(&today->plan, table);
        for (size_t i = 0; i < ancestor->clock_count; i++) {
            if (ancestor->clocks[i].fingerprint == fingerprint)
                keys[table] = ancestor->clocks[i].key;
        }
    }
    today->plan.time_keys = keys;
}

/* Whether readers of the view, who go by today's schema, can make sense of the node's rows. */
static bool has_columns_of(const struct node *node, const struct view_schema *view)
{
    bool same = node->column_count == view->column_count;
    for (size_t i = 0; same && i < view->column_count; i++)
        same = strcmp(type_name(node->types[i]).text, type_name(view->columns[i].type).text) == 0;
    return same;
}

/* Puts the nodes of the views that are unchanged in `roots`. */
static void keep_views(struct lineage *lineage, const struct ancestor *ancestor,
                       struct node **roots)
{
    struct pipeline *today = lineage->pipeline;
    for (size_t i = 0; i < ancestor->view_count; i++) {
        const struct stored_view *stored = &ancestor->views[i];
        size_t view = schema_find_view(&today->schema, stored->name);
        if (view == today->schema.view_count || !today->schema.views[view].publish) {
            lineage->removed = arena_extend(&today->arena, lineage->removed, lineage->removed_count,
                                            sizeof(char *));
            lineage->removed[lineage->removed_count++] = stored->name;
            continue;
        }
        struct view_history *history = &lineage->views[view];
        bool is_kept = stored->node && stored->fingerprint == history->fingerprint &&
                       has_columns_of(stored->node, &today->schema.views[view]);
        history->fate = is_kept ? VIEW_KEPT : VIEW_CHANGED;
        history->is_partial = is_kept && stored->is_partial;
        if (!is_kept)
            continue;
        roots[view] = stored->node;
        history->decay_since = stored->decay_since;
        view_set_decay_clock(&today->arena, &today->schema, view, stored->decay_since);
    }
}

/* Plans the published views that have no root yet. They too run as they will be stored. */
static bool add_generation(struct lineage *lineage, struct node **roots, struct error *error)
{
    struct pipeline *pipeline = lineage->pipeline;
    struct arena *arena = &pipeline->arena;
    struct plan *plan = &pipeline->plan;
    size_t view_count = pipeline->schema.view_count;
    bool *wanted = arena_array(arena, view_count, sizeof *wanted);
    for (size_t view = 0; view < view_count; view++)
        wanted[view] = pipeline->schema.views[view].publish && !roots[view];
    pipeline_optimise(pipeline, wanted);
    for (size_t id = 0; id < plan->node_count; id++)
        plan->nodes[id]->state_key += lineage->generation_count * FIRST_STATE_KEY;

    struct node **nodes = arena_array(arena, view_count, sizeof(struct node *));
    size_t count = 0;
    for (size_t view = 0; view < view_count; view++) {
        if (wanted[view])
            nodes[count++] = plan_view_node(plan, view);
    }
    lineage->generation_count += count > 0;
    if (!plan_transplant(arena, &pipeline->schema, nodes, count, error))
        return false;

    plan_finish(arena, plan, nodes, count);
    for (size_t id = 0; id < plan->node_count; id++)
        plan->nodes[id]->is_new = true;
    for (size_t view = 0; view < view_count; view++) {
        if (wanted[view])
            roots[view] = *nodes++;
    }
    return true;
}

static void finish(struct lineage *lineage, struct node **roots)
{
    struct pipeline *pipeline = lineage->pipeline;
    size_t count = 0;
    for (size_t view = 0; view < pipeline->schema.view_count; view++) {
        if (!roots[view])
            continue;
        roots[view]->view = view;
        roots[count++] = roots[view];
    }
    plan_finish(&pipeline->arena, &pipeline->plan, roots, count);
    plan_add_screens(&pipeline->arena, &pipeline->plan);

    struct buffer bytes = {0};
    plan_encode(&bytes, roots, count);
    lineage->encoded_plan = arena_text(&pipeline->arena, buffer_text(&bytes));
    buffer_free(&bytes);
}

struct lineage *lineage_plan(struct pipeline *pipeline, struct saved_lineage saved,
                             struct error *error)
{
    struct ancestor ancestor = {0};
    if (saved.bytes.length > 0 && !read_ancestor(pipeline, saved, &ancestor, error))
        return NULL;
    if (ancestor.sql.length > 0)
        refresh_fingerprints(&ancestor, pipeline->schema.name);

    struct arena *arena = &pipeline->arena;
    size_t view_count = pipeline->schema.view_count;
    struct lineage *lineage = arena_array(arena, 1, sizeof *lineage);
    lineage->pipeline = pipeline;
    lineage->generation_count = ancestor.generation_count;
    lineage->views = arena_array(arena, view_count, sizeof *lineage->views);
    for (size_t view = 0; view < view_count; view++) {
        lineage->views[view].decay_since = new_decay_since(&pipeline->schema);
        if (pipeline->schema.views[view].publish)
            lineage->views[view].fingerprint = view_fingerprint(pipeline, view);
    }

    struct node **roots = arena_array(arena, view_count, sizeof(struct node *));
    keep_clocks(pipeline, &ancestor);
    keep_views(lineage, &ancestor, roots);
    if (!add_generation(lineage, roots, error))
        return NULL;
    finish(lineage, roots);
    return lineage;
}

bool lineage_rebuilds_view(const struct lineage *lineage, size_t view)
{
    return lineage->pipeline->schema.views[view].publish && lineage->views[view].fate != VIEW_KEPT;
}

void lineage_mark_partial(struct lineage *lineage)
{
    for (size_t view = 0; view < lineage->pipeline->schema.view_count; view++)
        lineage->views[view].is_partial |= lineage_rebuilds_view(lineage, view);
}

bool lineage_rebuilds_table(const struct lineage *lineage, size_t table)
{
    const struct plan *plan = &lineage->pipeline->plan;
    for (size_t id = 0; id < plan->node_count; id++) {
        const struct node *node = plan->nodes[id];
        if (node->kind == NODE_SCAN && node->is_new && node->table == table)
            return true;
    }
    return false;
}

struct text lineage_stored_sql(struct text saved)
{
    struct text sql;
    bool intact = wire_get_word(&saved, &(uint64_t){0}) && wire_get_text(&saved, &sql);
    return intact ? sql : (struct text){};
}

uint64_t generation_first_key(uint64_t generation)
{
    return (generation + 1) * FIRST_STATE_KEY;
}

void lineage_mark_new(struct lineage *lineage, uint64_t generation)
{
    const struct plan *plan = &lineage->pipeline->plan;
    for (size_t id = plan->node_count; id-- > 0;) {
        struct node *node = plan->nodes[id];
        if (node->kind == NODE_VIEW && node->state_key >= generation_first_key(generation)) {
            node->is_new = true;
            lineage->views[node->view].fate = VIEW_NEW;
        }
        for (size_t i = 0; node->is_new && i < node->input_count; i++)
            node->inputs[i].source->is_new = true;
    }
}
