#include "aggregators/expressions/signature.h"

#include "aggregators/expressions/coercion.h"
#include "core/invariant.h"

enum { PATTERNS_MAX = 24, PARAMETERS_MAX = 8 };
enum { COST_FAMILY = 1, COST_VARIABLE = 2, COST_ANY = 50 };

enum pattern_kind {
    PATTERN_T,
    PATTERN_K,
    PATTERN_TYPE,
    PATTERN_LIST,
    PATTERN_MAP,
    PATTERN_NUMBER,
    PATTERN_INTEGRAL,
    PATTERN_ANY,
};

struct pattern {
    enum pattern_kind kind;
    enum type_id id;
    const struct pattern *key, *element;
};

struct signature {
    const struct pattern *parameters[PARAMETERS_MAX];
    size_t parameter_count;
    size_t required_count;
    bool repeats;
    const struct pattern *result;

    const char *unread;
    struct pattern patterns[PATTERNS_MAX];
    size_t pattern_count;
};

/* Reading a signature. */

static bool take(struct signature *signature, const char *token)
{
    const char *start = signature->unread + strspn(signature->unread, " ");
    if (strncmp(start, token, strlen(token)) != 0)
        return false;
    signature->unread = start + strlen(token);
    return true;
}

static struct pattern *new_pattern(struct signature *signature, struct pattern pattern)
{
    assert(signature->pattern_count < PATTERNS_MAX);
    signature->patterns[signature->pattern_count] = pattern;
    return &signature->patterns[signature->pattern_count++];
}

static struct pattern read_word(struct signature *signature)
{
    /* A word comes before any other that it begins with. */
    static const struct {
        const char *word;
        enum pattern_kind kind;
        enum type_id id;
    } WORDS[] = {
        {"BOOLEAN", PATTERN_TYPE, TYPE_BOOLEAN},
        {"TINYINT", PATTERN_TYPE, TYPE_TINYINT},
        {"SMALLINT", PATTERN_TYPE, TYPE_SMALLINT},
        {"INTEGER", PATTERN_TYPE, TYPE_INTEGER},
        {"BIGINT", PATTERN_TYPE, TYPE_BIGINT},
        {"HUGEINT", PATTERN_TYPE, TYPE_HUGEINT},
        {"FLOAT", PATTERN_TYPE, TYPE_FLOAT},
        {"DOUBLE", PATTERN_TYPE, TYPE_DOUBLE},
        {"DATE", PATTERN_TYPE, TYPE_DATE},
        {"TIMESTAMPTZ", PATTERN_TYPE, TYPE_TIMESTAMPTZ},
        {"TIMESTAMP", PATTERN_TYPE, TYPE_TIMESTAMP},
        {"TIME", PATTERN_TYPE, TYPE_TIME},
        {"INTERVAL", PATTERN_TYPE, TYPE_INTERVAL},
        {"TEXT", PATTERN_TYPE, TYPE_TEXT},
        {"JSON", PATTERN_TYPE, TYPE_JSON},
        {"BYTES", PATTERN_TYPE, TYPE_BYTES},
        {"DECAYED", PATTERN_TYPE, TYPE_DECAYED},
        {"NUMBER", PATTERN_NUMBER, TYPE_NULL},
        {"INTEGRAL", PATTERN_INTEGRAL, TYPE_NULL},
        {"ANY", PATTERN_ANY, TYPE_NULL},
        {"MAP(", PATTERN_MAP, TYPE_MAP},
        {"T", PATTERN_T, TYPE_NULL},
        {"K", PATTERN_K, TYPE_NULL},
    };
    size_t i = 0;
    while (i + 1 < COUNT_OF(WORDS) && !take(signature, WORDS[i].word))
        i++;
    if (i + 1 == COUNT_OF(WORDS))
        take(signature, WORDS[i].word); /* anything else is left unread, and caught at the end */
    return (struct pattern){.kind = WORDS[i].kind, .id = WORDS[i].id};
}

static const struct pattern *read_pattern(struct signature *signature)
{
    struct pattern *pattern = new_pattern(signature, read_word(signature));
    if (pattern->kind == PATTERN_MAP) {
        pattern->key = read_pattern(signature);
        take(signature, ",");
        pattern->element = read_pattern(signature);
        take(signature, ")");
    }
    while (take(signature, "[]"))
        pattern = new_pattern(signature, (struct pattern){PATTERN_LIST, TYPE_LIST, NULL, pattern});
    return pattern;
}

static void read_signature(struct signature *signature, const char *text)
{
    *signature = (struct signature){.unread = text};
    while (!take(signature, "->")) {
        assert(signature->parameter_count < PARAMETERS_MAX);
        signature->parameters[signature->parameter_count++] = read_pattern(signature);
        if (!take(signature, "?"))
            signature->required_count = signature->parameter_count;
        signature->repeats = take(signature, "...");
        take(signature, ",");
    }
    signature->result = read_pattern(signature);
    assert(*signature->unread == '\0');
}

/* Matching it. */

