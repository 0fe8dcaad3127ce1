#include "sql/binder/from.h"

#include "sql/binder/call.h"
#include "sql/binder/join.h"
#include "sql/binder/query.h"
#include "sql/binder/targets.h"

struct reader {
    struct scope *scope;
    struct binder *binder;
    size_t width; /* columns so far */
    const char *aliases[SQL_TABLES_MAX];
    size_t table_count;
    struct postponed postponed;
};

/* Where in the FROM an item stands. */
struct position {
    struct names earlier; /* what unnest() may read */
    bool may_be_missing;  /* on the side of an outer join that gets NULLs */
};

struct item {
    struct from *from;
    struct names names;
};

static bool read_item(struct reader *reader, const PgQuery__Node *node, struct position position,
                      struct item *out);

static struct names concatenate(struct binder *binder, struct names first, struct names second)
{
    struct names all = {0};
    for (size_t i = 0; i < first.count; i++)
        names_add(binder, &all, first.items[i]);
    for (size_t i = 0; i < second.count; i++)
        names_add(binder, &all, second.items[i]);
    return all;
}

static struct from *new_from(struct reader *reader, struct from from)
{
    return arena_copy(reader->binder->arena, &from, sizeof from);
}

/* Gives a table its columns' numbers. */
static bool add_leaf(struct reader *reader, struct from from, const char *alias, size_t count,
                     struct item *out)
{
    struct binder *binder = reader->binder;
    if (reader->table_count == SQL_TABLES_MAX || reader->width + count > SQL_WIDTH_MAX)
        return binder_fail(binder, from.location,
                           "a FROM may have at most %d tables, with %d columns between them",
                           SQL_TABLES_MAX, SQL_WIDTH_MAX);
    for (size_t i = 0; i < reader->table_count; i++) {
        if (same_name(reader->aliases[i], alias))
            return binder_fail(binder, from.location,
                               "\"%s\" is in this FROM twice; give each its own name with AS",
                               alias);
    }
    reader->aliases[reader->table_count++] = alias;
    from.first = reader->width;
    from.end = reader->width += count;
    *out = (struct item){.from = new_from(reader, from)};
    return true;
}

static bool statement_mentions(const struct binder *binder, const char *name)
{
    return source_find_name(binder->source, binder->statement, name) != binder->statement;
}

static bool add_rows(struct reader *reader, int location, struct rows rows, const char *name,
                     const PgQuery__Alias *alias, struct item *out)
{
    struct binder *binder = reader->binder;
    if (alias) {
        name = binder_spelling(binder, location, alias->aliasname);
        if (!query_rename(binder, location, alias->colnames, alias->n_colnames,
                          rows.relation.column_count, &rows.names))
            return false;
    }
    struct from from = {.kind = FROM_ROWS, .location = location, .rows = rows.relation};
    if (!binder_add_terms(binder, rows.relation.column_count) ||
        !add_leaf(reader, from, name, rows.relation.column_count, out))
        return false;
    for (size_t i = 0; i < rows.relation.column_count; i++) {
        const struct expr *column =
            expr_column(binder->arena, out->from->first + i, rows.relation.columns[i]->type);
        names_add(binder, &out->names, (struct name){name, rows.names[i], column, false});
        if (column->type.id == TYPE_TIMESTAMPTZ && statement_mentions(binder, rows.names[i]))
            reader->scope->uses_instants = true;
    }
    scope_note_table(reader->scope, rows.timed_table);
    return true;
}

static bool read_table(struct reader *reader, const PgQuery__RangeVar *table, struct item *out)
{
    struct binder *binder = reader->binder;
    if (*table->schemaname)
        return binder_fail(binder, table->location, "there are no databases or schemas; write %s",
                           table->relname);
    const struct catalog *entry = binder_lookup(binder, table->relname);
    if (entry)
        return add_rows(reader, table->location, entry->rows, entry->name, table->alias, out);

    struct suggestion suggestion = {.wanted = table->relname};
    for (entry = binder->catalog; entry; entry = entry->earlier)
        suggestion_offer(&suggestion, entry->name);
    return binder_fail(binder, table->location, "there is no table or view named \"%s\"%s",
                       binder_spelling(binder, table->location, table->relname),
                       suggestion_text(&suggestion, binder->arena,
                                       "; a view must come before those that read it"));
}

static bool read_subquery(struct reader *reader, const PgQuery__RangeSubselect *subquery,
                          struct item *out)
{
    struct rows rows;
    return bind_derived_table(reader->binder, subquery->subquery->select_stmt, reader->scope,
                              &rows) &&
           add_rows(reader, tree_location(subquery->subquery), rows, "", subquery->alias, out);
}

