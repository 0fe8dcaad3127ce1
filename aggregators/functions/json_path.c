#include "aggregators/functions/json_path.h"

#include "core/scan.h"

enum { INDEX_DIGITS_MAX = 18 };

static bool is_in_bare_key(int byte)
{
    return byte != '.' && byte != '[';
}

/* What follows a dot. */
static bool scan_member(struct text *in, struct json_step *step, struct buffer *key)
{
    step->enters_objects = true;
    if (!scan_byte(in, '"')) {
        buffer_append_text(key, scan_while(in, is_in_bare_key));
        step->is_wildcard = text_equal(buffer_text(key), text_of("*"));
        return key->length > 0;
    }
    while (in->length > 0 && scan_peek(in) != '"') {
        if (in->length > 1 && (in->bytes[1] == '"' || in->bytes[1] == '\\'))
            scan_byte(in, '\\');
        buffer_append_text(key, scan_take(in, 1));
    }
    return scan_byte(in, '"');
}

/* What follows an opening bracket. # is the place just past the end. */
static bool scan_element(struct text *in, struct json_step *step)
{
    step->enters_arrays = true;
    step->is_wildcard = scan_byte(in, '*');
    if (step->is_wildcard)
        return scan_byte(in, ']');

    bool from_end = scan_byte(in, '#');
    if (from_end && scan_byte(in, ']')) {
        step->index = INT64_MAX;
        return true;
    }
    bool is_negative = scan_byte(in, '-');
    if (!scan_number(in, INDEX_DIGITS_MAX, &step->index))
        return false;
    if (is_negative)
        step->index = -step->index;
    return (is_negative || !from_end) && scan_byte(in, ']');
}

/* A pointer's token is a key, and also an index if it looks like one. */
static bool scan_token(struct text *in, struct json_step *step, struct buffer *key)
{
    scan_byte(in, '/');
    while (in->length > 0 && scan_peek(in) != '/') {
        if (scan_word(in, text_of("~0")))
            buffer_append_byte(key, '~');
        else if (scan_word(in, text_of("~1")))
            buffer_append_byte(key, '/');
        else
            buffer_append_text(key, scan_take(in, 1));
    }
    struct text digits = buffer_text(key);
    step->enters_objects = true;
    step->enters_arrays = (digits.length == 1 || scan_peek(&digits) != '0') &&
                          scan_number(&digits, INDEX_DIGITS_MAX, &step->index) &&
                          digits.length == 0;
    return true;
}

static bool scan_step(struct text *in, int notation, struct json_step *step, struct buffer *key)
{
    if (notation == '/')
        return scan_token(in, step, key);
    if (notation == '$')
        return scan_byte(in, '.') ? scan_member(in, step, key)
                                  : scan_byte(in, '[') && scan_element(in, step);
    step->enters_objects = true;
    buffer_append_text(key, scan_take(in, in->length));
    return true;
}

const struct json_path *json_path_compile(struct arena *arena, struct text source,
                                          struct error *error)
{
    struct json_path *path = arena_array(arena, 1, sizeof *path);
    int notation = scan_peek(&source);
    scan_byte(&source, '$');

    struct buffer key = {0};
    bool is_valid = true;
    while (is_valid && source.length > 0) {
        struct json_step step = {0};
        key.length = 0;
        is_valid = scan_step(&source, notation, &step, &key);
        step.key = arena_text(arena, buffer_text(&key));
        path->steps = arena_extend(arena, path->steps, path->step_count, sizeof step);
        path->steps[path->step_count++] = step;
        path->has_wildcard |= step.is_wildcard;
    }
    buffer_free(&key);

    if (!is_valid)
        error_set(error,
                  "step %zu of the JSON path is wrong; write a path such as '$.a.\"b c\"[0]', with "
                  ".* or [*] for everything at one level",
                  path->step_count);
    return is_valid ? path : NULL;
}

bool json_step_follow(struct call *call, const struct json_step *step, struct text *cursor)
{
    if (!json_step_enters(step, *cursor))
        return false;
    if (scan_peek(cursor) == '{')
        return cursor_find_member(call, cursor, step->key);

    int64_t index = step->index + (step->index < 0 ? (int64_t)cursor_element_count(*cursor) : 0);
    for (*cursor = cursor_inside(*cursor); index > 0 && !cursor_is_at_end(*cursor); index--)
        cursor_take(cursor);
    return index == 0 && !cursor_is_at_end(*cursor);
}