struct matcher {
    struct arena *arena;
    const struct timezone *timezone;
    struct common_type variables[2]; /* T and K */
    struct type some_number;         /* what a NULL becomes where any number fits */
    struct type decayed;
};

static bool is_variable(const struct pattern *pattern)
{
    return pattern->kind == PATTERN_T || pattern->kind == PATTERN_K;
}

/* Checks the shape of a type, and teaches the variables what they have to hold. */
static bool observe(struct matcher *matcher, const struct pattern *pattern, struct type type)
{
    if (type.id == TYPE_NULL)
        return true;
    switch (pattern->kind) {
    case PATTERN_T:
    case PATTERN_K:
        return common_type_add(&matcher->variables[pattern->kind], type);
    case PATTERN_LIST:
        return type.id == TYPE_LIST && observe(matcher, pattern->element, *type.element);
    case PATTERN_MAP:
        return type.id == TYPE_MAP && observe(matcher, pattern->key, *type.key) &&
               observe(matcher, pattern->element, *type.element);
    case PATTERN_NUMBER:
    case PATTERN_INTEGRAL:
        matcher->some_number = type;
        return pattern->kind == PATTERN_NUMBER ? type_is_number(type) : type_is_integer(type);
    case PATTERN_TYPE:
        if (type.id == TYPE_DECAYED)
            matcher->decayed = type;
        return (pattern->id == TYPE_DECAYED) == (type.id == TYPE_DECAYED);
    default:
        return true;
    }
}

/* The type that a pattern stands for, given that of its argument. */
static struct type resolve(const struct matcher *matcher, const struct pattern *pattern,
                           struct type given)
{
    struct type none = type_of(TYPE_NULL);
    struct type element = given.element ? *given.element : none;
    switch (pattern->kind) {
    case PATTERN_T:
    case PATTERN_K:
        return matcher->variables[pattern->kind].type;
    case PATTERN_LIST:
        return type_list(matcher->arena, resolve(matcher, pattern->element, element));
    case PATTERN_MAP:
        return type_map(matcher->arena,
                        resolve(matcher, pattern->key, given.key ? *given.key : none),
                        resolve(matcher, pattern->element, element));
    case PATTERN_TYPE:
        return pattern->id == TYPE_DECAYED ? matcher->decayed
                                           : type_in_zone(pattern->id, matcher->timezone);
    case PATTERN_ANY:
        return given;
    default:
        return given.id == TYPE_NULL ? matcher->some_number : given;
    }
}

static bool mentions_variable(const struct pattern *pattern)
{
    return pattern && (is_variable(pattern) || mentions_variable(pattern->key) ||
                       mentions_variable(pattern->element));
}

static int argument_cost(const struct pattern *pattern, const struct expr *arg, struct type wanted)
{
    if (pattern->kind == PATTERN_ANY)
        return COST_ANY;
    if (pattern->kind == PATTERN_NUMBER || pattern->kind == PATTERN_INTEGRAL)
        return COST_FAMILY;
    if (pattern->id == TYPE_DECAYED && wanted.id != TYPE_DECAYED)
        return COERCION_IMPOSSIBLE;
    return mentions_variable(pattern) ? COST_VARIABLE : coercion_cost(arg, wanted);
}

static const struct pattern *parameter_at(const struct signature *signature, size_t index)
{
    size_t last = signature->parameter_count - 1;
    return signature->parameters[index < last ? index : last];
}

bool signature_match(const struct expr_context *context, const struct function *function,
                     const struct expr *const *args, size_t arg_count, struct match *out)
{
    struct signature signature;
    read_signature(&signature, function->signature);
    if (arg_count < signature.required_count ||
        (arg_count > signature.parameter_count && !signature.repeats))
        return false;

    struct arena *arena = context->arena;
    struct matcher matcher = {
        .arena = arena,
        .timezone = context->timezone,
        .variables = {{.arena = arena}, {.arena = arena}},
        .some_number = type_of(TYPE_BIGINT),
    };
    for (size_t i = 0; i < arg_count; i++) {
        const struct pattern *pattern = parameter_at(&signature, i);
        if (args[i]->type.id == TYPE_DECAYED && pattern->id != TYPE_DECAYED &&
            !(function->flags & FUNCTION_TAKES_DECAYED))
            return false;
        if (is_variable(pattern) ? !common_type_add_expr(&matcher.variables[pattern->kind], args[i])
                                 : !observe(&matcher, pattern, args[i]->type))
            return false;
    }

    *out = (struct match){.types = arena_array(arena, arg_count + 1, sizeof(struct type))};
    for (size_t i = 0; i < arg_count; i++) {
        const struct pattern *pattern = parameter_at(&signature, i);
        out->types[i] = resolve(&matcher, pattern, args[i]->type);
        int cost = argument_cost(pattern, args[i], out->types[i]);
        if (cost == COERCION_IMPOSSIBLE)
            return false;
        out->cost += cost;
    }
    out->result = resolve(&matcher, signature.result, out->types[0]);
    out->result_is_open = signature.result->kind >= PATTERN_NUMBER;
    return true;
}
