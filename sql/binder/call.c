#include "sql/binder/call.h"

#include "sql/binder/aggregate_functions.h"
#include "sql/binder/clock.h"
#include "sql/binder/expression.h"
#include "sql/binder/window.h"

static const char *const UNREPEATABLE[] = {"random", "rand", "uuid", "gen_random_uuid", "nextval"};

/* Functions of Hive, DuckDB and other databases that have another spelling here. */
static const struct {
    const char *names; /* each between spaces */
    const char *rewrite;
} FOREIGN[] = {
    {" nvl2 ", "if(x IS NOT NULL, a, b)"},
    {" decode ", "CASE x WHEN a THEN b ... END"},
    {" to_char ", "strftime(t, '%Y-%m-%d'), or x::TEXT"},
    {" dateadd timestampadd ", "t + n * INTERVAL '1 day'"},
    {" timestampdiff ", "date_sub('hour', start, end)"},
    {" next_day ", "date_trunc('week', t) + INTERVAL '7 days' for the next Monday"},
    {" printf format format_number format_string ",
     "concat(), with round(x, 2) or lpad(x::TEXT, 5, '0')"},
    {" parse_url ", "regexp_extract(url, '://([^/:?#]+)', 1) for the host, or the like"},
    {" named_struct struct_pack ", "json_object('name', value, ...)"},
    {" json_tuple ", "column ->> 'field' for each field"},
    {" list_transform list_filter transform filter posexplode ",
     "unnest(list), and list(x) to collect the results"},
    {" hash sha sha1 sha2 crc32 ", "md5(text) or sha256(text)"},
    {" width_bucket ", "floor((x - low) / width) + 1"},
    {" percentile_cont ", "quantile_cont(x, 0.5)"},
    {" percentile_disc ", "quantile_disc(x, 0.5)"},
    {" covar_pop ", "avg(x * y) - avg(x) * avg(y)"},
    {" corr ", "(avg(x * y) - avg(x) * avg(y)) / (stddev_pop(x) * stddev_pop(y))"},
};

static const struct expr *bind_try(struct scope *scope, const PgQuery__FuncCall *call)
{
    if (call->n_args != 1 || !NODE_IS(call->args[0], TYPE_CAST))
        return binder_fail(scope->binder, call->location,
                           "TRY takes one cast: write TRY(CAST(x AS type))");
    return bind_type_cast(scope, call->args[0]->type_cast, true);
}

static bool check_scalar(struct scope *scope, const PgQuery__FuncCall *call, const char *name)
{
    struct binder *binder = scope->binder;
    if (aggregate_function_exists(name))
        return binder_fail(binder, call->location, "%s() cannot be used in %s; %s", name,
                           scope->clause,
                           same_name(scope->clause, "WHERE")
                               ? "move the condition to HAVING"
                               : "compute it in a subquery or a view, and select from that");
    if (window_function_exists(name))
        return binder_fail(binder, call->location,
                           "%s() needs OVER (PARTITION BY ... ORDER BY ...)", name);
    for (size_t i = 0; i < COUNT_OF(UNREPEATABLE); i++) {
        if (same_name(name, UNREPEATABLE[i]))
            return binder_fail(binder, call->location,
                               "%s() would give another answer each time a row is read; derive "
                               "the value from the row, as in md5(CAST(id AS TEXT))",
                               name);
    }
    return true;
}

static bool require_known(struct binder *binder, int location, const char *name)
{
    static const char *const SPECIAL[] = {"row_number", "rank",        "dense_rank", "unnest",
                                          "now",        "stream_time", "today"};
    const char *scalar = arena_string(binder->arena, expr_nearest_function(name));
    if (same_name(scalar, name))
        return true;

    const char *word = arena_printf(binder->arena, " %s ", name);
    for (size_t i = 0; i < COUNT_OF(FOREIGN); i++) {
        if (strstr(FOREIGN[i].names, word))
            return binder_fail(binder, location, "there is no function named \"%s\"; write %s",
                               name, FOREIGN[i].rewrite);
    }

    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; aggregate_function_name(i); i++)
        suggestion_offer(&suggestion, aggregate_function_name(i));
    for (size_t i = 0; i < COUNT_OF(SPECIAL); i++)
        suggestion_offer(&suggestion, SPECIAL[i]);
    suggestion_offer(&suggestion, scalar);
    return binder_fail(
        binder, location, "there is no function named \"%s\"%s", name,
        suggestion_text(&suggestion, binder->arena, "; docs/functions.md lists them"));
}

const struct expr *bind_call(struct scope *scope, const PgQuery__Node *node)
{
    const PgQuery__FuncCall *call = node->func_call;
    const char *name = tree_function(node);
    if (call->over)
        return bind_window(scope, node);
    if (clock_is_call(node))
        return bind_clock(scope, node);
    if (call_is_unnest(node))
        return bind_select_unnest(scope, call);
    if (same_name(name, "try"))
        return bind_try(scope, call);

    if (!check_scalar(scope, call, name) || !require_known(scope->binder, call->location, name))
        return NULL;
    if (call->agg_star || call->agg_distinct || call->agg_filter || call->n_agg_order)
        return binder_fail(scope->binder, call->location,
                           "%s() is no aggregate, so it takes no *, DISTINCT, ORDER BY or FILTER",
                           name);
    return bind_named_call(scope, call->location, name, call->args, call->n_args);
}

const struct expr *bind_named_call(struct scope *scope, int location, const char *name,
                                   PgQuery__Node *const *args, size_t count)
{
    struct expr_list bound = {0};
    if (!bind_each(scope, args, count, &bound))
        return NULL;
    return compose_call(scope->binder, location, name, bound.items, bound.count);
}

bool call_is_unnest(const PgQuery__Node *node)
{
    const char *name = tree_function(node);
    return name && (same_name(name, "unnest") || same_name(name, "explode"));
}

const struct expr *bind_unnest_argument(struct scope *scope, const PgQuery__FuncCall *call)
{
    if (call->n_args != 1 || call->agg_distinct || call->agg_filter || call->n_agg_order)
        return binder_fail(scope->binder, call->location, "unnest() takes one list");
    const struct expr *list = bind_expression(scope, call->args[0]);
    if (!list || list->type.id == TYPE_LIST)
        return list;
    return binder_fail(scope->binder, call->location, "unnest() takes a list, and this is %s; %s",
                       type_name(list->type).text,
                       list->type.id == TYPE_MAP
                           ? "write unnest(map_keys(m)), and look each key up with m[key]"
                           : "split(text, ',') makes one from text");
}
