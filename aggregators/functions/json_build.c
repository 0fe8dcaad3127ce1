/* Functions that make JSON. They spell values as DuckDB's do, which differs from tally's own output
 * for decimals and timestamps. */
#include "aggregators/functions/tables.h"

#include <float.h>
#include <math.h>

#include "aggregators/functions/json_cursor.h"
#include "core/format.h"
#include "core/format_number.h"
#include "core/number.h"
#include "core/utf8.h"

static void write_value(struct call *call, struct type type, struct value value);

static void write_as_string(struct call *call, struct type type, struct value value)
{
    size_t start = call->text->length;
    format_text(call->text, type, value);
    struct text text = arena_text(call->arena, text_after(buffer_text(call->text), start));
    call->text->length = start;
    format_json_string(call->text, text);
}

static void write_container(struct call *call, struct type type, struct text elements)
{
    bool is_map = type.id == TYPE_MAP;
    buffer_append_byte(call->text, is_map ? '{' : '[');
    while (elements.length > 0) {
        if (is_map) {
            write_as_string(
                call, *type.key,
                ordered_read(&elements, type_storage(*type.key), ASCENDING, call->arena));
            buffer_append_byte(call->text, ':');
        }
        write_value(call, *type.element,
                    ordered_read(&elements, type_storage(*type.element), ASCENDING, call->arena));
        if (elements.length > 0)
            buffer_append_byte(call->text, ',');
    }
    buffer_append_byte(call->text, is_map ? '}' : ']');
}

static void write_value(struct call *call, struct type type, struct value value)
{
    if (call->text->length > TEXT_LENGTH_MAX)
        return;
    if (value.is_null)
        format_json(call->text, type, value);
    else if (type_storage(type) == STORAGE_REAL && isfinite(value.real))
        format_real_in_json(call->text, value.real);
    else if (type.id == TYPE_DECIMAL && type.precision <= DBL_DIG)
        format_real_in_json(call->text, decimal_to_double(value.integer, type.scale));
    else if (type_is_dated(type))
        write_as_string(call, type, value);
    else if (type.id == TYPE_LIST || type.id == TYPE_MAP)
        write_container(call, type, value.text);
    else if (type.id == TYPE_JSON)
        cursor_write(call, cursor_at_root(value.text));
    else
        format_json(call->text, type, value);
}

static uint8_t to_json(struct call *call, const struct value *args, struct value *out)
{
    write_value(call, call->expr->args[0]->type, args[0]);
    return call_take_text(call, out);
}

static uint8_t make_array(struct call *call, const struct value *args, struct value *out)
{
    buffer_append_byte(call->text, '[');
    for (size_t i = 0; i < call->arg_count; i++) {
        buffer_append_string(call->text, i > 0 ? "," : "");
        write_value(call, call->expr->args[i]->type, args[i]);
    }
    buffer_append_byte(call->text, ']');
    return call_take_text(call, out);
}

static uint8_t make_object(struct call *call, const struct value *args, struct value *out)
{
    buffer_append_byte(call->text, '{');
    for (size_t i = 0; i < call->arg_count; i += 2) {
        if (args[i].is_null)
            return MISSING_INVALID;
        buffer_append_string(call->text, i > 0 ? "," : "");
        format_json_string(call->text, args[i].text);
        buffer_append_byte(call->text, ':');
        write_value(call, call->expr->args[i + 1]->type, args[i + 1]);
    }
    buffer_append_byte(call->text, '}');
    return call_take_text(call, out);
}

static bool bind_object(struct bind *bind, struct error *error)
{
    if (bind->arg_count % 2 != 0)
        return error_set(error, "json_object takes keys and values in turn");
    for (size_t i = 0; i < bind->arg_count; i += 2)
        if (!bind_cast(bind, i, type_of(TYPE_TEXT), error))
            return false;
    return true;
}

const struct function json_build_functions[] = {
    {"to_json json_quote", "ANY -> JSON", .row = to_json},
    {"json_array", "ANY?... -> JSON", .row = make_array, .flags = FUNCTION_SEES_MISSING},
    {"json_object", "ANY?... -> JSON", .row = make_object, .bind = bind_object,
     .flags = FUNCTION_SEES_MISSING | FUNCTION_CAN_FAIL, .invalid = "a key is NULL"},
    {0},
};
