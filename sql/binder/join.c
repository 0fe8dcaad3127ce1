#include "sql/binder/join.h"

#include "sql/binder/from_item.h"

/* The tables of adjacent inner joins, which may be joined in any order. */
struct group {
    struct binder *binder;
    size_t width;
    struct conditions conditions; /* those not yet applied */
    const struct from *members[SQL_TABLES_MAX + 1];
    size_t member_count;
    struct from_item items[SQL_TABLES_MAX + 1];
    size_t item_count;
};

static bool build(struct binder *binder, const struct from *from, size_t width,
                  struct conditions where, struct from_item *out);

/* Moves the conditions that read nothing outside `from` out of the list. */
static struct conditions take_within(struct binder *binder, struct conditions *conditions,
                                     const struct from *from)
{
    struct conditions within = {0}, rest = {0};
    for (size_t i = 0; i < conditions->count; i++) {
        struct condition condition = conditions->items[i];
        bool is_within = expr_reads_only(condition.expr, from->first, from->end);
        conditions_add(binder, is_within ? &within : &rest, condition);
    }
    *conditions = rest;
    return within;
}

static bool fail_out_of_reach(struct binder *binder, int location)
{
    return binder_fail(binder, location,
                       "inside an outer join, this cannot read a table from outside that join; "
                       "move it to WHERE, or to the end of FROM");
}

static bool build_outer(struct binder *binder, const struct from *from, size_t width,
                        struct conditions where, struct from_item *out)
{
    struct conditions on = from->on, left_only = {0}, right_only = {0};
    if (from->kind == FROM_LEFT) {
        left_only = take_within(binder, &where, from->left);
        right_only = take_within(binder, &on, from->right);
    }
    for (size_t i = 0; i < on.count; i++) {
        if (!expr_reads_only(on.items[i].expr, from->first, from->end))
            return fail_out_of_reach(binder, on.items[i].location);
        if (on.items[i].bound.source)
            return binder_fail(binder, on.items[i].location,
                               "in an outer join, a clock can only limit the table that may be "
                               "missing; move this condition to WHERE or to a subquery");
    }

    struct from_item left, right;
    if (!build(binder, from->left, width, left_only, &left) ||
        !build(binder, from->right, width, right_only, &right))
        return false;
    if (from->kind == FROM_LEFT)
        *out = from_item_left_join(binder, left, right, on);
    else if (!from_item_full_join(binder, from->location, left, right, on, out))
        return false;
    from_item_filter(binder, out, &where);
    return binder_check_size(binder, from->location, out->relation);
}

static void gather(struct group *group, const struct from *from)
{
    if (from->kind != FROM_INNER) {
        group->members[group->member_count++] = from;
        return;
    }
    gather(group, from->left);
    gather(group, from->right);
    for (size_t i = 0; i < from->on.count; i++)
        conditions_add(group->binder, &group->conditions, from->on.items[i]);
}

static struct group *group_open(struct binder *binder, const struct from *from, size_t width,
                                struct conditions where)
{
    struct group *group = arena_array(binder->arena, 1, sizeof *group);
    group->binder = binder;
    group->width = width;
    gather(group, from);
    for (size_t i = 0; i < where.count; i++)
        conditions_add(binder, &group->conditions, where.items[i]);
    return group;
}

static void add_item(struct group *group, struct relation relation, size_t first)
{
    struct from_item *item = &group->items[group->item_count++];
    *item = from_item_create(group->binder, relation, first, group->width);
    from_item_filter(group->binder, item, &group->conditions);
}

/* Turns members into items, but for those that unnest a list from another table. */
static bool add_members(struct group *group)
{
    struct binder *binder = group->binder;
    size_t waiting = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct from *member = group->members[i];
        if (member->kind == FROM_ROWS) {
            add_item(group, member->rows, member->first);
        } else if (member->kind != FROM_UNNEST) {
            struct conditions within = take_within(binder, &group->conditions, member);
            if (!build_outer(binder, member, group->width, within,
                             &group->items[group->item_count++]))
                return false;
        } else if (compose_reads(member->list, 0, SIZE_MAX)) {
            group->members[waiting++] = member;
        } else {
            struct relation unit = relation_unit(&binder->context);
            add_item(group, relation_unnest(&binder->context, unit, member->list), member->first);
        }
    }
    group->member_count = waiting;
    return true;
}

/* The index of the item that covers the expression, or the number of items. */
static size_t covering_item(const struct group *group, const struct expr *expr)
{
    size_t index = 0;
    while (index < group->item_count && !from_item_covers(group->items[index], expr))
        index++;
    return index;
}

