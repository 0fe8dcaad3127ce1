/* Making, searching and rearranging lists. Positions count from 1, or back from -1. */
#include <sys/param.h>

#include "aggregators/functions/elements.h"
#include "aggregators/functions/tables.h"

static uint8_t make_list(struct call *call, const struct value *args, struct value *out)
{
    for (size_t i = 0; i < call->arg_count; i++)
        ordered_write(call->text, call->args[i]->storage, ASCENDING, args[i]);
    return call_take_text(call, out);
}

static uint8_t length(struct call *call, const struct value *args, struct value *out)
{
    out->integer = (int64_t)elements_count(args[0].text, element_storage(call, 0));
    return 0;
}

static int64_t position_from_start(struct text list, enum storage storage, int64_t position)
{
    return position >= 0 ? position : position + 1 + (int64_t)elements_count(list, storage);
}

/* Without its first `count` elements, or all that it has. */
static struct text drop(struct text list, enum storage storage, int64_t count)
{
    for (; count > 0 && list.length > 0; count--)
        ordered_skip(&list, storage, ASCENDING);
    return list;
}

static uint8_t extract(struct call *call, const struct value *args, struct value *out)
{
    enum storage storage = element_storage(call, 0);
    int64_t position = position_from_start(args[0].text, storage, args[1].integer);
    if (position < 1)
        return MISSING_NULL;
    struct text rest = drop(args[0].text, storage, position - 1);
    return rest.length > 0 ? element_result(call, rest, out) : MISSING_NULL;
}

static uint8_t slice(struct call *call, const struct value *args, struct value *out)
{
    enum storage storage = element_storage(call, 0);
    int64_t first = position_from_start(args[0].text, storage, args[1].integer);
    int64_t last = position_from_start(args[0].text, storage, args[2].integer);
    int64_t skipped = MAX(first, 1) - 1;
    out->text = drop(args[0].text, storage, skipped);
    out->text.length -= drop(out->text, storage, MAX(last, 0) - skipped).length;
    return 0;
}

/* Of the second argument in the first, or 0. */
static int64_t find(struct call *call, const struct value *args)
{
    enum storage storage = element_storage(call, 0);
    struct text wanted = element_of_argument(call, args, 1);
    struct text rest = args[0].text;
    for (int64_t position = 1; rest.length > 0; position++)
        if (text_equal(element_take(&rest, storage), wanted))
            return position;
    return 0;
}

static uint8_t contains(struct call *call, const struct value *args, struct value *out)
{
    /* Whatever NULL stands for, an empty list does not have it. */
    if (args[0].is_null || (args[1].is_null && args[0].text.length > 0))
        return MISSING_NULL;
    out->integer = find(call, args) > 0;
    return 0;
}

static uint8_t position(struct call *call, const struct value *args, struct value *out)
{
    out->integer = args[0].is_null ? 0 : find(call, args);
    return out->integer > 0 ? 0 : MISSING_NULL;
}

/* An argument of the result's type adds its elements, if it is not NULL. Any other adds itself. */
static uint8_t concatenate(struct call *call, const struct value *args, struct value *out)
{
    for (size_t i = 0; i < call->arg_count && call->text->length <= TEXT_LENGTH_MAX; i++) {
        if (!type_equal(call->expr->args[i]->type, call->expr->type))
            ordered_write(call->text, call->args[i]->storage, ASCENDING, args[i]);
        else if (!args[i].is_null)
            buffer_append_text(call->text, args[i].text);
    }
    return call_take_text(call, out);
}

static uint8_t flatten(struct call *call, const struct value *args, struct value *out)
{
    for (struct text rest = args[0].text; rest.length > 0;) {
        struct value inner = ordered_read(&rest, STORAGE_TEXT, ASCENDING, call->arena);
        if (!inner.is_null)
            buffer_append_text(call->text, inner.text);
    }
    return call_take_text(call, out);
}

static void reverse_items(struct text *items, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct text item = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = item;
    }
}

static uint8_t reverse(struct call *call, const struct value *args, struct value *out)
{
    struct elements elements = elements_split(call, args[0].text, element_storage(call, 0));
    reverse_items(elements.items, elements.count);
    return elements_result(call, elements, out);
}

static uint8_t sort(struct call *call, const struct value *args, struct value *out)
{
    const struct direction *direction = call->prepared;
    enum storage storage = element_storage(call, 0);
    struct elements elements = elements_sorted(call, args[0].text, storage);
    size_t present = elements.count;
    while (present > 0 && element_is_null(call, elements.items[present - 1], storage))
        present--;

    /* Reversing everything brings the NULLs to the front, and turns the rest round once more. */
    if (direction->descending != direction->nulls_first)
        reverse_items(elements.items, present);
    if (direction->nulls_first)
        reverse_items(elements.items, elements.count);
    return elements_result(call, elements, out);
}

/* Reads argument `index`, if it is there, as one of two words. */
static bool read_option(const struct bind *bind, size_t index, const char *no, const char *yes,
                        bool *out, struct error *error)
{
    if (index >= bind->arg_count)
        return true;
    if (!bind_require_constant(bind, index, "order", error))
        return false;
    struct text word = bind->args[index]->constant.text;
    *out = text_equal_nocase(word, text_of(yes));
    return *out || text_equal_nocase(word, text_of(no)) ||
           error_set(error, "argument %zu of %s must be '%s' or '%s'", index + 1, bind->name, no,
                     yes);
}

