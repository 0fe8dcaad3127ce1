#include "publish/redis/keys.h"

#include "core/format.h"

enum { ESCAPE_LENGTH = 3 };

/* Escapes, in place, what was appended since `start`. */
static void escape_from(struct buffer *out, size_t start)
{
    size_t growth = 0;
    for (size_t i = start; i < out->length; i++)
        growth += out->bytes[i] == '%' || out->bytes[i] == ':' ? ESCAPE_LENGTH - 1 : 0;
    if (growth == 0)
        return;

    const char *from = buffer_reserve(out, growth);
    out->length += growth;
    for (char *to = out->bytes + out->length; to != from;) {
        char byte = *--from;
        if (byte == '%' || byte == ':') {
            *--to = byte == '%' ? '5' : 'A';
            *--to = byte == '%' ? '2' : '3';
            byte = '%';
        }
        *--to = byte;
    }
}

void key_append_text(struct buffer *out, struct text text)
{
    size_t start = out->length;
    buffer_append_text(out, text);
    escape_from(out, start);
}

void key_append_value(struct buffer *out, struct type type, struct value value)
{
    if (value.is_null) {
        buffer_append_string(out, KEY_NULL);
        return;
    }
    /* As text, the lists ['a, b'] and ['a', 'b'] could be spelled alike. */
    size_t start = out->length;
    if (type.id == TYPE_LIST || type.id == TYPE_MAP)
        format_json(out, type, value);
    else
        format_text(out, type, value);
    escape_from(out, start);
}

void key_append_given(struct buffer *out, size_t index, struct text given)
{
    if (index > 0)
        buffer_append_byte(out, ':');
    key_append_value(out, type_of(TYPE_TEXT),
                     (struct value){.text = given, .is_null = text_equal(given, text_of("\\N"))});
}

void key_append_columns(struct buffer *out, const struct column *columns, struct column_list list,
                        const struct value *values)
{
    for (size_t i = 0; i < list.count; i++) {
        if (i > 0)
            buffer_append_byte(out, ':');
        key_append_value(out, columns[list.indexes[i]].type, values[list.indexes[i]]);
    }
}

static struct text unescape(struct text part, struct arena *arena)
{
    char *bytes = arena_bytes(arena, part.length);
    size_t length = 0;
    for (size_t i = 0; i < part.length; i++) {
        bytes[length++] = part.bytes[i];
        if (part.bytes[i] == '%' && i + ESCAPE_LENGTH <= part.length) {
            bytes[length - 1] = part.bytes[i + 1] == '3' ? ':' : '%';
            i += ESCAPE_LENGTH - 1;
        }
    }
    return (struct text){bytes, length};
}

struct value key_take_part(struct text *joined, struct arena *arena)
{
    struct text part = {joined->bytes, 0};
    bool is_escaped = false;
    for (; part.length < joined->length && part.bytes[part.length] != ':'; part.length++)
        is_escaped |= part.bytes[part.length] == '%';
    size_t taken = part.length + (part.length < joined->length);
    if (taken > 0)
        *joined = (struct text){joined->bytes + taken, joined->length - taken};

    if (!is_escaped)
        return (struct value){.text = part};
    if (text_equal(part, text_of(KEY_NULL)))
        return (struct value){.text = {0}, .is_null = true};
    return (struct value){.text = unescape(part, arena)};
}

struct pipeline_keys pipeline_keys_create(struct arena *arena, const char *pipeline)
{
    /* With braces in its name, one pipeline's keys could be another's. */
    struct buffer escaped = {0};
    for (const char *at = pipeline; *at; at++) {
        if (strchr("%:{}", *at))
            buffer_printf(&escaped, "%%%02X", (unsigned)*at);
        else
            buffer_append_byte(&escaped, *at);
    }
    const char *name = buffer_string(&escaped);
    struct pipeline_keys keys = {
        .name = arena_string(arena, text_of(pipeline)),
        .status = text_of(arena_printf(arena, "tally:{%s}", name)),
        .outage = text_of(arena_printf(arena, "tally:{%s}::outage", name)),
        .owner = text_of(arena_printf(arena, "tally:{%s}::owner", name)),
        .tags = text_of(arena_printf(arena, "tally:{%s}::tags", name)),
        .tag_views = text_of(arena_printf(arena, "tally:{%s}::tag_views", name)),
        .forgotten = text_of(arena_printf(arena, "tally:{%s}::forgotten", name)),
        .erased = text_of(arena_printf(arena, "tally:{%s}::erased", name)),
        .view_prefix = text_of(arena_printf(arena, "tally:{%s}:", name)),
        .profile_prefix = text_of(arena_printf(arena, "tally:%s:profile:", name)),
    };
    buffer_free(&escaped);
    return keys;
}

struct text key_of_profile(struct buffer *out, const struct pipeline_keys *keys, struct text user)
{
    out->length = 0;
    buffer_append_text(out, keys->profile_prefix);
    buffer_append_text(out, user);
    return buffer_text(out);
}

struct text key_of_view(struct buffer *out, const struct pipeline_keys *keys, const char *view,
                        const struct text *group, const char *suffix)
{
    out->length = 0;
    buffer_append_text(out, keys->view_prefix);
    key_append_text(out, text_of(view));
    if (group) {
        buffer_append_string(out, ":by:");
        buffer_append_text(out, *group);
    }
    buffer_append_string(out, suffix);
    return buffer_text(out);
}
