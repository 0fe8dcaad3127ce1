#include "sql/lineage.h"

#include "aggregators/fingerprint.h"
#include "core/hash.h"
#include "core/wire.h"
#include "sql/algebra.h"
#include "sql/optimiser/optimise.h"

#define NO_VIEW SIZE_MAX

/* A view that a generation was planned with. Those that have gone still shape the shared nodes. */
struct member {
    const char *name;
    bool is_alive, is_partial;
    size_t view; /* in today's pipeline, while it is alive */
};

struct generation {
    uint64_t serial;
    struct text sql;
    uint64_t fingerprint; /* of its plan, and so of the layout of its state */
    struct member *members;
    size_t member_count;
};

static size_t find_view(const struct schema *schema, const char *name)
{
    for (size_t view = 0; view < schema->view_count; view++) {
        if (text_equal_nocase(text_of(schema->views[view].name), text_of(name)))
            return view;
    }
    return NO_VIEW;
}

static void add_member(struct arena *arena, struct generation *generation, struct member member)
{
    generation->members =
        arena_extend(arena, generation->members, generation->member_count, sizeof member);
    generation->members[generation->member_count++] = member;
}

static void add_generation(struct arena *arena, struct lineage *lineage,
                           struct generation generation)
{
    lineage->generations =
        arena_extend(arena, lineage->generations, lineage->generation_count, sizeof generation);
    lineage->generations[lineage->generation_count++] = generation;
}

static bool load_generation(struct arena *arena, struct text *in, struct generation *generation)
{
    uint64_t count;
    if (!wire_get_word(in, &generation->serial) || !wire_get_text(in, &generation->sql) ||
        !wire_get_word(in, &generation->fingerprint) || !wire_get_word(in, &count))
        return false;
    generation->sql = arena_text(arena, generation->sql);
    for (; count > 0; count--) {
        struct text name;
        uint64_t is_alive, is_partial;
        if (!wire_get_text(in, &name) || !wire_get_word(in, &is_alive) ||
            !wire_get_word(in, &is_partial))
            return false;
        add_member(arena, generation,
                   (struct member){arena_string(arena, name), is_alive, is_partial, NO_VIEW});
    }
    return true;
}

void lineage_save(const struct lineage *lineage, struct buffer *out)
{
    wire_put_word(out, lineage->next_serial);
    for (size_t g = 0; g < lineage->generation_count; g++) {
        const struct generation *generation = &lineage->generations[g];
        wire_put_word(out, generation->serial);
        wire_put_text(out, generation->sql);
        wire_put_word(out, generation->fingerprint);
        wire_put_word(out, generation->member_count);
        for (size_t i = 0; i < generation->member_count; i++) {
            const struct member *member = &generation->members[i];
            wire_put_text(out, text_of(member->name));
            wire_put_word(out, member->is_alive);
            wire_put_word(out, member->is_alive && lineage->views[member->view].is_partial);
        }
    }
}

/* Optimises the generation's members in `pipeline`, and gives each node its state key. Returns the
 * fingerprint of the whole. */
static uint64_t plan_generation(struct pipeline *pipeline, const struct generation *generation)
{
    bool *wanted = arena_array(&pipeline->arena, pipeline->schema.view_count, sizeof *wanted);
    for (size_t i = 0; i < generation->member_count; i++) {
        size_t view = find_view(&pipeline->schema, generation->members[i].name);
        if (view != NO_VIEW)
            wanted[view] = true;
    }
    pipeline_optimise(pipeline, wanted);

    uint64_t fingerprint = 0;
    for (size_t id = 0; id < pipeline->plan.node_count; id++) {
        struct node *node = pipeline->plan.nodes[id];
        node->state_key += generation->serial * FIRST_STATE_KEY;
        fingerprint = hash_combine(fingerprint, node_fingerprint(&pipeline->plan, node));
    }
    return fingerprint;
}

/* The columns of an old scan, as those of today's table. One that has gone or changed is NULL: only
 * what is left of a dropped view can still read it. */
static const struct expr **translate_scan(struct pipeline *today, const struct plan *old,
                                          const struct node *scan, size_t table)
{
    struct arena *arena = &today->arena;
    size_t width = table_batch_width(&today->schema.tables[table]);
    uint64_t *fingerprints = arena_array(arena, width, sizeof *fingerprints);
    for (size_t i = 0; i < width; i++)
        fingerprints[i] = column_fingerprint(&today->plan, table, i);

    const struct expr **columns = arena_array(arena, scan->column_count, sizeof(struct expr *));
    for (size_t i = 0; i < scan->column_count; i++) {
        uint64_t wanted = column_fingerprint(old, scan->table, i);
        size_t now = 0;
        while (now < width && fingerprints[now] != wanted)
            now++;
        columns[i] = now < width
                         ? expr_column(arena, now, scan->types[i])
                         : expr_constant(arena, scan->types[i], (struct value){.is_null = true});
    }
    return columns;
}

