#include "aggregators/functions/convert.h"

#include <math.h>
#include <sys/param.h>

#include "aggregators/expressions/exact.h"
#include "aggregators/functions/elements.h"
#include "aggregators/functions/json_cursor.h"
#include "core/format.h"
#include "core/instant.h"
#include "core/json.h"
#include "core/parse.h"

struct converter {
    struct call *call;
    bool or_null;
};

static bool is_numeric(struct type type)
{
    return type.id == TYPE_BOOLEAN || type_is_number(type);
}

static bool is_real(struct type type)
{
    return type_storage(type) == STORAGE_REAL;
}

static uint8_t rescale(int128 number, unsigned scale, struct type to, struct value *out)
{
    if (!decimal_rescale(number, scale, to.scale, &number))
        return MISSING_OVERFLOW;
    return exact_set(to, number, out);
}

/* Mirrors decimal_to_double() in float arithmetic. */
static float exact_to_float(int128 number, struct type from)
{
    if (from.scale == 0)
        return type_storage(from) == STORAGE_WIDE ? (float)decimal_to_double(number, 0)
                                                  : (float)(int64_t)number;
    const int128 exact_limit = 1 << 24;
    int128 power = POWERS_OF_TEN[from.scale];
    if (number >= -exact_limit && number <= exact_limit)
        return (float)number / (float)(double)power;
    struct division parts = exact_divide(number, power);
    return (float)parts.quotient + (float)parts.remainder / (float)(double)power;
}

static uint8_t convert_exact(struct type from, struct type to, int128 number, struct value *out)
{
    if (to.id == TYPE_BOOLEAN)
        out->integer = number != 0;
    else if (to.id == TYPE_DOUBLE)
        out->real = decimal_to_double(number, from.scale);
    else if (to.id == TYPE_FLOAT)
        out->real = exact_to_float(number, from);
    else
        return rescale(number, from.scale, to, out);
    return 0;
}

static uint8_t convert_real(struct type to, double real, struct value *out)
{
    if (to.id == TYPE_BOOLEAN) {
        out->integer = real != 0;
        return 0;
    }
    if (is_real(to)) {
        out->real = to.id == TYPE_FLOAT ? (float)real : real;
        return isinf(out->real) && !isinf(real) ? MISSING_OVERFLOW : 0;
    }
    /* DuckDB rounds a half to even on the way to an integer, and away from zero to a DECIMAL. */
    double whole =
        to.id == TYPE_DECIMAL ? round(real * REAL_POWERS_OF_TEN[to.scale]) : nearbyint(real);
    if (fabs(whole) < 0x1p63)
        return exact_set(to, (int64_t)whole, out);
    return fabs(whole) < 0x1p127 ? exact_set(to, (int128)whole, out) : MISSING_OVERFLOW;
}

/* By way of the reading of the pipeline's clock. */
static uint8_t convert_time(const struct call *call, struct type from, struct type to, int64_t time,
                            struct value *out)
{
    if (from.id == TYPE_DATE && !timestamp_make(time, 0, &time))
        return MISSING_OVERFLOW;
    time = timestamp_to_reading(from.id, call->timezone, time);
    if (type_is_timestamp(to))
        out->integer = timestamp_from_reading(to.id, call->timezone, time);
    else
        out->integer = to.id == TYPE_DATE ? timestamp_days(time) : timestamp_time(time);
    return 0;
}

static uint8_t parse(const struct call *call, struct text text, struct type to, struct value *out)
{
    enum parse_result result = parse_value(text, to, call->timezone, out);
    return result == PARSE_OK ? 0 : result == PARSE_INVALID ? MISSING_INVALID : MISSING_OVERFLOW;
}

/* Like call_take_text(), for what follows `start`: an enclosing list may own the rest. */
static uint8_t take_text_from(struct call *call, size_t start, struct value *out)
{
    size_t length = call->text->length - start;
    call->text->length = start;
    if (length > TEXT_LENGTH_MAX)
        return MISSING_OVERFLOW;
    out->text = length ? arena_text(call->arena, (struct text){call->text->bytes + start, length})
                       : (struct text){0};
    return 0;
}

/* The same for a list or map. Keys that were distinct may be equal once they are converted. */
static uint8_t take_elements_from(struct call *call, size_t start, struct type type,
                                  struct value *out)
{
    uint8_t missing = take_text_from(call, start, out);
    if (missing || type.id != TYPE_MAP)
        return missing;

