#include "sql/statements/identity.h"

#include "sql/statements/options.h"

/* What a column was on its way up through the plan. */
struct origin {
    bool is_key;            /* of a grouping, a keyed table or a "first row per key" */
    const struct node *top; /* the top-N per group that it partitions or numbers, or NULL */
    size_t position;        /* in that node's output */
};

static bool keeps_one_row_per_key(const struct node *rank)
{
    return rank->rank.kind == RANK_ROW_NUMBER && rank->rank.limit == 1;
}

static void trace(struct relation relation, size_t column, struct origin *origin);

static void trace_rank(const struct node *rank, size_t column, struct origin *origin)
{
    struct relation input = rank->inputs[0];
    bool is_number = column == input.column_count;
    size_t position = is_number ? column : 0;
    while (position < rank->key_count &&
           !expr_equal(input.columns[position], input.columns[column]))
        position++;

    if (rank->key_count > 0 && (is_number || position < rank->key_count)) {
        if (keeps_one_row_per_key(rank)) {
            origin->is_key |= !is_number;
        } else if (rank->rank.limit != NO_LIMIT && !origin->top) {
            origin->top = rank;
            origin->position = position;
        }
    }
    if (!is_number)
        trace(input, column, origin);
}

static void trace(struct relation relation, size_t column, struct origin *origin)
{
    const struct expr *expr = relation.columns[column];
    if (expr->kind != EXPR_COLUMN)
        return;
    const struct node *node = relation.source;
    size_t index = expr->column;
    switch (node->kind) {
    case NODE_GROUP:
        origin->is_key |= index < node->key_count;
        break;
    case NODE_RANK:
        trace_rank(node, index, origin);
        break;
    case NODE_JOIN:
        if (index < node->inputs[0].column_count)
            trace(node->inputs[0], index, origin);
        else
            trace(node->inputs[1], index - node->inputs[0].column_count + node->key_count, origin);
        /* An inner join's key stands for the right's too. */
        if (index < node->key_count && !node->join.keep_unmatched)
            trace(node->inputs[1], index, origin);
        break;
    case NODE_GATE:
        trace(node->inputs[0], index, origin);
        break;
    default:
        break;
    }
}

struct search {
    struct binder *binder;
    struct relation relation;
    struct expr_list columns; /* a reference to each of the relation's */
    struct origin *origins;
    bool *in_key;
    size_t place;
};

/* The first column that comes from that position of a ranking, a selected one if there is any. */
static size_t find_position(const struct search *search, struct expr_list outputs,
                            const struct node *top, size_t position)
{
    size_t found = NO_COLUMN;
    for (size_t i = 0; i < search->columns.count; i++) {
        if (search->origins[i].top != top || search->origins[i].position != position)
            continue;
        if (expr_list_find(outputs, 0, search->columns.items[i]) != NO_COLUMN)
            return i;
        if (found == NO_COLUMN)
            found = i;
    }
    return found;
}

static struct column_list find_group(struct search *search, struct expr_list outputs)
{
    const struct node *top = NULL;
    for (size_t i = 0; i < search->columns.count && !top; i++)
        top = search->origins[i].top;

    struct column_list group = {0};
    for (size_t i = 0; top && i < top->key_count; i++) {
        size_t column = find_position(search, outputs, top, i);
        if (column == NO_COLUMN)
            return (struct column_list){0};
        column_list_add(search->binder, &group, column);
    }
    if (top)
        search->place = find_position(search, outputs, top, top->column_count - 1);
    return group;
}

/* Starts from every natural key, and drops those that the others settle: first those that are not
 * selected, and those of later tables before those of earlier ones. */
static void find_key(struct search *search, struct expr_list outputs, struct column_list group)
{
    size_t count = search->columns.count, kept = 0;
    bool *in_key = search->in_key;
    for (size_t i = 0; i < count; i++) {
        in_key[i] = search->origins[i].is_key || column_list_has(group, i);
        kept += in_key[i];
    }
    if (!relation_is_unique(search->relation, in_key)) {
        memset(in_key, 0, count * sizeof *in_key);
        return;
    }
    for (int selected = 0; selected <= 1; selected++) {
        for (size_t i = count; i-- > 0 && kept > 1;) {
            if (!in_key[i] || column_list_has(group, i) ||
                (expr_list_find(outputs, 0, search->columns.items[i]) != NO_COLUMN) != selected)
                continue;
            in_key[i] = false;
            in_key[i] = !relation_is_unique(search->relation, in_key);
            kept -= !in_key[i];
        }
    }
}

struct identity identity_find(struct binder *binder, struct relation relation,
                              struct expr_list *outputs)
{
    size_t count = relation.column_count;
    struct search search = {.binder = binder,
                            .relation = relation,
                            .columns = compose_columns(binder, relation, 0, count),
                            .origins = arena_array(binder->arena, count, sizeof(struct origin)),
                            .in_key = arena_array(binder->arena, count, sizeof(bool)),
                            .place = NO_COLUMN};
    for (size_t i = 0; i < count; i++)
        trace(relation, i, &search.origins[i]);
    struct column_list group = find_group(&search, *outputs);
    find_key(&search, *outputs, group);

    struct identity identity = {.place = NO_COLUMN};
    for (size_t i = 0; i < group.count; i++) {
        size_t output =
            expr_list_intern(binder->arena, outputs, 0, search.columns.items[group.indexes[i]]);
        column_list_add(binder, &identity.group, output);
        if (search.in_key[group.indexes[i]])
            column_list_add(binder, &identity.key, output);
    }
    for (size_t i = 0; i < count; i++) {
        if (search.in_key[i])
            column_list_add(binder, &identity.key,
                            expr_list_intern(binder->arena, outputs, 0, search.columns.items[i]));
    }
    if (search.place != NO_COLUMN)
        identity.place =
            expr_list_intern(binder->arena, outputs, 0, search.columns.items[search.place]);
    return identity;
}
