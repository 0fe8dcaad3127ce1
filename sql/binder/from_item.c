#include "sql/binder/from_item.h"

struct keys {
    struct join_key *items;
    size_t count;
};

static const struct expr **no_columns(struct binder *binder, size_t width)
{
    return arena_array(binder->arena, width, sizeof(struct expr *));
}

struct from_item from_item_create(struct binder *binder, struct relation relation, size_t first,
                                  size_t width)
{
    struct from_item item = {relation, no_columns(binder, width), width};
    for (size_t i = 0; i < relation.column_count; i++)
        item.columns[first + i] = relation_column(&binder->context, relation, i);
    return item;
}

bool from_item_covers(struct from_item item, const struct expr *expr)
{
    if (expr->kind == EXPR_COLUMN)
        return item.columns[expr->column] != NULL;
    for (size_t i = 0; i < expr->arg_count; i++) {
        if (!from_item_covers(item, expr->args[i]))
            return false;
    }
    return true;
}

static const struct expr *localise(struct binder *binder, struct from_item item,
                                   const struct expr *expr)
{
    return expr_substitute(binder->arena, expr, item.columns);
}

bool condition_is_equation(const struct condition *condition)
{
    const struct expr *expr = condition->expr;
    return !condition->bound.source &&
           (expr_is_call(expr, "=") || expr_is_call(expr, "is_not_distinct_from")) &&
           type_equal(expr->args[0]->type, expr->args[1]->type) &&
           compose_reads(expr->args[0], 0, SIZE_MAX) && compose_reads(expr->args[1], 0, SIZE_MAX);
}

void from_item_filter(struct binder *binder, struct from_item *item, struct conditions *conditions)
{
    struct conditions covered = {0}, rest = {0};
    for (size_t i = 0; i < conditions->count; i++) {
        struct condition condition = conditions->items[i];
        bool is_covered = from_item_covers(*item, condition.expr);
        if (is_covered)
            condition.expr = localise(binder, *item, condition.expr);
        conditions_add(binder, is_covered ? &covered : &rest, condition);
    }
    item->relation = conditions_apply(binder, item->relation, covered);
    *conditions = rest;
}

void from_item_unnest(struct binder *binder, struct from_item *item, const struct expr *list,
                      size_t column)
{
    item->relation =
        relation_unnest(&binder->context, item->relation, localise(binder, *item, list));
    item->columns[column] = compose_last_column(binder, item->relation);
}

static void add_key(struct binder *binder, struct keys *keys, struct join_key key)
{
    keys->items = arena_extend(binder->arena, keys->items, keys->count, sizeof key);
    keys->items[keys->count++] = key;
}

/* Moves the equations between the two items out of the list. */
static struct keys take_keys(struct binder *binder, struct from_item left, struct from_item right,
                             struct conditions *conditions)
{
    struct keys keys = {0};
    struct conditions rest = {0};
    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];
        if (condition_is_equation(condition)) {
            const struct expr *const *sides = condition->expr->args;
            size_t on_left = from_item_covers(left, sides[0]) ? 0 : 1;
            if (from_item_covers(left, sides[on_left]) &&
                from_item_covers(right, sides[1 - on_left])) {
                add_key(binder, &keys,
                        (struct join_key){localise(binder, left, sides[on_left]),
                                          localise(binder, right, sides[1 - on_left]),
                                          !expr_is_call(condition->expr, "=")});
                continue;
            }
        }
        conditions_add(binder, &rest, *condition);
    }
    *conditions = rest;
    return keys;
}

static struct from_item join(struct binder *binder, struct from_item left, struct from_item right,
                             struct keys keys, bool keep_unmatched)
{
    struct from_item joined = {relation_join(&binder->context, left.relation, right.relation,
                                             keys.items, keys.count, keep_unmatched),
                               no_columns(binder, left.width), left.width};
    for (size_t i = 0; i < joined.width; i++) {
        if (left.columns[i])
            joined.columns[i] = left.columns[i];
        else if (right.columns[i])
            joined.columns[i] =
                relation_column(&binder->context, joined.relation,
                                left.relation.column_count + right.columns[i]->column);
    }
    return joined;
}

struct from_item from_item_inner_join(struct binder *binder, struct from_item left,
                                      struct from_item right, struct conditions *conditions)
{
    struct keys keys = take_keys(binder, left, right, conditions);
    struct from_item joined = join(binder, left, right, keys, false);
    from_item_filter(binder, &joined, conditions);
    return joined;
}

/* For any ON at all: finds the matches of each distinct value of the left columns that it reads,
 * and looks those up. */
static struct from_item left_join_by_value(struct binder *binder, struct from_item left,
                                           struct from_item right, struct conditions on)
{
    bool *used = arena_array(binder->arena, left.width, sizeof *used);
    for (size_t i = 0; i < on.count; i++)
        expr_mark_columns(on.items[i].expr, used);

    struct expr_list read = {0};
    struct from_item values = {.columns = no_columns(binder, left.width), .width = left.width};
    for (size_t i = 0; i < left.width; i++) {
        if (used[i] && left.columns[i]) {
            values.columns[i] = expr_column(binder->arena, read.count, left.columns[i]->type);
            expr_list_append(binder->arena, &read, left.columns[i]);
        }
    }
    values.relation = compose_distinct(binder, left.relation, read);

    struct from_item matches = from_item_inner_join(binder, values, right, &on);
    struct keys keys = {compose_keys(binder, read, matches.relation, 0), read.count};
    return join(binder, left, matches, keys, true);
}

struct from_item from_item_left_join(struct binder *binder, struct from_item left,
                                     struct from_item right, struct conditions on)
{
    from_item_filter(binder, &right, &on);
    struct conditions rest = on;
    struct keys keys = take_keys(binder, left, right, &rest);
    for (size_t i = 0; i < rest.count; i++) {
        if (!from_item_covers(left, rest.items[i].expr))
            return left_join_by_value(binder, left, right, on);
        add_key(binder, &keys,
                (struct join_key){localise(binder, left, rest.items[i].expr),
                                  compose_boolean(binder, true), false});
    }
    return join(binder, left, right, keys, true);
}

bool from_item_full_join(struct binder *binder, int location, struct from_item left,
                         struct from_item right, struct conditions on, struct from_item *out)
{
    struct from_item marked = left;
    marked.relation = compose_append(binder, left.relation, compose_boolean(binder, true));
    struct from_item unmatched = from_item_left_join(binder, right, marked, on);
    const struct expr *no_match =
        compose_unary(binder, location, "is_null", compose_last_column(binder, unmatched.relation));
    if (!no_match)
        return false;
    unmatched.relation = relation_filter(&binder->context, unmatched.relation, no_match);

    struct from_item halves[] = {from_item_left_join(binder, left, right, on), unmatched};
    struct relation inputs[COUNT_OF(halves)];
    size_t first = 0;
    while (first < left.width && !unmatched.columns[first])
        first++;
    for (size_t half = 0; half < COUNT_OF(halves); half++) {
        struct expr_list columns = {0};
        for (size_t i = first; i < left.width && halves[half].columns[i]; i++)
            expr_list_append(binder->arena, &columns, halves[half].columns[i]);
        inputs[half] = compose_project(binder, halves[half].relation, columns);
    }
    *out = from_item_create(binder, relation_union(&binder->context, inputs, COUNT_OF(inputs)),
                            first, left.width);
    return true;
}
