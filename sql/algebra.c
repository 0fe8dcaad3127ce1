#include "sql/algebra.h"

#include "core/log.h"

void expr_list_append(struct arena *arena, struct expr_list *list, const struct expr *expr)
{
    list->items = arena_extend(arena, list->items, list->count, sizeof(struct expr *));
    list->items[list->count++] = expr;
}

size_t expr_list_find(struct expr_list list, size_t start, const struct expr *expr)
{
    for (size_t i = start; i < list.count; i++) {
        if (expr_equal(list.items[i], expr))
            return i;
    }
    return NO_COLUMN;
}

size_t expr_list_intern(struct arena *arena, struct expr_list *list, size_t start,
                        const struct expr *expr)
{
    size_t index = expr_list_find(*list, start, expr);
    if (index != NO_COLUMN)
        return index;
    expr_list_append(arena, list, expr);
    return list->count - 1;
}

static void add_conjuncts(struct arena *arena, struct expr_list *list, const struct expr *condition)
{
    if (!expr_is_call(condition, "and")) {
        expr_list_intern(arena, list, 0, condition);
        return;
    }
    for (size_t i = 0; i < condition->arg_count; i++)
        add_conjuncts(arena, list, condition->args[i]);
}

struct expr_list conjuncts_of(struct arena *arena, const struct expr *condition)
{
    struct expr_list list = {0};
    if (condition)
        add_conjuncts(arena, &list, condition);
    return list;
}

const struct expr *conjoin(const struct expr_context *context, const struct expr *a,
                           const struct expr *b)
{
    return a && b ? known_call(context, "and", a, b) : a ? a : b;
}

static const struct expr *must_bind(const struct expr_context *context, const char *name,
                                    const struct expr *const *args, size_t count)
{
    struct error error;
    const struct expr *call = expr_call_of_any_size(context, name, args, count, &error);
    if (!call) /* a bug: the planner only makes calls whose types fit */
        log_fatal("cannot plan the views: %s", error.message);
    return call;
}

const struct expr *known_call(const struct expr_context *context, const char *name,
                              const struct expr *a, const struct expr *b)
{
    return must_bind(context, name, (const struct expr *[]){a, b}, b ? 2 : 1);
}

const struct expr *only_when(const struct expr_context *context, const struct expr *condition,
                             const struct expr *value)
{
    const struct expr *null =
        expr_constant(context->arena, value->type, (struct value){.is_null = true});
    return must_bind(context, "case", (const struct expr *[]){condition, value, null}, 3);
}

bool expr_reads_only(const struct expr *expr, size_t start, size_t end)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->column >= start && expr->column < end;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!expr_reads_only(expr->args[i], start, end))
            return false;
    }
    return true;
}

const struct expr *expr_over_parts(struct arena *arena, const struct expr *expr,
                                   struct expr_list parts)
{
    if (expr->kind == EXPR_CONSTANT)
        return expr;
    size_t index = expr_list_find(parts, 0, expr);
    if (index != NO_COLUMN)
        return expr_column(arena, index, expr->type);
    if (expr->kind == EXPR_COLUMN)
        return NULL;

    const struct expr **args = arena_array(arena, expr->arg_count, sizeof(struct expr *));
    for (size_t i = 0; i < expr->arg_count; i++) {
        args[i] = expr_over_parts(arena, expr->args[i], parts);
        if (!args[i])
            return NULL;
    }
    return expr_with_args(arena, expr, args);
}

const struct expr *relation_inline(struct arena *arena, struct relation relation,
                                   const struct expr *expr)
{
    return expr ? expr_substitute(arena, expr, relation.columns) : NULL;
}

struct relation relation_with_columns(struct relation relation, struct expr_list columns)
{
    return (struct relation){relation.source, relation.filter, columns.items, columns.count};
}

struct relation relation_compose(const struct expr_context *context, struct relation outer,
                                 struct relation inner)
{
    struct expr_list columns = {0};
    for (size_t i = 0; i < outer.column_count; i++)
        expr_list_append(context->arena, &columns,
                         relation_inline(context->arena, inner, outer.columns[i]));
    inner.filter =
        conjoin(context, inner.filter, relation_inline(context->arena, inner, outer.filter));
    return relation_with_columns(inner, columns);
}

struct relation scan_of(struct arena *arena, const struct schema *schema, size_t table)
{
    struct node shape = {.kind = NODE_SCAN, .table = table};
    shape.declared = table == WALL_CLOCK ? NULL : &schema->tables[table];
    shape.column_count = table == WALL_CLOCK ? 1 : table_batch_width(&schema->tables[table]);
    shape.types = arena_array(arena, shape.column_count, sizeof *shape.types);
    for (size_t i = 0; i < shape.column_count; i++)
        shape.types[i] = table == WALL_CLOCK ? type_of(TYPE_TIMESTAMP)
                                             : table_batch_type(&schema->tables[table], i);
    return relation_of(arena, node_create(arena, shape, NULL, 0));
}

static void add_type(struct arena *arena, struct node *node, struct type type)
{
    node->types = arena_extend(arena, node->types, node->column_count, sizeof type);
    node->types[node->column_count++] = type;
}

struct node *node_create(struct arena *arena, struct node shape, const struct relation *inputs,
                         size_t input_count)
{
    struct node *node = arena_copy(arena, &shape, sizeof shape);
    node->inputs = arena_copy(arena, inputs, input_count * sizeof *inputs);
    node->input_count = input_count;
    if (input_count == 0)
        return node;

    node->types = NULL;
    node->column_count = 0;
    size_t passed = node->kind == NODE_GROUP ? node->key_count : inputs[0].column_count;
    for (size_t i = 0; i < passed; i++) {
        struct type type = inputs[0].columns[i]->type;
        add_type(arena, node, node->kind == NODE_UNNEST && i == passed - 1 ? *type.element : type);
    }
    if (node->kind == NODE_RANK)
        add_type(arena, node, type_of(TYPE_BIGINT));
    for (size_t i = 0; i < node->group.aggregate_count; i++)
        add_type(arena, node, node->group.aggregates[i].type);
    for (size_t i = node->key_count; node->kind == NODE_JOIN && i < inputs[1].column_count; i++)
        add_type(arena, node, inputs[1].columns[i]->type);
    return node;
}