/* Makes the old plan's nodes read today's tables. */
static void translate(struct pipeline *today, const struct plan *old)
{
    struct expr_context context = {&today->arena, today->schema.timezone};
    struct relation *scans = arena_array(&today->arena, old->node_count, sizeof *scans);
    for (size_t id = 0; id < old->node_count; id++) {
        struct node *node = old->nodes[id];
        for (size_t i = 0; i < node->input_count; i++) {
            struct relation scan = scans[node->inputs[i].source->id];
            if (scan.source)
                node->inputs[i] = relation_compose(&context, node->inputs[i], scan);
        }
        if (node->kind != NODE_SCAN || node->table == WALL_CLOCK)
            continue;
        size_t table = schema_find_table(&today->schema, old->schema->tables[node->table].name);
        if (table < today->schema.table_count) {
            scans[id] = scan_of(&today->arena, &today->schema, table);
            scans[id].columns = translate_scan(today, old, node, table);
        }
    }
}

static void destroy_pipeline(void *pipeline)
{
    pipeline_destroy(pipeline);
}

/* Plans an old generation, and puts the nodes of its views that are unchanged in `roots`. Returns
 * whether there are any. */
static bool revive(struct pipeline *today, struct lineage *lineage, struct generation *generation,
                   struct node **roots)
{
    /* Its views are rebuilt unless this release plans the text as the one that saved it did. */
    struct error ignored;
    struct pipeline *old =
        pipeline_parse(generation->sql, "checkpoint", today->schema.name, &ignored);
    arena_defer(&today->arena, destroy_pipeline, old);
    bool is_usable = old && plan_generation(old, generation) == generation->fingerprint;

    bool any = false;
    for (size_t i = 0; i < generation->member_count; i++) {
        struct member *member = &generation->members[i];
        if (!member->is_alive)
            continue;
        member->is_alive = false;
        member->view = find_view(&today->schema, member->name);
        if (member->view == NO_VIEW || !today->schema.views[member->view].publish) {
            lineage->removed = arena_extend(&today->arena, lineage->removed, lineage->removed_count,
                                            sizeof(char *));
            lineage->removed[lineage->removed_count++] = member->name;
            continue;
        }
        lineage->views[member->view].fate = VIEW_CHANGED;
        size_t was = is_usable ? find_view(&old->schema, member->name) : NO_VIEW;
        if (was == NO_VIEW || view_fingerprint(old, was) != view_fingerprint(today, member->view))
            continue;
        lineage->views[member->view] = (struct view_history){VIEW_KEPT, member->is_partial};
        roots[member->view] = plan_view_node(&old->plan, was);
        any = member->is_alive = true;
    }
    if (any)
        translate(today, &old->plan);
    return any;
}

static void add_new_views(struct pipeline *pipeline, struct lineage *lineage, struct node **roots)
{
    const struct schema *schema = &pipeline->schema;
    struct generation generation = {.serial = lineage->next_serial, .sql = pipeline->sql};
    for (size_t view = 0; view < schema->view_count; view++) {
        if (schema->views[view].publish && !roots[view])
            add_member(&pipeline->arena, &generation,
                       (struct member){schema->views[view].name, .is_alive = true, .view = view});
    }
    if (generation.member_count == 0)
        return;
    lineage->next_serial++;
    generation.fingerprint = plan_generation(pipeline, &generation);
    for (size_t id = 0; id < pipeline->plan.node_count; id++) {
        struct node *node = pipeline->plan.nodes[id];
        node->is_new = true;
        if (node->kind == NODE_VIEW)
            roots[node->view] = node;
    }
    add_generation(&pipeline->arena, lineage, generation);
}

struct lineage *lineage_plan(struct pipeline *pipeline, struct text saved)
{
    struct arena *arena = &pipeline->arena;
    size_t view_count = pipeline->schema.view_count;
    struct lineage *lineage = arena_array(arena, 1, sizeof *lineage);
    lineage->pipeline = pipeline;
    lineage->views = arena_array(arena, view_count, sizeof *lineage->views);

    struct node **roots = arena_array(arena, view_count, sizeof(struct node *));
    bool intact = saved.length == 0 || wire_get_word(&saved, &lineage->next_serial);
    while (intact && saved.length > 0) {
        struct generation generation = {0};
        intact = load_generation(arena, &saved, &generation);
        if (intact && revive(pipeline, lineage, &generation, roots))
            add_generation(arena, lineage, generation);
    }
    if (!intact)
        return NULL;
    add_new_views(pipeline, lineage, roots);

    size_t count = 0;
    for (size_t view = 0; view < view_count; view++) {
        if (!roots[view])
            continue;
        roots[view]->view = view;
        roots[count++] = roots[view];
    }
    plan_finish(arena, &pipeline->plan, roots, count);
    return lineage;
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
