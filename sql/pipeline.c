#include "sql/pipeline.h"

#include <errno.h>
#include <stdio.h>

#include "core/log.h"
#include "core/utf8.h"
#include "sql/masking.h"
#include "sql/parser/hints.h"
#include "sql/parser/syntax.h"
#include "sql/statements/options.h"
#include "sql/statements/table.h"
#include "sql/statements/view.h"

/* Settings and tables hold for the whole file, wherever they stand. */
enum stage { STAGE_SETTINGS, STAGE_TABLES, STAGE_VIEWS, STAGE_COUNT };

static bool bind_setting(struct binder *binder, const PgQuery__VariableSetStmt *set)
{
    struct suggestion suggestion = {.wanted = set->name};
    suggestion_offer(&suggestion, "timezone");
    suggestion_offer(&suggestion, "profile_ttl");
    if (!suggestion.nearest || suggestion.distance > 0)
        return binder_fail(
            binder, source_find_name(binder->source, binder->statement, set->name),
            "there is no setting named \"%s\"%s", set->name,
            suggestion_text(&suggestion, binder->arena, "; tally has timezone and profile_ttl"));

    const char *value = set->n_args == 1 ? tree_string(set->args[0]) : NULL;
    if (!value)
        return binder_fail(binder, -1, "write SET %s = '...', with the value in single quotes",
                           suggestion.nearest);
    struct option option = {suggestion.nearest, value, tree_location(set->args[0])};
    if (same_name(set->name, "profile_ttl"))
        return option_micros(binder, option, &binder->schema->profile_idle_micros);

    if (binder->schema->timezone)
        return binder_fail(binder, -1, "a pipeline has one time zone, and it is set already");
    binder->schema->timezone = timezone_open(binder->arena, value, binder->error);
    binder->context.timezone = binder->schema->timezone;
    return binder->schema->timezone || binder_locate(binder, option.location);
}

static bool read_view_statement(struct binder *binder, const PgQuery__Node *node,
                                struct view_statement *out)
{
    if (NODE_IS(node, VIEW_STMT)) {
        const PgQuery__ViewStmt *view = node->view_stmt;
        *out = (struct view_statement){view->view,      view->aliases,   view->options,
                                       view->n_aliases, view->n_options, view->query};
        return true;
    }
    if (NODE_IS(node, SELECT_STMT))
        return binder_fail(binder, -1,
                           "a query needs a name to be published under; write CREATE VIEW name AS "
                           "before it");
    if (!NODE_IS(node, CREATE_TABLE_AS_STMT))
        return binder_fail(binder, -1,
                           "a pipeline file holds only SET, CREATE TABLE and CREATE VIEW; rows "
                           "come from files and topics, so remove this statement");

    const PgQuery__CreateTableAsStmt *create = node->create_table_as_stmt;
    const PgQuery__IntoClause *into = create->into;
    if (create->objtype != PG_QUERY__OBJECT_TYPE__OBJECT_MATVIEW)
        return binder_fail(binder, -1, "write CREATE VIEW in place of CREATE TABLE ... AS");
    *out = (struct view_statement){into->rel,         into->col_names, into->options,
                                   into->n_col_names, into->n_options, create->query};
    return true;
}

/* From its first token to its last, without the semicolon. */
static struct text statement_text(const struct source *source, const PgQuery__RawStmt *statement)
{
    int end = statement->stmt_len ? statement->stmt_location + statement->stmt_len
                                  : (int)source->text.length;
    int start = source_token(source, source_token_at(source, statement->stmt_location)).start;
    end = source_token(source, source_token_at(source, end) - 1).end;
    return (struct text){source->text.bytes + start, (size_t)(end - start)};
}

static bool bind_statement(struct binder *binder, const PgQuery__RawStmt *statement,
                           enum stage stage, struct plan *plan)
{
    struct schema *schema = binder->schema;
    struct text text = statement_text(binder->source, statement);
    binder->statement = (int)(text.bytes - binder->source->text.bytes);

    const PgQuery__Node *node = statement->stmt;
    if (NODE_IS(node, VARIABLE_SET_STMT))
        return stage != STAGE_SETTINGS || bind_setting(binder, node->variable_set_stmt);
    if (NODE_IS(node, CREATE_STMT))
        return stage != STAGE_TABLES ||
               bind_table(binder, node->create_stmt, &plan->generated[schema->table_count]);
    if (stage != STAGE_VIEWS)
        return true;

