#include "sql/binder/join.h"

#include "sql/binder/piece.h"

/* The tables of adjacent inner joins, which may be joined in any order. */
struct group {
    struct binder *binder;
    size_t width;
    struct conditions conditions; /* those not yet applied */
    const struct from *members[SQL_TABLES_MAX + 1];
    size_t member_count;
    struct piece pieces[SQL_TABLES_MAX + 1];
    size_t piece_count;
};

static bool build(struct binder *binder, const struct from *from, size_t width,
                  struct conditions where, struct piece *out);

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
                        struct conditions where, struct piece *out)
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

    struct piece left, right;
    if (!build(binder, from->left, width, left_only, &left) ||
        !build(binder, from->right, width, right_only, &right))
        return false;
    if (from->kind == FROM_LEFT)
        *out = piece_left_join(binder, left, right, on);
    else if (!piece_full_join(binder, from->location, left, right, on, out))
        return false;
    piece_filter(binder, out, &where);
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

static void add_piece(struct group *group, struct relation relation, size_t first)
{
    struct piece *piece = &group->pieces[group->piece_count++];
    *piece = piece_create(group->binder, relation, first, group->width);
    piece_filter(group->binder, piece, &group->conditions);
}

/* Turns members into pieces, but for those that unnest a list from another table. */
static bool add_members(struct group *group)
{
    struct binder *binder = group->binder;
    size_t waiting = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct from *member = group->members[i];
        if (member->kind == FROM_ROWS) {
            add_piece(group, member->rows, member->first);
        } else if (member->kind != FROM_UNNEST) {
            struct conditions within = take_within(binder, &group->conditions, member);
            if (!build_outer(binder, member, group->width, within,
                             &group->pieces[group->piece_count++]))
                return false;
        } else if (compose_reads(member->list, 0, SIZE_MAX)) {
            group->members[waiting++] = member;
        } else {
            struct relation unit = relation_unit(&binder->context);
            add_piece(group, relation_unnest(&binder->context, unit, member->list), member->first);
        }
    }
    group->member_count = waiting;
    return true;
}

/* The index of the piece that covers the expression, or the number of pieces. */
static size_t covering_piece(const struct group *group, const struct expr *expr)
{
    size_t index = 0;
    while (index < group->piece_count && !piece_covers(group->pieces[index], expr))
        index++;
    return index;
}

static void attach_unnests(struct group *group)
{
    size_t waiting = 0;
    for (size_t i = 0; i < group->member_count; i++) {
        const struct from *member = group->members[i];
        size_t index = covering_piece(group, member->list);
        if (index == group->piece_count) {
            group->members[waiting++] = member;
            continue;
        }
        piece_unnest(group->binder, &group->pieces[index], member->list, member->first);
        piece_filter(group->binder, &group->pieces[index], &group->conditions);
    }
    group->member_count = waiting;
}

/* Joins the two earliest pieces that an equation connects, or else the first two. */
static bool join_next(struct group *group)
{
    size_t left = 0, right = group->piece_count;
    for (size_t i = 0; i < group->conditions.count; i++) {
        const struct condition *condition = &group->conditions.items[i];
        if (!condition_is_equation(condition))
            continue;
        size_t a = covering_piece(group, condition->expr->args[0]);
        size_t b = covering_piece(group, condition->expr->args[1]);
        if (a != b && a < right && b < right) {
            left = a < b ? a : b;
            right = a < b ? b : a;
        }
    }
    if (right == group->piece_count)
        right = 1;

    struct piece *pieces = group->pieces;
    pieces[left] = piece_inner_join(group->binder, pieces[left], pieces[right], &group->conditions);
    group->piece_count--;
    memmove(&pieces[right], &pieces[right + 1], (group->piece_count - right) * sizeof *pieces);
    return binder_check_size(group->binder, -1, pieces[left].relation);
}

static bool group_join(struct group *group, struct piece *out)
{
    if (!add_members(group))
        return false;
    attach_unnests(group);
    while (group->piece_count > 1) {
        if (!join_next(group))
            return false;
        attach_unnests(group);
    }
    if (group->member_count > 0)
        return fail_out_of_reach(group->binder, group->members[0]->location);
    if (group->conditions.count > 0)
        return fail_out_of_reach(group->binder, group->conditions.items[0].location);
    *out = group->pieces[0];
    return true;
}

static bool build(struct binder *binder, const struct from *from, size_t width,
                  struct conditions where, struct piece *out)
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
        add_piece(group, domain, 0);
    struct piece all = {0};
    if (!group_join(group, &all))
        return false;
    for (size_t i = 0; i < columns.count; i++)
        columns.items[i] = expr_substitute(binder->arena, columns.items[i], all.columns);
    *out = compose_project(binder, all.relation, columns);
    return binder_check_size(binder, from->location, *out);
}
