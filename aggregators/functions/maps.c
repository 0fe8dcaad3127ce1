/* Maps keep their entries in the order given. Keys are distinct and never NULL. */
#include "aggregators/functions/elements.h"
#include "aggregators/functions/tables.h"

struct entry {
    struct text key, value;
};

/* Takes one from the front of `*rest`, a map of the first argument's type. */
static struct entry take_entry(const struct call *call, struct text *rest)
{
    struct text key = element_take(rest, type_storage(*call->expr->args[0]->type.key));
    return (struct entry){key, element_take(rest, element_storage(call, 0))};
}

static uint8_t make_map(struct call *call, const struct value *args, struct value *out)
{
    enum storage key_storage = element_storage(call, 0), value_storage = element_storage(call, 1);
    struct text keys = args[0].text, values = args[1].text;
    size_t count = elements_count(keys, key_storage);
    if (count != elements_count(values, value_storage) ||
        count != elements_distinct(call, keys, key_storage).count)
        return MISSING_INVALID;
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(call->text, element_take(&keys, key_storage));
        buffer_append_text(call->text, element_take(&values, value_storage));
    }
    return call_take_text(call, out);
}

/* Hive's map(key, value, ...). */
static bool bind_pairs(struct bind *bind, struct error *error)
{
    if (bind->arg_count % 2 != 0)
        return error_set(error, "map takes two lists, or keys and values in turn");
    size_t count = bind->arg_count / 2;
    const struct expr **items =
        arena_array(bind->context->arena, count, sizeof(const struct expr *));
    const struct expr *lists[2];
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < count; i++)
            items[i] = bind->args[2 * i + side];
        if (!(lists[side] = expr_call(bind->context, "list_value", items, count, error)))
            return false;
    }
    return bind_rewrite(bind, "map", lists, 2, error);
}

static uint8_t size(struct call *call, const struct value *args, struct value *out)
{
    out->integer = 0;
    for (struct text rest = args[0].text; rest.length > 0; out->integer++)
        take_entry(call, &rest);
    return 0;
}

static uint8_t keys(struct call *call, const struct value *args, struct value *out)
{
    for (struct text rest = args[0].text; rest.length > 0;)
        buffer_append_text(call->text, take_entry(call, &rest).key);
    return call_take_text(call, out);
}

static uint8_t values(struct call *call, const struct value *args, struct value *out)
{
    for (struct text rest = args[0].text; rest.length > 0;)
        buffer_append_text(call->text, take_entry(call, &rest).value);
    return call_take_text(call, out);
}

/* The encoded value under the key that is the second argument. Empty if there is none. */
static struct text find(struct call *call, const struct value *args)
{
    struct text wanted = element_of_argument(call, args, 1);
    for (struct text rest = args[0].text; rest.length > 0;) {
        struct entry entry = take_entry(call, &rest);
        if (text_equal(entry.key, wanted))
            return entry.value;
    }
    return (struct text){0};
}

static uint8_t contains(struct call *call, const struct value *args, struct value *out)
{
    if (args[0].is_null || (args[1].is_null && args[0].text.length > 0))
        return MISSING_NULL;
    out->integer = find(call, args).length > 0;
    return 0;
}

static uint8_t extract_value(struct call *call, const struct value *args, struct value *out)
{
    struct text value = find(call, args);
    return value.length > 0 ? element_result(call, value, out) : MISSING_NULL;
}

static uint8_t extract_as_list(struct call *call, const struct value *args, struct value *out)
{
    if (args[0].is_null)
        return MISSING_NULL;
    out->text = find(call, args);
    return 0;
}

const struct function map_functions[] = {
    {"map map_from_arrays", "K[], T[] -> MAP(K, T)", .row = make_map, .flags = FUNCTION_CAN_FAIL,
     .invalid = "a map needs as many keys as values, all different and none NULL"},
    {"map", "ANY?... -> ANY", .bind = bind_pairs, .flags = FUNCTION_SEES_MISSING},
    {"cardinality size", "MAP(K, T) -> BIGINT", .row = size},
    {"map_keys", "MAP(K, T) -> K[]", .row = keys},
    {"map_values", "MAP(K, T) -> T[]", .row = values},
    {"map_contains map_contains_key contains", "MAP(K, T), K -> BOOLEAN", .row = contains,
     .flags = FUNCTION_SEES_MISSING},
    {"map_extract_value subscript", "MAP(K, T), K -> T", .row = extract_value},
    {"map_extract element_at", "MAP(K, T), K -> T[]", .row = extract_as_list,
     .flags = FUNCTION_SEES_MISSING},
    {0},
};