static bool read_unnest(struct reader *reader, const PgQuery__RangeFunction *function,
                        struct item *out)
{
    struct binder *binder = reader->binder;
    const PgQuery__Node *call = function->functions[0]->list->items[0];
    int location = tree_location(call);
    if (!call_is_unnest(call) || function->n_functions > 1 || function->ordinality ||
        function->n_coldeflist)
        return binder_fail(binder, location,
                           "the only function in FROM is a plain unnest(list); to read a file, "
                           "declare a table WITH (file = '...')");

    reader->scope->clause = "FROM";
    const struct expr *list = bind_unnest_argument(reader->scope, call->func_call);
    if (!list)
        return false;

    const PgQuery__Alias *alias = function->alias;
    const char *table = alias ? binder_spelling(binder, location, alias->aliasname) : "unnest";
    const char **columns = &table;
    struct from from = {.kind = FROM_UNNEST, .location = location, .list = list};
    if ((alias &&
         !query_rename(binder, location, alias->colnames, alias->n_colnames, 1, &columns)) ||
        !add_leaf(reader, from, table, 1, out))
        return false;
    const struct expr *element = expr_column(binder->arena, out->from->first, *list->type.element);
    names_add(binder, &out->names, (struct name){table, columns[0], element, false});
    return true;
}

static struct item combine(struct reader *reader, struct item left, struct item right)
{
    struct from from = {.kind = FROM_INNER,
                        .location = right.from->location,
                        .first = left.from->first,
                        .end = right.from->end,
                        .left = left.from,
                        .right = right.from};
    return (struct item){new_from(reader, from),
                         concatenate(reader->binder, left.names, right.names)};
}

/* Equates the two sides' columns of one name, and puts one column in their place. */
static bool merge_column(struct reader *reader, PgQuery__JoinType type, const char *column,
                         size_t right_count, struct item *joined)
{
    struct binder *binder = reader->binder;
    int location = source_find_name(binder->source, joined->from->location, column);
    size_t left_count = joined->names.count - right_count;
    struct names left_names = {joined->names.items, left_count};
    struct names right_names = {joined->names.items + left_count, right_count};
    struct name *left, *right;
    if (!names_find(binder, left_names, NULL, column, location, &left) ||
        !names_find(binder, right_names, NULL, column, location, &right))
        return false;
    if (!left || !right)
        return binder_fail(binder, location, "the %s side of this join has no column named \"%s\"",
                           left ? "right" : "left", column);

    const struct expr *equation = compose_binary(binder, location, "=", left->expr, right->expr);
    struct name merged = {NULL, left->column, left->expr, false};
    if (type == PG_QUERY__JOIN_TYPE__JOIN_RIGHT)
        merged.expr = right->expr;
    else if (type == PG_QUERY__JOIN_TYPE__JOIN_FULL && equation)
        merged.expr = compose_binary(binder, location, "coalesce", left->expr, right->expr);
    if (!equation || !merged.expr)
        return false;
    conditions_add(binder, &joined->from->on,
                   (struct condition){.location = location, .expr = equation});

    left->qualified_only = right->qualified_only = true;
    size_t place = (size_t)(left - joined->names.items);
    names_add(binder, &joined->names, merged);
    struct name *names = joined->names.items;
    memmove(&names[place + 1], &names[place], (joined->names.count - 1 - place) * sizeof *names);
    names[place] = merged;
    return true;
}

static bool bind_on(struct reader *reader, const PgQuery__JoinExpr *join, bool may_be_missing,
                    size_t right_count, struct item *joined)
{
    if (join->is_natural || join->alias || join->join_using_alias)
        return binder_fail(reader->binder, joined->from->location,
                           join->is_natural
                               ? "write JOIN ... USING (columns) in place of NATURAL"
                               : "a join cannot have a name; write (SELECT ...) AS name");
    for (size_t i = 0; i < join->n_using_clause; i++) {
        if (!merge_column(reader, join->jointype, join->using_clause[i]->string->sval, right_count,
                          joined))
            return false;
    }
    bool like_where = join->jointype == PG_QUERY__JOIN_TYPE__JOIN_INNER && !may_be_missing;
    reader->scope->names = joined->names;
    reader->scope->clause = like_where ? "ON" : "the ON of an outer join";
    return conditions_bind(reader->scope, join->quals, &joined->from->on,
                           like_where ? &reader->postponed : NULL);
}