static void attach_unnests(struct group *group)
{
    size_t waiting = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct from *member = group->members[i];
        size_t index = covering_item(group, member->list);
        if (index == group->item_count) {
            group->members[waiting++] = member;
            continue;
        }
        from_item_unnest(group->binder, &group->items[index], member->list, member->first);
        from_item_filter(group->binder, &group->items[index], &group->conditions);
    }
    group->member_count = waiting;
}

/* Joins the two earliest items that an equation connects, or else the first two. */
static bool join_next(struct group *group)
{
    size_t left = 0, right = group->item_count;
    for (size_t i = 0; i < group->conditions.count; i++) {
        const struct condition *condition = &group->conditions.items[i];
        if (!condition_is_equation(condition))
            continue;
        size_t a = covering_item(group, condition->expr->args[0]);
        size_t b = covering_item(group, condition->expr->args[1]);
        if (a != b && a < right && b < right) {
            left = a < b ? a : b;
            right = a < b ? b : a;
        }
    }
    if (right == group->item_count)
        right = 1;

    struct from_item *items = group->items;
    items[left] =
        from_item_inner_join(group->binder, items[left], items[right], &group->conditions);
    group->item_count--;
    memmove(&items[right], &items[right + 1], (group->item_count - right) * sizeof *items);
    return binder_check_size(group->binder, -1, items[left].relation);
}

static bool group_join(struct group *group, struct from_item *out)
{
    if (!add_members(group))
        return false;
    attach_unnests(group);
    while (group->item_count > 1) {
        if (!join_next(group))
            return false;
        attach_unnests(group);
    }
    if (group->member_count > 0)
        return fail_out_of_reach(group->binder, group->members[0]->location);
    if (group->conditions.count > 0)
        return fail_out_of_reach(group->binder, group->conditions.items[0].location);
    *out = group->items[0];
    return true;
}

static bool build(struct binder *binder, const struct from *from, size_t width,
                  struct conditions where, struct from_item *out)
{
    return group_join(group_open(binder, from, width, where), out);
}

/* What the conditions say that an outer column equals, from the subquery's own tables; or NULL. */
static const struct expr *equated_value(const struct group *group, size_t column,
                                        size_t outer_count)
{
    for (size_t i = 0; i < group->conditions.count; i++) {
        const struct condition *condition = &group->conditions.items[i];
        for (size_t side = 0; side < 2 && condition_is_equation(condition); side++) {
            const struct expr *outer = condition->expr->args[side];
            const struct expr *inner = condition->expr->args[1 - side];
            if (outer->kind == EXPR_COLUMN && outer->column == column &&
                !compose_reads(inner, 0, outer_count))
                return inner;
        }
    }
    return NULL;
}

/* A subquery that equates every outer column with a value of its own needs no join to find them.
 * Rewrites the conditions, and `columns`, to read those values. */
static bool replace_outer_columns(struct group *group, size_t outer_count, struct expr_list columns)
{
    for (size_t i = 0; i < group->member_count; i++) {
        const struct from *member = group->members[i];
        if (member->kind == FROM_UNNEST && compose_reads(member->list, 0, outer_count))
            return false;
    }
    for (size_t i = 0; i < outer_count; i++) {
        if (!equated_value(group, i, outer_count))
            return false;
    }
    for (size_t i = 0; i < outer_count; i++)
        columns.items[i] = equated_value(group, i, outer_count);
    for (size_t i = 0; i < group->conditions.count; i++) {
        struct condition *condition = &group->conditions.items[i];
        condition->expr = expr_substitute(group->binder->arena, condition->expr, columns.items);
    }
    return true;
}

static void list_columns(struct binder *binder, const struct from *from, struct expr_list columns)
{
    if (from->left) {
        list_columns(binder, from->left, columns);
        list_columns(binder, from->right, columns);
        return;
    }
    for (size_t i = from->first; i < from->end; i++) {
        struct type type =
            from->list ? *from->list->type.element : from->rows.columns[i - from->first]->type;
        columns.items[i] = expr_column(binder->arena, i, type);
    }
}

bool join_all(struct binder *binder, const struct from *from, struct relation domain,
              struct conditions where, struct relation *out)
{
    struct expr_list columns = {arena_array(binder->arena, from->end, sizeof(struct expr *)),
                                from->end};
    for (size_t i = 0; i < from->first; i++)
        columns.items[i] = relation_column(&binder->context, domain, i);
    list_columns(binder, from, columns);

    struct group *group = group_open(binder, from, from->end, where);
    if (from->first > 0 && !replace_outer_columns(group, from->first, columns))
        add_item(group, domain, 0);
    struct from_item all = {0};
    if (!group_join(group, &all))
        return false;
    for (size_t i = 0; i < columns.count; i++)
        columns.items[i] = expr_substitute(binder->arena, columns.items[i], all.columns);
    *out = compose_project(binder, all.relation, columns);
    return binder_check_size(binder, from->location, *out);
}
