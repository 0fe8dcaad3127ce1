#include "sql/optimiser/instants.h"

#include "core/calendar.h"
#include "core/decay.h"
#include "sql/optimiser/carry_folds.h"

enum { DEDUPE_TIME = 1 }; /* its column */

/* Keeps a shifted time well inside the range of folded ones. */
#define SHIFT_MAX (1000 * MICROS_PER_DAY)

struct rewrite {
    struct folding folding;
    const struct schema *schema;
    int64_t decay_since;
};

static void unfold_scan(struct folding *folding, struct node *scan)
{
    scan->is_folded = true;
    for (size_t i = 0; i < scan->column_count; i++) {
        if (scan->types[i].id == TYPE_TIMESTAMP)
            folding_unfold(folding, scan, expr_column(folding->context->arena, i, scan->types[i]));
    }
}

/* The version is the first field of each pack: see sql/relation.c. */
static void order_versions(struct folding *folding, struct node *group)
{
    const struct table_schema *table = group->inputs[0].source->declared;
    if (group->key_count == 0 || !table || table->version_column == NO_COLUMN)
        return;
    for (size_t i = 0; i < group->group.aggregate_count; i++) {
        struct aggregate *aggregate = &group->group.aggregates[i];
        size_t column = group_argument(group, i);
        if (aggregate->kind != AGGREGATE_ROWS &&
            expr_is_call(group->inputs[0].columns[column], "pack") &&
            folding_fold_field(folding, group->inputs, column, 0)) {
            aggregate->kind = AGGREGATE_LATEST_VERSION;
            aggregate->zone = folding->context->timezone;
        }
    }
}

static bool is_clock(const struct node *node, size_t column)
{
    return node->kind == NODE_GROUP && node->key_count == 0 &&
           node->group.aggregates[column].is_clock;
}

/* A stream of dates counts in whole days, however long those are. */
static bool decays_by_instant(const struct schema *schema, const struct decay *decay)
{
    const struct table_schema *table = &schema->tables[decay->table];
    return table->columns[table->time_column].type.id != TYPE_DATE;
}

static bool takes_timestamp(const struct expr *expr)
{
    return expr->kind == EXPR_CALL && expr->arg_count == 1 &&
           expr->args[0]->type.id == TYPE_TIMESTAMP;
}

/* Whether a call gives the instant of a TIMESTAMP. */
static bool takes_instant(const struct expr *expr)
{
    return takes_timestamp(expr) &&
           (expr_is_call(expr, "unix_timestamp") ||
            (expr_is_call(expr, "cast") && expr->type.id == TYPE_TIMESTAMPTZ));
}

static bool takes_epoch(const struct expr *expr)
{
    return takes_timestamp(expr) &&
           (expr_is_call(expr, "epoch") || expr_is_call(expr, "epoch_ms") ||
            expr_is_call(expr, "epoch_us"));
}

static size_t count_calls(const struct expr *expr, bool (*is_wanted)(const struct expr *))
{
    size_t count = is_wanted(expr);
    for (size_t i = 0; i < expr->arg_count; i++)
        count += count_calls(expr->args[i], is_wanted);
    return count;
}

/* Whether it is an epoch, perhaps shifted or scaled, but not rounded to days or the like. */
static bool follows_epoch(const struct expr *expr)
{
    if (expr_is_call(expr, "cast") && type_is_number(expr->type))
        return type_is_integer(expr->type) && !type_is_integer(expr->args[0]->type)
                   ? takes_epoch(expr->args[0])
                   : follows_epoch(expr->args[0]);
    bool is_linear = expr_is_call(expr, "+") || expr_is_call(expr, "-") ||
                     expr_is_call(expr, "*") || expr_is_call(expr, "/");
    bool follows = takes_epoch(expr);
    for (size_t i = 0; is_linear && !follows && i < expr->arg_count; i++)
        follows = follows_epoch(expr->args[i]);
    return follows;
}

/* `epoch` reads the local clock as if it were UTC's. So it only stands for an instant where two are
 * set against each other, and the zone's offset drops out. */