/* LEFT JOIN unnest(list) ON true is an unnest of the list, or else of one NULL. */
static bool keep_empty_lists(struct binder *binder, struct from *join, struct from *unnest)
{
    int location = unnest->location;
    const struct expr *on = join->on.count == 1 ? join->on.items[0].expr : NULL;
    if (!expr_equal(on, compose_boolean(binder, true)))
        return binder_fail(binder, location,
                           "write LEFT JOIN unnest(...) AS u ON true, and put conditions in WHERE");

    const struct expr *list = unnest->list;
    const struct expr *branches[] = {compose_binary(binder, location, ">",
                                                    compose_unary(binder, location, "len", list),
                                                    compose_bigint(binder, 0)),
                                     list,
                                     compose_unary(binder, location, "list_value",
                                                   expr_null(binder->arena, *list->type.element))};
    unnest->list = compose_call(binder, location, "case", branches, COUNT_OF(branches));
    join->kind = FROM_INNER;
    return unnest->list;
}

static bool read_join(struct reader *reader, const PgQuery__JoinExpr *join,
                      struct position position, struct item *out)
{
    bool is_left = join->jointype == PG_QUERY__JOIN_TYPE__JOIN_LEFT;
    bool is_right = join->jointype == PG_QUERY__JOIN_TYPE__JOIN_RIGHT;
    bool is_full = join->jointype == PG_QUERY__JOIN_TYPE__JOIN_FULL;

    struct item left, right;
    struct position side = {position.earlier, position.may_be_missing || is_right || is_full};
    if (!read_item(reader, join->larg, side, &left))
        return false;
    side = (struct position){concatenate(reader->binder, position.earlier, left.names),
                             position.may_be_missing || is_left || is_full};
    if (!read_item(reader, join->rarg, side, &right))
        return false;

    *out = combine(reader, left, right);
    if (!bind_on(reader, join, position.may_be_missing, right.names.count, out))
        return false;
    if (is_left || is_right || is_full)
        out->from->kind = is_full ? FROM_FULL : FROM_LEFT;
    if (is_right) {
        out->from->left = right.from;
        out->from->right = left.from;
    }
    if (is_left && right.from->list && compose_reads(right.from->list, 0, SIZE_MAX))
        return keep_empty_lists(reader->binder, out->from, right.from);
    return true;
}

static bool read_item(struct reader *reader, const PgQuery__Node *node, struct position position,
                      struct item *out)
{
    reader->scope->names = position.earlier;
    switch (node->node_case) {
    case NODE_CASE(RANGE_VAR):
        return read_table(reader, node->range_var, out);
    case NODE_CASE(RANGE_SUBSELECT):
        return read_subquery(reader, node->range_subselect, out);
    case NODE_CASE(RANGE_FUNCTION):
        return read_unnest(reader, node->range_function, out);
    case NODE_CASE(JOIN_EXPR):
        return read_join(reader, node->join_expr, position, out);
    default:
        return binder_fail(reader->binder, tree_location(node),
                           "FROM takes tables, views, subqueries and unnest(); for a sample, "
                           "write a condition such as WHERE id %% 100 = 0");
    }
}

static bool read_clause(struct reader *reader, const PgQuery__SelectStmt *select, struct item *all)
{
    if (select->n_from_clause == 0) {
        struct from unit = {
            .kind = FROM_ROWS, .location = -1, .rows = relation_unit(&reader->binder->context)};
        return add_leaf(reader, unit, "", 0, all);
    }
    for (size_t i = 0; i < select->n_from_clause; i++) {
        struct item item;
        if (!read_item(reader, select->from_clause[i], (struct position){all->names, false}, &item))
            return false;
        *all = i == 0 ? item : combine(reader, *all, item);
    }
    return true;
}

bool bind_from_and_where(struct scope *scope)
{
    struct relation domain = scope->correlation ? scope->correlation->domain : (struct relation){0};
    struct reader reader = {.scope = scope, .binder = scope->binder, .width = domain.column_count};
    struct item all = {0};
    if (!read_clause(&reader, scope->select, &all))
        return false;

    struct conditions where = {0};
    scope->names = all.names;
    scope->clause = "WHERE";
    if (!targets_read(scope) ||
        !conditions_bind(scope, scope->select->where_clause, &where, &reader.postponed) ||
        !join_all(scope->binder, all.from, domain, where, &scope->relation))
        return false;

    scope->base = scope->relation;
    for (size_t i = 0; i < reader.postponed.count; i++) {
        scope->names = reader.postponed.parts[i].names;
        if (!conditions_filter(scope, reader.postponed.parts[i].node))
            return false;
    }
    scope->names = all.names;
    scope->base = scope->relation;
    return true;
}
