#include "sql/statements/table.h"

#include "sql/binder/expression.h"
#include "sql/binder/types.h"
#include "sql/statements/options.h"
#include "sql/statements/table_options.h"

#define CONSTRAINT_CASE(name) PG_QUERY__CONSTR_TYPE__CONSTR_##name

struct declaration {
    struct binder *binder;
    struct table_schema *table;
    const PgQuery__Node **formulas; /* for each column; NULL if it is stored */
};

static bool add_to_primary_key(struct declaration *declaration, int location, const char *name)
{
    struct table_schema *table = declaration->table;
    struct option key = {"PRIMARY KEY", name, location};
    size_t column = columns_find(table->columns, table->column_count, name);
    if (column == NO_COLUMN &&
        !option_column(declaration->binder, key, table->columns, table->column_count, &column))
        return false;
    if (table->columns[column].generated)
        return binder_fail(declaration->binder, location,
                           "a generated column cannot be in the primary key; use the columns that "
                           "it is made from");
    table->columns[column].not_null = true;
    column_list_add(declaration->binder, &table->primary_key, column);
    return true;
}

/* `column` is NULL for a constraint of the whole table. */
static bool read_constraint(struct declaration *declaration, const PgQuery__Constraint *constraint,
                            struct column *column)
{
    struct binder *binder = declaration->binder;
    int location = constraint->location;
    switch (constraint->contype) {
    case CONSTRAINT_CASE(NULL):
    case CONSTRAINT_CASE(GENERATED):
        return true;
    case CONSTRAINT_CASE(NOTNULL):
        if (!column || column->generated)
            return binder_fail(binder, location,
                               "put NOT NULL on the columns that this one is made from");
        column->not_null = true;
        return true;
    case CONSTRAINT_CASE(PRIMARY):
        if (declaration->table->primary_key.count > 0)
            return binder_fail(binder, location,
                               "a table has one primary key; for several columns, write "
                               "PRIMARY KEY (a, b) after the last column");
        if (column)
            return add_to_primary_key(declaration, location, column->name);
        for (size_t i = 0; i < constraint->n_keys; i++) {
            if (!add_to_primary_key(declaration, location, constraint->keys[i]->string->sval))
                return false;
        }
        return true;
    case CONSTRAINT_CASE(DEFAULT):
        return binder_fail(binder, location,
                           "there is no DEFAULT; a missing value is NULL, so write "
                           "coalesce(column, value) in a generated column or a view");
    default:
        return binder_fail(binder, location,
                           "tally would not enforce this; a table takes only PRIMARY KEY, NOT "
                           "NULL and GENERATED ALWAYS AS (...) STORED");
    }
}

static bool holds_interval(struct type type)
{
    return type.id == TYPE_INTERVAL || (type.key && holds_interval(*type.key)) ||
           (type.element && holds_interval(*type.element));
}

static bool read_column(struct declaration *declaration, const PgQuery__ColumnDef *definition)
{
    struct binder *binder = declaration->binder;
    struct table_schema *table = declaration->table;
    if (table->column_count == SQL_COLUMNS_MAX)
        return binder_fail(binder, definition->location, "a table may have at most %d columns",
                           SQL_COLUMNS_MAX);
    if (columns_find(table->columns, table->column_count, definition->colname) != NO_COLUMN)
        return binder_fail(binder, definition->location, "%s already has a column named \"%s\"",
                           table->name, definition->colname);
    if (definition->coll_clause)
        return binder_fail(binder, definition->coll_clause->location,
                           "there are no collations; to ignore case, write lower(text)");

    size_t index = table->column_count++;
    struct column *column = &table->columns[index];
    column->name = binder_spelling(binder, definition->location, definition->colname);
    column->needed = true;
    if (!bind_type(binder, definition->type_name, &column->type))
        return false;
    for (size_t i = 0; i < definition->n_constraints; i++) {
        const PgQuery__Constraint *constraint = definition->constraints[i]->constraint;
        if (constraint->contype == CONSTRAINT_CASE(GENERATED))
            declaration->formulas[index] = constraint->raw_expr;
    }
    column->generated = declaration->formulas[index] != NULL;
    if (!column->generated && holds_interval(column->type))
        return binder_fail(binder, definition->type_name->location,
                           "input cannot hold an INTERVAL; read a number, and multiply it by "
                           "INTERVAL '1 second'");
    for (size_t i = 0; i < definition->n_constraints; i++) {
        if (!read_constraint(declaration, definition->constraints[i]->constraint, column))
            return false;
    }
    return true;
}