static bool are_epochs(const struct expr *a, const struct expr *b)
{
    return follows_epoch(a) && count_calls(a, takes_epoch) == 1 && follows_epoch(b) &&
           count_calls(b, takes_epoch) == 1;
}

/* Gives each such call the true instant. */
static const struct expr *with_instants(const struct expr_context *context, const struct expr *expr,
                                        bool with_epochs)
{
    bool is_epoch = with_epochs && takes_epoch(expr);
    const struct expr *time =
        is_epoch || takes_instant(expr) ? expr_fold(context, expr->args[0], FOLD_ELAPSED) : NULL;
    if (time || is_epoch) {
        time = expr_fold_instant(context, time ? time : expr->args[0]);
        return expr_is_call(expr, "cast") ? time : known_call(context, expr->name, time, NULL);
    }
    for (size_t i = 0; i < expr->arg_count; i++) {
        const struct expr *arg = with_instants(context, expr->args[i], with_epochs);
        if (arg != expr->args[i])
            expr = expr_with_arg(context->arena, expr, i, arg);
    }
    return expr;
}

/* A side of a comparison with a clock. A TIMESTAMP comes out folded. */
static const struct expr *side_by_instant(const struct expr_context *context,
                                          const struct expr *side, bool with_epochs)
{
    const struct expr *folded = expr_fold(context, side, FOLD_ELAPSED);
    return folded ? folded : with_instants(context, side, with_epochs);
}

/* The gate's first column is also one that it gives, and stores. So it may only become other than
 * it was if no reader and no stored row will notice. Returns whether it could. */
static bool free_gate_value(struct folding *folding, struct node *gate)
{
    bool is_read = folding_is_read(folding, gate, 0);
    if (folding->has_state)
        return !is_read && !gate->inputs[0].source->retracting;
    if (is_read)
        folding_replace(folding, gate, expr_column(folding->context->arena, 0, gate->types[0]),
                        folding_widen(folding, gate, gate->inputs[0].columns[0]));
    return true;
}

/* The hours, minutes and seconds that a call adds to a TIMESTAMP, if that is all it does; or 0. */
static int64_t shift_of(const struct expr *call)
{
    bool subtracts = expr_is_call(call, "-");
    if (call->type.id != TYPE_TIMESTAMP || (!subtracts && !expr_is_call(call, "+")) ||
        call->args[1]->type.id != TYPE_INTERVAL || call->args[1]->kind != EXPR_CONSTANT)
        return 0;
    struct interval step = interval_unpack(call->args[1]->constant.wide);
    if (step.months || step.days || step.micros < -SHIFT_MAX || step.micros > SHIFT_MAX)
        return 0;
    return subtracts ? -step.micros : step.micros;
}

/* The gate can itself take `ts + INTERVAL '1 hour'` as elapsed time, and leave its value as it is.
 */
static bool shift_in_gate(struct folding *folding, struct node *gate)
{
    const struct expr_context *context = folding->context;
    struct relation *rows = &gate->inputs[0];
    const struct expr *value = rows->columns[0];
    const struct expr *time =
        shift_of(value)
            ? expr_fold(context, value->args[0], folding_reach(folding, rows, FOLD_COMPUTED))
            : NULL;
    if (!time)
        return false;
    gate->gate.shift_micros = shift_of(value);
    relation_set_column(context->arena, rows, 0, known_call(context, "$keep_fold", value, time));
    folding_unfold(folding, gate, expr_column(context->arena, 0, value->type));
    return true;
}

static void rewrite_gate(struct folding *folding, struct node *gate)
{
    const struct expr_context *context = folding->context;
    struct relation *rows = &gate->inputs[0], *clock = &gate->inputs[1];
    folding_demand(folding, rows->source, rows->columns[0]);
    folding_demand(folding, clock->source, clock->columns[0]);

    const struct expr *value = rows->columns[0], *bound = clock->columns[0];
    bool with_epochs = !folding->has_state && are_epochs(value, bound);
    relation_set_column(context->arena, clock, 0, side_by_instant(context, bound, with_epochs));
    if (value->type.id == TYPE_TIMESTAMP)
        gate->gate.zone = context->timezone;
    if (shift_in_gate(folding, gate))
        return;

    const struct expr *exact = side_by_instant(context, value, with_epochs);
    bool is_moved = exact != value && !expr_equal(exact, expr_fold(context, value, FOLD_COMPUTED));
    if (is_moved && free_gate_value(folding, gate))
        relation_set_column(context->arena, rows, 0, exact);
    else
        folding_demand(folding, gate, expr_column(context->arena, 0, value->type));
}

