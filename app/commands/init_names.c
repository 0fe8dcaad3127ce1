#include "app/commands/init_names.h"

#include <pg_query.h>

#include "core/json.h"
#include "core/scan.h"
#include "core/utf8.h"
#include "ingest/values/names.h"

const char *snake_case(struct arena *arena, struct text text)
{
    char *name = arena_bytes(arena, text.length + 1);
    size_t length = 0;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char byte = (unsigned char)text.bytes[i];
        if (is_letter(byte) || is_digit(byte) || byte >= 0x80)
            name[length++] = (char)(is_letter(byte) ? byte | 0x20 : byte);
        else if (length > 0 && name[length - 1] != '_')
            name[length++] = '_';
    }
    name[length - (length > 0 && name[length - 1] == '_')] = '\0';
    return name;
}

const char *enclose(struct arena *arena, struct text text, char quote)
{
    char *quoted = arena_bytes(arena, 2 * text.length + 3), *end = quoted;
    *end++ = quote;
    for (size_t i = 0; i < text.length; i++) {
        if (text.bytes[i] == quote)
            *end++ = quote;
        *end++ = text.bytes[i];
    }
    *end++ = quote;
    *end = '\0';
    return quoted;
}

/* The grammar knows which words are reserved. */
const char *identifier(struct arena *arena, const char *name)
{
    bool is_plain = strcmp(name, snake_case(arena, text_of(name))) == 0 && !is_digit(name[0]);
    if (is_plain) {
        const PgQueryParseResult result =
            pg_query_parse(arena_printf(arena, "CREATE TABLE t (%s INT)", name));
        is_plain = !result.error && strcmp(name, "like") != 0;
        pg_query_free_parse_result(result);
    }
    return is_plain ? name : enclose(arena, text_of(name), '"');
}

const char *table_stem(struct arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    const char *stem = snake_case(arena, (struct text){base, strcspn(base, ".")});
    if (!stem[0] || !utf8_is_valid(text_of(stem)))
        return "events";
    return is_digit(stem[0]) ? arena_printf(arena, "t_%s", stem) : stem;
}

static bool is_control(char byte)
{
    return (unsigned char)byte < ' ' || byte == 0x7f;
}

const char *column_name(struct arena *arena, const struct sample *sample, size_t index)
{
    const struct text name = sample->columns[index].name;
    if (!sample->options.header && !sample->is_json)
        return arena_printf(arena, "column%zu", index + 1);
    for (size_t i = 0; i < sample->column_count; i++) {
        if (i != index && name_likeness(name, sample->columns[i].name))
            return NULL;
    }
    const char *plain = snake_case(arena, name);
    if (!sample->is_json && plain[0] && name_likeness(name, text_of(plain)))
        return strlen(plain) <= NAME_BYTES_MAX ? plain : NULL;
    for (size_t i = 0; i < name.length; i++) {
        if (is_control(name.bytes[i]))
            return NULL;
    }
    return name.length > 0 && name.length <= NAME_BYTES_MAX ? arena_string(arena, name) : NULL;
}

void name_list_add(struct arena *arena, struct name_list *list, const char *name)
{
    list->names = arena_extend(arena, list->names, list->count, sizeof name);
    list->names[list->count++] = name;
}

static bool is_used(const struct name_list *used, const char *name)
{
    for (size_t i = 0; i < used->count; i++) {
        if (text_equal_nocase(text_of(used->names[i]), text_of(name)))
            return true;
    }
    return false;
}

const char *unused_name(struct arena *arena, struct name_list *used, const char *wish)
{
    struct text stem = text_of(wish);
    while (stem.length > NAME_BYTES_MAX - 16)
        stem = utf8_head(stem, utf8_length(stem) - 1);
    const char *name = wish = arena_string(arena, stem);
    for (int number = 2; is_used(used, name); number++)
        name = arena_printf(arena, "%s_%d", wish, number);
    name_list_add(arena, used, name);
    return name;
}