    enum storage storage = type_storage(*type.key);
    size_t count = 0;
    for (struct text rest = out->text; rest.length > 0; count++) {
        buffer_append_text(call->text, element_take(&rest, storage));
        element_take(&rest, type_storage(*type.element));
    }
    struct value keys = {0};
    take_text_from(call, start, &keys);
    struct elements sorted = elements_sorted(call, keys.text, storage);
    for (size_t i = 1; i < count; i++) {
        if (text_equal(sorted.items[i - 1], sorted.items[i]))
            return MISSING_INVALID;
    }
    return 0;
}

/* Appends an element whose conversion returned `missing`. Returns what stops the whole value. */
static uint8_t append_element(const struct converter *converter, struct type type, bool is_key,
                              uint8_t missing, struct value element)
{
    if (missing && is_key)
        return missing == MISSING_NULL ? MISSING_INVALID : missing;
    if ((missing & MISSING_FAILED) && !converter->or_null)
        return missing;
    element.is_null = missing != 0;
    ordered_write(converter->call->text, type_storage(type), ASCENDING, element);
    return 0;
}

static uint8_t convert(const struct converter *converter, struct type from, struct type to,
                       struct value in, struct value *out);

static uint8_t convert_elements(const struct converter *converter, struct type from, struct type to,
                                struct text in, struct value *out)
{
    struct call *call = converter->call;
    size_t start = call->text->length;
    for (size_t i = 0; in.length > 0; i++) {
        bool is_key = to.id == TYPE_MAP && i % 2 == 0;
        struct type source = is_key ? *from.key : *from.element;
        struct type target = is_key ? *to.key : *to.element;
        struct value element = ordered_read(&in, type_storage(source), ASCENDING, call->arena);
        struct value converted = {.wide = 0};
        uint8_t missing = convert(converter, source, target, element, &converted);
        if ((missing = append_element(converter, target, is_key, missing, converted))) {
            call->text->length = start;
            return missing;
        }
    }
    return take_elements_from(call, start, to, out);
}

static bool has_fraction(const struct json_node *number)
{
    for (size_t i = 0; i < number->text.length; i++)
        if (strchr(".eE", number->text.bytes[i]))
            return true;
    return false;
}

static uint8_t convert_scalar_node(const struct call *call, const struct json_node *node,
                                   struct type to, struct value *out)
{
    if (node->kind == JSON_STRING)
        return parse(call, node->text, to, out);
    if (!is_numeric(to))
        return MISSING_INVALID;
    if (node->kind == JSON_BOOLEAN)
        return convert_exact(type_of(TYPE_BOOLEAN), to, node->text.bytes[0] == 't', out);
    if (to.id != TYPE_BOOLEAN && !(type_is_integer(to) && has_fraction(node)))
        return parse(call, node->text, to, out);

    /* These round as a DOUBLE does, and not as text does. */
    uint8_t missing = parse(call, node->text, type_of(TYPE_DOUBLE), out);
    return missing ? missing : convert_real(to, out->real, out);
}

static uint8_t convert_node(const struct converter *converter, const struct json_node *node,
                            struct type to, struct value *out)
{
    struct call *call = converter->call;
    size_t start = call->text->length;
    bool is_container = node->kind == JSON_ARRAY || node->kind == JSON_OBJECT;
    if (node->kind == JSON_NULL)
        return MISSING_NULL;
    if (type_is_parsed(to))
        return is_container ? MISSING_INVALID : convert_scalar_node(call, node, to, out);
    if (to.id == TYPE_TEXT && !is_container) {
        out->text = node->text;
        return 0;
    }
    if (to.id == TYPE_TEXT || to.id == TYPE_JSON) {
        json_write(call->text, node);
        return take_text_from(call, start, out);
    }
    if (node->kind != (to.id == TYPE_LIST ? JSON_ARRAY : JSON_OBJECT))
        return MISSING_INVALID;

    const struct json_node *child = json_first(node);
    for (size_t i = 0; child < json_next(node); i++, child = json_next(child)) {
        bool is_key = to.id == TYPE_MAP && i % 2 == 0;
        struct type target = is_key ? *to.key : *to.element;
        struct value converted = {.wide = 0};
        uint8_t missing = convert_node(converter, child, target, &converted);
        if ((missing = append_element(converter, target, is_key, missing, converted))) {
            call->text->length = start;
            return missing;
        }
    }
    return take_elements_from(call, start, to, out);
}