/* Whether an expression over the node reads a clock, which may have come through joins. */
static bool reads_clock(const struct node *node, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN && node->kind == NODE_JOIN) {
        size_t left_count = node->inputs[0].column_count;
        const struct relation *side = &node->inputs[expr->column >= left_count];
        size_t column =
            expr->column < left_count ? expr->column : node->key_count + expr->column - left_count;
        return reads_clock(side->source, side->columns[column]);
    }
    bool reads = expr->kind == EXPR_COLUMN && is_clock(node, expr->column);
    for (size_t i = 0; !reads && i < expr->arg_count; i++)
        reads = reads_clock(node, expr->args[i]);
    return reads;
}

/* Whether a call orders two times or measures between them. They are its last two arguments. */
static bool relates_times(const struct expr *expr)
{
    static const char *const NAMES[] = {"<", "<=", ">", ">=", "-", "date_diff", "date_sub"};
    bool relates = false;
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        relates |= expr_is_call(expr, NAMES[i]);
    if (!relates || expr->arg_count < 2)
        return false;
    const struct expr *a = expr->args[expr->arg_count - 2], *b = expr->args[expr->arg_count - 1];
    if (type_is_number(a->type))
        return are_epochs(a, b) || count_calls(expr, takes_instant) > 0;
    return type_is_timestamp(a->type) && type_is_timestamp(b->type);
}

/* Besides gates, instants are needed by decay, and by plain expressions of a clock. Stored
 * rows have passed those already, and must be retracted as they were. */
static bool needs_instants(const struct rewrite *rewrite, const struct node *source,
                           const struct expr *expr)
{
    if (expr_is_call(expr, "$decay"))
        return decays_by_instant(rewrite->schema, expr->type.decay);
    return !rewrite->folding.has_state && (relates_times(expr) || takes_instant(expr)) &&
           reads_clock(source, expr);
}

static void demand_parts(struct rewrite *rewrite, struct node *source, const struct expr *expr)
{
    if (!expr)
        return;
    bool needs = needs_instants(rewrite, source, expr);
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (needs && (type_is_timestamp(expr->args[i]->type) || relates_times(expr)))
            folding_demand(&rewrite->folding, source, expr->args[i]);
        demand_parts(rewrite, source, expr->args[i]);
    }
}

static const struct expr *decay_by_instant(const struct rewrite *rewrite,
                                           const struct relation *input, const struct expr *call)
{
    const struct expr_context *context = rewrite->folding.context;
    const struct expr *folded =
        expr_fold(context, call->args[1], folding_reach(&rewrite->folding, input, FOLD_COMPUTED));
    const struct expr *since = expr_typed_constant(context->arena, type_of(TYPE_BIGINT),
                                                   (struct value){.integer = rewrite->decay_since});
    return expr_with_arg(
        context->arena, call, 1,
        known_call(context, "$decay_time", folded ? folded : call->args[1], since));
}

static const struct expr *relate_instants(const struct expr_context *context,
                                          const struct expr *call)
{
    const struct expr **args =
        arena_copy(context->arena, call->args, call->arg_count * sizeof(struct expr *));
    const struct expr **sides = args + call->arg_count - 2;
    bool with_epochs = are_epochs(sides[0], sides[1]);
    for (size_t i = 0; i < 2; i++) {
        sides[i] = side_by_instant(context, sides[i], with_epochs);
        if (sides[i]->type.id == TYPE_TIMESTAMP)
            sides[i] = expr_fold_instant(context, sides[i]);
    }
    struct error never;
    return expr_call_of_any_size(context, call->name, args, call->arg_count, &never);
}

