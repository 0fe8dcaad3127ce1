#include "sql/binder/compose.h"

struct expr_list compose_columns(struct binder *binder, struct relation relation, size_t first,
                                 size_t count)
{
    struct expr_list columns = {0};
    for (size_t i = first; i < first + count; i++)
        expr_list_append(binder->arena, &columns, relation_column(&binder->context, relation, i));
    return columns;
}

const struct expr *compose_last_column(struct binder *binder, struct relation relation)
{
    return relation_column(&binder->context, relation, relation.column_count - 1);
}

bool compose_reads(const struct expr *expr, size_t first, size_t end)
{
    if (expr->kind == EXPR_COLUMN)
        return expr->column >= first && expr->column < end;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (compose_reads(expr->args[i], first, end))
            return true;
    }
    return false;
}

const struct expr *compose_boolean(struct binder *binder, bool value)
{
    return expr_typed_constant(binder->arena, type_of(TYPE_BOOLEAN),
                               (struct value){.integer = value});
}

const struct expr *compose_bigint(struct binder *binder, int64_t value)
{
    return expr_typed_constant(binder->arena, type_of(TYPE_BIGINT),
                               (struct value){.integer = value});
}

const struct expr *compose_text(struct binder *binder, const char *value)
{
    return expr_constant(binder->arena, type_of(TYPE_TEXT), (struct value){.text = text_of(value)});
}

static bool all_bound(const struct expr *const *exprs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!exprs[i])
            return false;
    }
    return true;
}

const struct expr *compose_call(struct binder *binder, int location, const char *name,
                                const struct expr *const *args, size_t count)
{
    if (!all_bound(args, count))
        return NULL;
    const struct expr *call = expr_call(&binder->context, name, args, count, binder->error);
    return call ? call : binder_locate(binder, location);
}

const struct expr *compose_unary(struct binder *binder, int location, const char *name,
                                 const struct expr *operand)
{
    return compose_call(binder, location, name, &operand, 1);
}

const struct expr *compose_binary(struct binder *binder, int location, const char *name,
                                  const struct expr *left, const struct expr *right)
{
    return compose_call(binder, location, name, (const struct expr *[]){left, right}, 2);
}

const struct expr *compose_cast(struct binder *binder, int location, const struct expr *expr,
                                struct type type)
{
    if (!expr)
        return NULL;
    const struct expr *cast = expr_cast(&binder->context, expr, type, false, binder->error);
    return cast ? cast : binder_locate(binder, location);
}

bool compose_unify(struct binder *binder, int location, enum coercion_purpose purpose,
                   const struct expr *pair[2])
{
    if (!all_bound(pair, 2))
        return false;
    return coercion_unify(&binder->context, purpose, pair, 2, binder->error) ||
           binder_locate(binder, location);
}

bool compose_require_hashable(struct binder *binder, int location, const struct expr *expr)
{
    return coercion_require_hashable(expr, binder->error) || binder_locate(binder, location);
}

bool compose_require_key(struct binder *binder, int location, const struct expr *expr,
                         const char *use)
{
    if (expr->type.id != TYPE_DECAYED)
        return compose_require_hashable(binder, location, expr);
    coercion_refuse_decayed(use, binder->error);
    return binder_locate(binder, location);
}

struct relation compose_project(struct binder *binder, struct relation input,
                                struct expr_list columns)
{
    return relation_project(&binder->context, input, columns.items, columns.count);
}

struct relation compose_prefix(struct binder *binder, struct relation input, size_t count)
{
    return compose_project(binder, input, compose_columns(binder, input, 0, count));
}

struct relation compose_append(struct binder *binder, struct relation input,
                               const struct expr *column)
{
    struct expr_list columns = compose_columns(binder, input, 0, input.column_count);
    expr_list_append(binder->arena, &columns, column);
    return compose_project(binder, input, columns);
}

struct relation compose_distinct(struct binder *binder, struct relation input,
                                 struct expr_list keys)
{
    /* A grouping with no keys would give a row even for no input. */
    struct expr_list constant = {0};
    if (keys.count == 0)
        expr_list_append(binder->arena, &constant, compose_boolean(binder, true));
    struct expr_list used = keys.count ? keys : constant;
    struct grouping grouping = {.keys = used.items, .key_count = used.count};
    return compose_prefix(binder, relation_group(&binder->context, input, &grouping), keys.count);
}

struct join_key *compose_keys(struct binder *binder, struct expr_list left, struct relation right,
                              size_t spare)
{
    struct join_key *keys = arena_array(binder->arena, left.count + spare, sizeof *keys);
    for (size_t i = 0; i < left.count; i++)
        keys[i] =
            (struct join_key){left.items[i], relation_column(&binder->context, right, i), true};
    return keys;
}

struct relation compose_lookup(struct binder *binder, struct relation left, struct expr_list keys,
                               struct relation right)
{
    return relation_join(&binder->context, left, right, compose_keys(binder, keys, right, 0),
                         keys.count, true);
}
