/* From a name and arguments to a bound call. */
#include "aggregators/expressions/function.h"

#include "aggregators/expressions/coercion.h"
#include "aggregators/expressions/signature.h"
#include "aggregators/functions/tables.h"

#define LIST_TABLE(name) name,
static const struct function *const TABLES[] = {FUNCTION_TABLES(LIST_TABLE)};

/* Visits every entry of every table. Start it zeroed. */
struct cursor {
    size_t table, entry;
};

static const struct function *next_function(struct cursor *cursor)
{
    for (; cursor->table < COUNT_OF(TABLES); cursor->table++, cursor->entry = 0)
        if (TABLES[cursor->table][cursor->entry].names)
            return &TABLES[cursor->table][cursor->entry++];
    return NULL;
}

/* Takes the first name from a list of them. Empty at the end. */
static struct text take_name(const char **names)
{
    struct text name = {*names, strcspn(*names, " ")};
    *names += name.length + strspn(*names + name.length, " ");
    return name;
}

static const struct function *next_named(struct cursor *cursor, struct text name)
{
    for (const struct function *function; (function = next_function(cursor));)
        for (const char *names = function->names; *names;)
            if (text_equal_nocase(take_name(&names), name))
                return function;
    return NULL;
}

struct text function_name(const struct function *function)
{
    const char *names = function->names;
    return take_name(&names);
}

const struct function *function_find(const char *name, const char *signature)
{
    struct cursor cursor = {0};
    for (const struct function *function; (function = next_function(&cursor));) {
        if (text_equal(function_name(function), text_of(name)) &&
            (!signature || strcmp(function->signature, signature) == 0))
            return function;
    }
    return NULL;
}

struct text expr_nearest_function(const char *name)
{
    struct text wanted = text_of(name);
    struct text nearest = {0};
    size_t distance_limit = 1 + (wanted.length + 1) / 3;
    struct cursor cursor = {0};
    for (const struct function *function; (function = next_function(&cursor));) {
        for (const char *names = function->names; *names;) {
            struct text known = take_name(&names);
            size_t distance = text_distance(known, wanted);
            if (distance < distance_limit && distance < known.length && known.bytes[0] != '$') {
                distance_limit = distance;
                nearest = known;
            }
        }
    }
    return nearest;
}

static bool refuse_name(const char *name, struct error *error)
{
    struct text nearest = expr_nearest_function(name);
    if (nearest.length == 0)
        return error_set(error, "there is no function %s; docs/functions.md lists them", name);
    return error_set(error, "there is no function %s; did you mean %.*s?", name,
                     (int)nearest.length, nearest.bytes);
}

static bool refuse_arguments(const char *name, const struct expr *const *args, size_t arg_count,
                             struct error *error)
{
    struct buffer message = {0};
    for (size_t i = 0; i < arg_count; i++) {
        if (args[i]->type.id != TYPE_DECAYED)
            continue;
        buffer_printf(&message, "given to %s like this", name);
        coercion_refuse_decayed(buffer_string(&message), error);
        buffer_free(&message);
        return false;
    }

    buffer_printf(&message, "%s does not take (", name);
    for (size_t i = 0; i < arg_count; i++)
        buffer_printf(&message, "%s%s", i ? ", " : "", type_name(args[i]->type).text);
    buffer_append_string(&message, "); it takes ");

    const char *separator = "";
    struct cursor cursor = {0};
    for (const struct function *function; (function = next_named(&cursor, text_of(name)));) {
        if (strstr(function->signature, "DECAYED"))
            continue;
        struct text parameters = {function->signature, strcspn(function->signature, "-")};
        parameters = text_trim(parameters);
        buffer_printf(&message, "%s(%.*s)", separator, (int)parameters.length, parameters.bytes);
        separator = " or ";
    }
    buffer_append_string(&message, "; convert a value with x::TEXT, x::INT or the like");
    error_set(error, "%s", buffer_string(&message));
    buffer_free(&message);
    return false;
}

static const struct function *choose_function(const struct expr_context *context, const char *name,
                                              const struct expr *const *args, size_t arg_count,
                                              struct match *best, struct error *error)
{
    const struct function *chosen = NULL;
    bool is_known = false;
    struct cursor cursor = {0};
    for (const struct function *function; (function = next_named(&cursor, text_of(name)));) {
        is_known = true;
        struct match match;
        if (signature_match(context, function, args, arg_count, &match) &&
            (!chosen || match.cost < best->cost)) {
            chosen = function;
            *best = match;
        }
    }
    if (!is_known)
        refuse_name(name, error);
    else if (!chosen)
        refuse_arguments(name, args, arg_count, error);
    return chosen;
}