static const struct expr *rewrite_parts(const struct rewrite *rewrite, const struct relation *input,
                                        const struct expr *expr)
{
    const struct expr_context *context = rewrite->folding.context;
    if (!expr)
        return NULL;
    bool needs = needs_instants(rewrite, input->source, expr);
    if (needs && takes_instant(expr))
        return with_instants(context, expr, false);
    for (size_t i = 0; i < expr->arg_count; i++) {
        const struct expr *arg = rewrite_parts(rewrite, input, expr->args[i]);
        if (arg != expr->args[i])
            expr = expr_with_arg(context->arena, expr, i, arg);
    }
    if (!needs)
        return expr;
    return expr_is_call(expr, "$decay") ? decay_by_instant(rewrite, input, expr)
                                        : relate_instants(context, expr);
}

static void rewrite_input(struct rewrite *rewrite, struct relation *input)
{
    demand_parts(rewrite, input->source, input->filter);
    for (size_t i = 0; i < input->column_count; i++)
        demand_parts(rewrite, input->source, input->columns[i]);

    input->filter = rewrite_parts(rewrite, input, input->filter);
    for (size_t i = 0; i < input->column_count; i++) {
        const struct expr *column = rewrite_parts(rewrite, input, input->columns[i]);
        if (column != input->columns[i])
            relation_set_column(rewrite->folding.context->arena, input, i, column);
    }
}

/* Each node comes after its inputs. */
static void rewrite_nodes(struct rewrite *rewrite)
{
    struct folding *folding = &rewrite->folding;
    struct arena *arena = folding->context->arena;
    for (size_t id = 0; id < folding->node_count; id++) {
        struct node *node = folding->nodes[id];
        if (node->kind == NODE_SCAN)
            unfold_scan(folding, node);
        if (node->kind == NODE_GROUP)
            order_versions(folding, node);
        for (size_t i = 0; i < node->column_count; i++) {
            if (is_clock(node, i) || (node->kind == NODE_DEDUPE && i == DEDUPE_TIME))
                folding_demand(folding, node, expr_column(arena, i, node->types[i]));
        }
        if (node->kind == NODE_GATE)
            rewrite_gate(folding, node);
        for (size_t i = 0; i < node->input_count; i++)
            rewrite_input(rewrite, &node->inputs[i]);
    }
}

struct node_list {
    struct node **items;
    size_t count;
};

/* A pruned view is a tree, so no node comes twice. */
static void list_nodes(struct arena *arena, struct node_list *list, struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        list_nodes(arena, list, node->inputs[i].source);
    list->items = arena_extend(arena, list->items, list->count, sizeof(struct node *));
    list->items[list->count++] = node;
}

struct relation view_by_instants(const struct expr_context *context, const struct schema *schema,
                                 struct relation rows)
{
    struct node view = {.kind = NODE_VIEW, .inputs = &rows, .input_count = 1};
    struct node_list nodes = {0};
    list_nodes(context->arena, &nodes, &view);
    struct folding folding = {context, nodes.items, nodes.count, .has_state = false};
    rewrite_nodes(&(struct rewrite){folding, schema, new_decay_since(schema)});
    return rows;
}

void plan_by_instants(struct arena *arena, struct plan *plan, int64_t decay_since)
{
    struct expr_context context = {arena, .timezone = plan->schema->timezone};
    struct folding folding = {&context, plan->nodes, plan->node_count, .has_state = true};
    if (timezone_shifts(context.timezone))
        rewrite_nodes(&(struct rewrite){folding, plan->schema, decay_since});
}

int64_t new_decay_since(const struct schema *schema)
{
    return timezone_shifts(schema->timezone) ? INT64_MIN : INT64_MAX;
}

void view_set_decay_clock(struct arena *arena, const struct schema *schema, size_t view,
                          int64_t decay_since)
{
    for (size_t i = 0; i < schema->views[view].column_count; i++) {
        struct type *type = &schema->views[view].columns[i].type;
        if (type->id != TYPE_DECAYED || !decays_by_instant(schema, type->decay))
            continue;
        struct decay decay = {type->decay->rate_per_day, type->decay->table, schema->timezone,
                              decay_since};
        type->decay = arena_copy(arena, &decay, sizeof decay);
    }
}