static uint8_t convert_json(const struct converter *converter, struct text text, struct type to,
                            struct value *out)
{
    const struct json_node *root = call_parse_json(converter->call, text);
    if (!root)
        return MISSING_INVALID;
    if (to.id != TYPE_JSON)
        return convert_node(converter, root, to, out);
    out->text = text;
    return 0;
}

static uint8_t convert(const struct converter *converter, struct type from, struct type to,
                       struct value in, struct value *out)
{
    struct call *call = converter->call;
    if (in.is_null)
        return MISSING_NULL;
    if (type_equal(from, to) || (from.id == TYPE_JSON && to.id == TYPE_TEXT)) {
        *out = in;
        return 0;
    }
    if (from.id == TYPE_JSON || (from.id == TYPE_TEXT && to.id == TYPE_JSON))
        return convert_json(converter, in.text, to, out);
    if (from.id == TYPE_TEXT)
        return parse(call, in.text, to, out);
    if (to.id == TYPE_TEXT || to.id == TYPE_JSON) {
        size_t start = call->text->length;
        (to.id == TYPE_TEXT ? format_text : format_json)(call->text, from, in);
        return take_text_from(call, start, out);
    }
    if (is_real(from))
        return convert_real(to, in.real, out);
    if (is_numeric(from))
        return convert_exact(from, to, number_from_value(from, in), out);
    if (from.id == TYPE_LIST || from.id == TYPE_MAP)
        return convert_elements(converter, from, to, in.text, out);
    return convert_time(call, from, to, in.integer, out);
}

uint8_t convert_row(struct call *call, const struct value *args, struct value *out)
{
    struct converter converter = {call, .or_null = false};
    return convert(&converter, call->expr->args[0]->type, call->expr->type, args[0], out);
}

uint8_t convert_row_or_null(struct call *call, const struct value *args, struct value *out)
{
    struct converter converter = {call, .or_null = true};
    bool is_missing = convert(&converter, call->expr->args[0]->type, call->expr->type, *args, out);
    return is_missing ? MISSING_NULL : 0;
}

static enum conversion check_numbers(struct type from, struct type to)
{
    if (to.id == TYPE_BOOLEAN || to.id == TYPE_DOUBLE)
        return CONVERSION_SAFE;
    if (is_real(from))
        return CONVERSION_CAN_FAIL;
    struct number_range range = exact_type_range(from);
    struct value unused;
    bool fails =
        convert_exact(from, to, range.min, &unused) || convert_exact(from, to, range.max, &unused);
    return fails ? CONVERSION_CAN_FAIL : CONVERSION_SAFE;
}

static bool is_internal(struct type type)
{
    return type.id == TYPE_BYTES || type.id == TYPE_DECAYED;
}

enum conversion convert_check(struct type from, struct type to)
{
    if (from.id == TYPE_NULL || type_equal(from, to))
        return CONVERSION_SAFE;
    if (to.id == TYPE_NULL || is_internal(from) || is_internal(to))
        return CONVERSION_UNDEFINED;
    if (from.id == TYPE_TEXT)
        return type_is_parsed(to) || to.id == TYPE_JSON ? CONVERSION_CAN_FAIL
                                                        : CONVERSION_UNDEFINED;
    if (to.id == TYPE_TEXT || to.id == TYPE_JSON)
        return CONVERSION_SAFE;
    if (from.id == TYPE_JSON || (from.id == TYPE_DATE && type_is_timestamp(to)))
        return CONVERSION_CAN_FAIL;
    if (is_numeric(from) && is_numeric(to))
        return check_numbers(from, to);
    if (type_is_timestamp(from) && (type_is_dated(to) || to.id == TYPE_TIME))
        return CONVERSION_SAFE;
    if (from.id != to.id)
        return CONVERSION_UNDEFINED;

    enum conversion elements = convert_check(*from.element, *to.element);
    enum conversion keys = to.id == TYPE_MAP ? convert_check(*from.key, *to.key) : elements;
    if (to.id == TYPE_MAP && !type_equal(*from.key, *to.key))
        keys = MIN(keys, CONVERSION_CAN_FAIL); /* two keys may become one */
    return MIN(elements, keys);
}