static bool prepare_sort(struct bind *bind, struct direction direction)
{
    bind->binding.prepared = arena_copy(bind->context->arena, &direction, sizeof direction);
    bind->binding.unread_args = bind->arg_count - 1;
    return true;
}

static bool bind_sort(struct bind *bind, struct error *error)
{
    struct direction direction = ASCENDING;
    return read_option(bind, 1, "ASC", "DESC", &direction.descending, error) &&
           read_option(bind, 2, "NULLS LAST", "NULLS FIRST", &direction.nulls_first, error) &&
           prepare_sort(bind, direction);
}

static bool bind_reverse_sort(struct bind *bind, struct error *error)
{
    struct direction direction = {.descending = true};
    return read_option(bind, 1, "NULLS LAST", "NULLS FIRST", &direction.nulls_first, error) &&
           prepare_sort(bind, direction);
}

/* To Hive, NULL is the smallest value. */
static bool bind_hive_sort(struct bind *bind, struct error *error)
{
    if (bind->arg_count > 1 && !bind_require_constant(bind, 1, "order", error))
        return false;
    bool ascending = bind->arg_count == 1 || bind->args[1]->constant.integer;
    return prepare_sort(bind, (struct direction){!ascending, .nulls_first = ascending});
}

static uint8_t distinct(struct call *call, const struct value *args, struct value *out)
{
    return elements_result(call, elements_distinct(call, args[0].text, element_storage(call, 0)),
                           out);
}

/* The distinct elements of the second list that are in the first, or else those that are not. */
static struct elements sift(struct call *call, const struct value *args, bool keep_shared)
{
    enum storage storage = element_storage(call, 0);
    struct elements sieve = elements_sorted(call, args[0].text, storage);
    struct elements elements = elements_distinct(call, args[1].text, storage);
    size_t kept = 0;
    for (size_t i = 0; i < elements.count; i++)
        if ((elements_find(sieve, elements.items[i]) != NULL) == keep_shared)
            elements.items[kept++] = elements.items[i];
    return (struct elements){elements.items, kept};
}

static uint8_t intersect(struct call *call, const struct value *args, struct value *out)
{
    if (args[0].is_null)
        return MISSING_NULL;
    struct elements shared = args[1].is_null ? (struct elements){0} : sift(call, args, true);
    return elements_result(call, shared, out);
}

static uint8_t has_any(struct call *call, const struct value *args, struct value *out)
{
    out->integer = sift(call, args, true).count > 0;
    return 0;
}

static uint8_t has_all(struct call *call, const struct value *args, struct value *out)
{
    out->integer = sift(call, args, false).count == 0;
    return 0;
}

/* A list may grow past TEXT_LENGTH_MAX. */
enum { EXTENDS = FUNCTION_SEES_MISSING | FUNCTION_CAN_FAIL };

const struct function list_functions[] = {
    {"list_value list_pack array", "T?... -> T[]", .row = make_list, .flags = EXTENDS},
    {"len length array_length size cardinality", "T[] -> BIGINT", .row = length},
    {"list_extract list_element array_extract element_at subscript", "T[], BIGINT -> T",
     .row = extract},
    {"list_slice array_slice", "T[], BIGINT, BIGINT -> T[]", .row = slice},
    {"list_contains list_has array_contains array_has contains", "T[], T -> BOOLEAN",
     .row = contains, .flags = FUNCTION_SEES_MISSING},
    {"list_position list_indexof array_position array_indexof", "T[], T -> INTEGER",
     .row = position, .flags = FUNCTION_SEES_MISSING},
    {"||", "T[], T[] -> T[]", .row = concatenate, .flags = FUNCTION_CAN_FAIL},
    {"list_concat list_cat array_concat array_cat", "T[]... -> T[]", .row = concatenate,
     .flags = EXTENDS},
    {"list_append array_append", "T[], T -> T[]", .row = concatenate, .flags = EXTENDS},
    {"list_prepend array_prepend", "T, T[] -> T[]", .row = concatenate, .flags = EXTENDS},
    {"flatten", "T[][] -> T[]", .row = flatten},
    {"list_reverse array_reverse", "T[] -> T[]", .row = reverse},
    {"list_sort array_sort", "T[], TEXT?, TEXT? -> T[]", .row = sort, .bind = bind_sort},
    {"list_reverse_sort array_reverse_sort", "T[], TEXT? -> T[]", .row = sort,
     .bind = bind_reverse_sort},
    {"sort_array", "T[], BOOLEAN? -> T[]", .row = sort, .bind = bind_hive_sort},
    {"list_distinct array_distinct", "T[] -> T[]", .row = distinct},
    {"list_intersect array_intersect", "T[], T[] -> T[]", .row = intersect,
     .flags = FUNCTION_SEES_MISSING},
    {"list_has_any array_has_any arrays_overlap &&", "T[], T[] -> BOOLEAN", .row = has_any},
    {"list_has_all array_has_all @>", "T[], T[] -> BOOLEAN", .row = has_all},
    {0},
};