static bool read_elements(struct declaration *declaration, const PgQuery__CreateStmt *statement)
{
    for (size_t i = 0; i < statement->n_table_elts; i++) {
        const PgQuery__Node *element = statement->table_elts[i];
        if (NODE_IS(element, COLUMN_DEF)) {
            if (!read_column(declaration, element->column_def))
                return false;
        } else if (!NODE_IS(element, CONSTRAINT)) {
            return binder_fail(declaration->binder, -1, "list the columns in place of LIKE");
        }
    }
    for (size_t i = 0; i < statement->n_table_elts; i++) {
        const PgQuery__Node *element = statement->table_elts[i];
        if (NODE_IS(element, CONSTRAINT) &&
            !read_constraint(declaration, element->constraint, NULL))
            return false;
    }
    for (size_t i = 0; i < declaration->table->column_count; i++) {
        if (!declaration->formulas[i])
            return true;
    }
    return binder_fail(declaration->binder, statement->relation->location,
                       "a table needs a column that is not generated");
}

/* A formula may read any stored column, and the generated ones before it. */
static bool bind_formulas(struct declaration *declaration, const struct expr **generated)
{
    struct binder *binder = declaration->binder;
    const struct table_schema *table = declaration->table;
    struct scope scope = scope_create(binder, NULL, "a generated column");
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (!column->generated)
            names_add(binder, &scope.names,
                      (struct name){table->name, column->name,
                                    expr_column(binder->arena, i, column->type), false});
    }
    for (size_t i = 0; i < table->column_count; i++) {
        const PgQuery__Node *formula = declaration->formulas[i];
        if (!formula)
            continue;
        generated[i] = compose_cast(binder, tree_location(formula),
                                    bind_expression(&scope, formula), table->columns[i].type);
        if (!generated[i])
            return false;
        names_add(binder, &scope.names,
                  (struct name){table->name, table->columns[i].name, generated[i], false});
    }
    return true;
}

static void declare(struct binder *binder, size_t index)
{
    const struct table_schema *table = &binder->schema->tables[index];
    struct rows rows = {relation_table(&binder->context, binder->schema, index),
                        arena_array(binder->arena, table->column_count, sizeof(char *)),
                        table->time_column == NO_COLUMN ? NO_TIMED_TABLE : index};
    for (size_t i = 0; i < table->column_count; i++)
        rows.names[i] = table->columns[i].name;
    binder_declare(binder, table->name, rows);
}

bool bind_table(struct binder *binder, const PgQuery__CreateStmt *statement,
                const struct expr ***generated)
{
    if (statement->n_inh_relations || statement->partspec || statement->of_typename ||
        *statement->access_method || *statement->tablespacename)
        return binder_fail(binder, statement->relation->location,
                           "only WITH (option = value, ...) may follow a table's columns");

    size_t most = statement->n_table_elts;
    struct table_schema *table = &binder->schema->tables[binder->schema->table_count];
    *table = (struct table_schema){
        .name = binder_new_name(binder, statement->relation),
        .columns = arena_array(binder->arena, most, sizeof *table->columns),
        .timezone = binder->schema->timezone,
    };
    struct declaration declaration = {binder, table,
                                      arena_array(binder->arena, most, sizeof(PgQuery__Node *))};
    *generated = arena_array(binder->arena, most, sizeof(struct expr *));
    if (!table->name || !read_elements(&declaration, statement) ||
        !bind_table_options(binder, statement, table) || !bind_formulas(&declaration, *generated))
        return false;
    declare(binder, binder->schema->table_count++);
    return true;
}
