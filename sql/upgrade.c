/*     lineage:     generation count | generations
 *     generation:  serial | SQL | fingerprint | member count | members
 *     member:      name | is alive | is partial
 *
 * The members are the views that were planned together. Those that have gone still shape the nodes
 * that they shared. */
#include "sql/upgrade.h"

#include "aggregators/fingerprint.h"
#include "core/hash.h"
#include "core/wire.h"
#include "sql/optimiser/optimise.h"
#include "sql/optimiser/upsert.h"
#include "sql/plan_codec.h"

struct member {
    const char *name;
    bool is_alive, is_partial;
};

struct generation {
    uint64_t serial;
    struct text sql;
    uint64_t fingerprint;
    struct member *members;
    size_t member_count;
};

static bool read_generation(struct arena *arena, struct text *in, struct generation *generation)
{
    if (!wire_get_word(in, &generation->serial) || !wire_get_text(in, &generation->sql) ||
        !wire_get_word(in, &generation->fingerprint) ||
        !wire_get_count(in, &generation->member_count))
        return false;
    generation->members = arena_array(arena, generation->member_count, sizeof(struct member));
    for (size_t i = 0; i < generation->member_count; i++) {
        struct member *member = &generation->members[i];
        struct text name;
        if (!wire_get_text(in, &name) || !wire_get_flag(in, &member->is_alive) ||
            !wire_get_flag(in, &member->is_partial))
            return false;
        member->name = arena_string(arena, name);
    }
    return true;
}

/* Returns whether the plan is the one that the generation's state belongs to. */
static bool plan_as_then(struct pipeline *old, const struct generation *generation)
{
    /* One more flag, for the names that are not found. */
    bool *wanted = arena_array(&old->arena, old->schema.view_count + 1, sizeof *wanted);
    for (size_t i = 0; i < generation->member_count; i++)
        wanted[schema_find_view(&old->schema, generation->members[i].name)] = true;
    pipeline_optimise(old, wanted);

    uint64_t fingerprint = 0;
    for (size_t id = 0; id < old->plan.node_count; id++) {
        struct node *node = old->plan.nodes[id];
        node->state_key += generation->serial * FIRST_STATE_KEY;
        fingerprint = hash_combine(fingerprint, node_fingerprint(&old->plan, node));
    }
    return fingerprint == generation->fingerprint;
}

/* Gives a plan what planning has gained since format 1. Every node keeps its state. */
static void bring_up_to_date(struct pipeline *old)
{
    order_upserts(&old->arena, &old->plan);
}

/* Adds the living members. `old` has their plan, or is NULL; `reread` is the same SQL as this
 * release binds it, or NULL. */
static bool add_members(struct pipeline *today, const struct generation *generation,
                        struct pipeline *old, struct pipeline *reread, struct ancestor *ancestor,
                        struct error *error)
{
    struct arena *arena = &today->arena;
    struct stored_view *views = arena_array(arena, generation->member_count, sizeof *views);
    struct node **nodes = arena_array(arena, generation->member_count, sizeof(struct node *));
    size_t count = 0;
    for (size_t i = 0; i < generation->member_count; i++) {
        const struct member *member = &generation->members[i];
        if (!member->is_alive)
            continue;
        views[count] = (struct stored_view){member->name, .is_partial = member->is_partial};
        if (old) {
            size_t view = schema_find_view(&old->schema, member->name);
            if (!(nodes[count] = plan_view_node(&old->plan, view)))
                return error_set(error, "its SQL has no view %s", member->name);
            views[count].fingerprint = view_fingerprint(reread ? reread : old, view);
        }
        count++;
    }
    if (old && !plan_transplant(arena, &today->schema, nodes, count, error))
        return false;

    for (size_t i = 0; i < count; i++) {
        views[i].node = nodes[i];
        ancestor->views = arena_extend(arena, ancestor->views, ancestor->view_count, sizeof *views);
        ancestor->views[ancestor->view_count++] = views[i];
    }
    return true;
}

static bool add_generation(struct pipeline *today, const struct generation *generation,
                           struct ancestor *ancestor, struct error *error)
{
    struct error ignored;
    const char *name = today->schema.name;
    struct pipeline *old = pipeline_parse_format_1(generation->sql, name, &ignored);
    struct pipeline *reread = pipeline_parse(generation->sql, name, name, &ignored);
    bool is_usable = old && plan_as_then(old, generation);
    if (is_usable)
        bring_up_to_date(old);
    bool ok = add_members(today, generation, is_usable ? old : NULL, reread, ancestor, error);
    pipeline_destroy(old);
    pipeline_destroy(reread);
    return ok;
}

/* A stream time's key was the fingerprint of its column in whatever file was running. */
static void add_clocks(struct pipeline *today, struct ancestor *ancestor)
{
    struct error ignored;
    struct pipeline *old = pipeline_parse_format_1(today->sql, today->schema.name, &ignored);
    ancestor->clock_count = old ? old->schema.table_count : 0;
    ancestor->clocks = arena_array(&today->arena, ancestor->clock_count, sizeof *ancestor->clocks);
    for (size_t table = 0; table < ancestor->clock_count; table++)
        ancestor->clocks[table] = (struct stored_clock){today->schema.tables[table].name,
                                                        time_fingerprint(&today->plan, table),
                                                        time_fingerprint(&old->plan, table)};
    pipeline_destroy(old);
}

bool upgrade_lineage(struct pipeline *today, struct text saved, struct ancestor *ancestor,
                     struct error *error)
{
    if (!wire_get_word(&saved, &ancestor->generation_count))
        return error_set(error, "it is cut short");
    while (saved.length > 0) {
        struct generation generation;
        if (!read_generation(&today->arena, &saved, &generation))
            return error_set(error, "it is cut short");
        if (!add_generation(today, &generation, ancestor, error))
            return false;
    }
    add_clocks(today, ancestor);
    return true;
}
