/*     lineage:     generation count | generations
 *     generation:  serial | SQL | fingerprint | member count | members
 *     member:      name | is alive | is partial
 *
 * The members are the views that were planned together. Those that have gone still shape the nodes
 * that they shared. */
#include "sql/upgrade.h"

#include <sys/param.h>

#include "aggregators/engine.h"
#include "aggregators/fingerprint.h"
#include "core/clock.h"
#include "core/fold.h"
#include "core/hash.h"
#include "core/wire.h"
#include "sql/optimiser/instants.h"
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
    int64_t decay_since;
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
static void bring_up_to_date(struct pipeline *old, int64_t decay_since)
{
    order_upserts(&old->arena, &old->plan);
    plan_by_instants(&old->arena, &old->plan, decay_since);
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
        views[count] = (struct stored_view){member->name, .is_partial = member->is_partial,
                                            .decay_since = generation->decay_since};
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
        bring_up_to_date(old, generation->decay_since);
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

/* The latest instant that any table had reached, or NO_TIME. An engine with no views reads it. */
static int64_t saved_stream_time(struct pipeline *today, const struct ancestor *ancestor,
                                 struct text first_shard)
{
    uint64_t *keys = arena_array(&today->arena, today->schema.table_count, sizeof *keys);
    for (size_t table = 0; table < ancestor->clock_count; table++)
        keys[table] = ancestor->clocks[table].key;
    struct plan plan = {.schema = &today->schema, .time_keys = keys};
    struct pool *pool = pool_create(1);
    struct engine *engine = engine_create(&plan, NULL, pool);

    int64_t latest = NO_TIME;
    if (shard_load(engine_ops(engine), 0, first_shard)) {
        engine_tick(engine, NO_TIME);
        for (size_t table = 0; table < ancestor->clock_count; table++)
            latest = MAX(latest, engine_stream_time(engine, table));
    }
    engine_destroy(engine);
    pool_destroy(pool);
    return latest == NO_TIME ? NO_TIME : fold_instant(today->schema.timezone, latest);
}

/* Decayed sums were kept on the local clock, and go on from where that stood. */
static int64_t find_decay_since(struct pipeline *today, const struct ancestor *ancestor,
                                struct text first_shard)
{
    if (!timezone_shifts(today->schema.timezone))
        return new_decay_since(&today->schema);
    int64_t stream_time = saved_stream_time(today, ancestor, first_shard);
    return stream_time == NO_TIME ? clock_utc_micros() : stream_time;
}

bool upgrade_lineage(struct pipeline *today, struct text saved, struct text first_shard,
                     struct ancestor *ancestor, struct error *error)
{
    if (!wire_get_word(&saved, &ancestor->generation_count))
        return error_set(error, "it is cut short");
    add_clocks(today, ancestor);
    int64_t decay_since = find_decay_since(today, ancestor, first_shard);
    while (saved.length > 0) {
        struct generation generation = {.decay_since = decay_since};
        if (!read_generation(&today->arena, &saved, &generation))
            return error_set(error, "it is cut short");
        if (!add_generation(today, &generation, ancestor, error))
            return false;
    }
    return true;
}