static bool run_hook(struct bind *bind, const struct expr_context *context, struct recipe recipe,
                     struct error *error)
{
    const struct function *function = recipe.function;
    size_t bytes = recipe.arg_count * sizeof(const struct expr *);
    recipe.args = arena_copy(context->arena, recipe.args, bytes);
    *bind = (struct bind){
        .context = context,
        .name = arena_string(context->arena, function_name(function)),
        .args = arena_copy(context->arena, recipe.args, bytes),
        .arg_count = recipe.arg_count,
        .type = recipe.type,
        .binding = {.vector = function->vector,
                    .row = function->row,
                    .flags = function->flags,
                    .invalid = function->invalid,
                    .detail = recipe.detail,
                    .timezone = context->timezone,
                    .recipe = recipe},
    };
    return !function->bind || function->bind(bind, error);
}

const struct expr *expr_bind(const struct expr_context *context, struct recipe recipe,
                             struct error *error)
{
    struct bind bind;
    if (!run_hook(&bind, context, recipe, error))
        return NULL;
    if (bind.replacement)
        return expr_cast(context, bind.replacement, bind.replacement->type, false, error);
    return expr_bound_call(context->arena, bind.name, bind.type, bind.args, bind.arg_count,
                           arena_copy(context->arena, &bind.binding, sizeof bind.binding));
}

static const struct expr *bind_function(const struct expr_context *context,
                                        const struct function *function, const struct match *match,
                                        const struct expr *const *args, size_t arg_count,
                                        struct error *error)
{
    const struct expr **cast = arena_array(context->arena, arg_count, sizeof(const struct expr *));
    bool is_null = false;
    for (size_t i = 0; i < arg_count; i++) {
        cast[i] = args[i]; /* a literal stays one, for the hook to adapt */
        if (!type_equal(args[i]->type, match->types[i]) &&
            !(cast[i] = coercion_apply(context, args[i], match->types[i], error)))
            return NULL;
        is_null |= expr_is_null(cast[i]) && !(function->flags & FUNCTION_SEES_MISSING);
    }

    struct recipe recipe = {function, cast, arg_count, .type = match->result};
    if (!is_null)
        return expr_bind(context, recipe, error);
    struct bind bind = {.type = match->result};
    if (match->result_is_open && !run_hook(&bind, context, recipe, error))
        return NULL;
    return expr_null(context->arena, bind.replacement ? bind.replacement->type : bind.type);
}

const struct expr *expr_call_of_any_size(const struct expr_context *context, const char *name,
                                         const struct expr *const *args, size_t arg_count,
                                         struct error *error)
{
    struct match match = {0};
    const struct function *function =
        choose_function(context, name, args, arg_count, &match, error);
    return function ? bind_function(context, function, &match, args, arg_count, error) : NULL;
}

const struct expr *expr_call(const struct expr_context *context, const char *name,
                             const struct expr *const *args, size_t arg_count, struct error *error)
{
    const struct expr *expr = expr_call_of_any_size(context, name, args, arg_count, error);
    return expr && expr_check_limits(expr, error) ? expr : NULL;
}

bool bind_require_constant(const struct bind *bind, size_t index, const char *what,
                           struct error *error)
{
    return bind->args[index]->kind == EXPR_CONSTANT ||
           error_set(error, "the %s of %s must be a constant", what, bind->name);
}

bool bind_unprefixed(struct bind *bind, struct error *error)
{
    (void)error;
    bind->name++;
    return true;
}

bool bind_rewrite(struct bind *bind, const char *name, const struct expr *const *args,
                  size_t arg_count, struct error *error)
{
    bind->replacement = expr_call(bind->context, name, args, arg_count, error);
    return bind->replacement != NULL;
}

bool bind_cast(struct bind *bind, size_t index, struct type type, struct error *error)
{
    bind->args[index] = expr_cast(bind->context, bind->args[index], type, false, error);
    return bind->args[index] != NULL;
}

bool bind_unify(struct bind *bind, struct error *error)
{
    if (!expr_unify(bind->context, bind->args, bind->arg_count, error))
        return false;
    bind->type = bind->args[0]->type;
    return true;
}