    struct view_statement view = {0};
    size_t index = schema->view_count++;
    if (!read_view_statement(binder, node, &view) ||
        !bind_view(binder, &view, &schema->views[index], &plan->views[index]))
        return false;
    schema->views[index].sql = arena_string(binder->arena, text);
    if (schema->views[index].tags && schema->views[index].publish)
        schema->has_masked_users |= masking_reaches(plan, index, schema->views[index].tags->user);
    return true;
}

static bool bind_file(struct pipeline *pipeline, const struct source *source,
                      const PgQuery__ParseResult *tree, struct error *error)
{
    struct arena *arena = &pipeline->arena;
    struct schema *schema = &pipeline->schema;
    struct plan *plan = &pipeline->plan;
    size_t count = tree->n_stmts;
    if (count > SQL_STATEMENTS_MAX)
        return error_set(error, "%s: a pipeline file may hold at most %d statements", source->path,
                         SQL_STATEMENTS_MAX);

    schema->tables = arena_array(arena, count, sizeof *schema->tables);
    schema->views = arena_array(arena, count, sizeof *schema->views);
    plan->schema = schema;
    plan->views = arena_array(arena, count, sizeof *plan->views);
    plan->generated = arena_array(arena, count, sizeof *plan->generated);

    struct binder binder = {
        .source = source, .schema = schema, .arena = arena, .context.arena = arena, .error = error};
    for (enum stage stage = 0; stage < STAGE_COUNT; stage++) {
        for (size_t i = 0; i < count; i++) {
            if (!bind_statement(&binder, tree->stmts[i], stage, plan))
                return false;
        }
    }
    return true;
}

static const char *name_from_path(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    struct text name = text_of(slash ? slash + 1 : path), suffix = text_of(".sql");
    if (name.length > suffix.length &&
        text_equal_nocase(text_of(name.bytes + name.length - suffix.length), suffix))
        name.length -= suffix.length;
    return arena_string(arena, name);
}

static struct pipeline *parse(struct text sql, const char *path, const char *name, bool is_format_1,
                              struct error *error)
{
    sql = utf8_without_mark(sql);
    struct pipeline *pipeline = memory_zeroed(1, sizeof *pipeline);
    pipeline->schema.is_format_1 = is_format_1;
    pipeline->schema.name = name ? arena_string(&pipeline->arena, text_of(name))
                                 : name_from_path(&pipeline->arena, path);

    pipeline->sql = arena_text(&pipeline->arena, sql);

    struct arena scratch = {0};
    struct source source = {.path = path, .text = sql};
    const PgQuery__ParseResult *tree = syntax_parse(&source, &scratch, error);
    if (!tree || !bind_file(pipeline, &source, tree, error)) {
        pipeline_destroy(pipeline);
        pipeline = NULL;
    } else {
        pipeline->warning = hints_warning(&source, &pipeline->arena);
    }
    arena_free(&scratch);
    return pipeline;
}

struct pipeline *pipeline_parse(struct text sql, const char *path, const char *name,
                                struct error *error)
{
    return parse(sql, path, name, false, error);
}

struct pipeline *pipeline_parse_format_1(struct text sql, const char *name, struct error *error)
{
    return parse(sql, "checkpoint", name, true, error);
}

struct pipeline *pipeline_load(const char *path, const char *name, struct error *error)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        error_set(error, "%s: %s", path, strerror(errno));
        return NULL;
    }

    /* Enough to tell that a file is over the limit, even after a byte order mark. */
    size_t capacity = SQL_BYTES_MAX + 4;
    char *bytes = memory_alloc(capacity);
    struct text sql = {bytes, fread(bytes, 1, capacity, file)};
    struct pipeline *pipeline = NULL;
    if (ferror(file))
        error_set(error, "%s: %s", path, strerror(errno));
    else
        pipeline = pipeline_parse(sql, path, name, error);
    if (pipeline && pipeline->warning)
        log_warning("%s", pipeline->warning);
    memory_free(bytes);
    fclose(file);
    return pipeline;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    arena_free(&pipeline->arena);
    memory_free(pipeline);
}
