/* Functions that measure text or return a part of it. Positions count characters from 1. */
#include "aggregators/functions/tables.h"

#include <unicode/uchar.h>

#include "core/number.h"
#include "core/utf8.h"

static void count_characters(struct call *call)
{
    for (size_t row = 0; row < call->row_count; row++)
        call->out->integers[row] = (int64_t)utf8_length(call->args[0]->texts[row]);
}

static void count_bytes(struct call *call)
{
    for (size_t row = 0; row < call->row_count; row++)
        call->out->integers[row] = (int64_t)call->args[0]->texts[row].length;
}

static struct text skip_characters(struct text text, size_t count)
{
    return text_after(text, utf8_head(text, count).length);
}

/* The characters from index `start` up to `end`, counted from 0. Either may lie outside. */
static struct text between(struct text text, int128 start, int128 end)
{
    if (start < 0)
        start = 0;
    if (end > (int128)text.length)
        end = text.length;
    if (end <= start)
        return (struct text){0};
    return utf8_head(skip_characters(text, (size_t)start), (size_t)(end - start));
}

/* A negative position counts from the end. */
static int128 index_of(struct text text, int64_t position)
{
    return position >= 0 ? position - 1 : (int128)utf8_length(text) + position;
}

/* A negative length takes the characters before the position. */
static struct text substring_of(struct text text, int64_t position, int64_t length)
{
    int128 start = index_of(text, position);
    return length >= 0 ? between(text, start, start + length)
                       : between(text, start + length, start);
}

static void substring(struct call *call)
{
    const struct text *texts = call->args[0]->texts;
    const int64_t *positions = call->args[1]->integers;
    const int64_t *lengths = call->arg_count > 2 ? call->args[2]->integers : NULL;
    for (size_t row = 0; row < call->row_count; row++)
        call->out->texts[row] =
            substring_of(texts[row], positions[row], lengths ? lengths[row] : INT64_MAX);
}

static uint8_t character_at(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->text = substring_of(args[0].text, args[1].integer, 1);
    return 0;
}

static uint8_t slice(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct text text = args[0].text;
    out->text = between(text, index_of(text, args[1].integer), index_of(text, args[2].integer) + 1);
    return 0;
}

/* A negative count leaves that many off the other end. */
static uint8_t left(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct text text = args[0].text;
    size_t count = (size_t)number_magnitude(args[1].integer);
    out->text = args[1].integer >= 0
                    ? utf8_head(text, count)
                    : text_before(text, text.length - utf8_tail(text, count).length);
    return 0;
}

static uint8_t right(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    size_t count = (size_t)number_magnitude(args[1].integer);
    out->text = args[1].integer >= 0 ? utf8_tail(args[0].text, count)
                                     : skip_characters(args[0].text, count);
    return 0;
}

/* By default, spaces of any script, but no tabs or line breaks. */
static bool is_trimmed(const struct call *call, const struct value *args, struct text character)
{
    if (call->arg_count > 1)
        return text_find(args[1].text, character) != NOT_FOUND;
    if (character.length == 1)
        return character.bytes[0] == ' ';
    return u_charType(utf8_take(&character)) == U_SPACE_SEPARATOR;
}

static struct text without_leading(const struct call *call, const struct value *args,
                                   struct text text)
{
    for (struct text first;
         (first = utf8_head(text, 1)).length > 0 && is_trimmed(call, args, first);)
        text = text_after(text, first.length);
    return text;
}

static struct text without_trailing(const struct call *call, const struct value *args,
                                    struct text text)
{
    for (struct text last; (last = utf8_tail(text, 1)).length > 0 && is_trimmed(call, args, last);)
        text.length -= last.length;
    return text;
}

static uint8_t trim_left(struct call *call, const struct value *args, struct value *out)
{
    out->text = without_leading(call, args, args[0].text);
    return 0;
}

static uint8_t trim_right(struct call *call, const struct value *args, struct value *out)
{
    out->text = without_trailing(call, args, args[0].text);
    return 0;
}

static uint8_t trim_both(struct call *call, const struct value *args, struct value *out)
{
    out->text = without_trailing(call, args, without_leading(call, args, args[0].text));
    return 0;
}

static uint8_t first_code_point(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct text text = args[0].text;
    out->integer = text.length > 0 ? utf8_take(&text) : -1;
    return 0;
}

static uint8_t first_code_point_or_zero(struct call *call, const struct value *args,
                                        struct value *out)
{
    return args[0].text.length > 0 ? first_code_point(call, args, out) : 0;
}

const struct function text_slice_functions[] = {
    {"length len char_length character_length", "TEXT -> BIGINT", .vector = count_characters},
    {"strlen octet_length", "TEXT -> BIGINT", .vector = count_bytes},
    {"substring substr", "TEXT, BIGINT, BIGINT? -> TEXT", .vector = substring},
    {"subscript", "TEXT, BIGINT -> TEXT", .row = character_at},
    {"array_slice", "TEXT, BIGINT, BIGINT -> TEXT", .row = slice},
    {"left", "TEXT, BIGINT -> TEXT", .row = left},
    {"right", "TEXT, BIGINT -> TEXT", .row = right},
    {"trim btrim", "TEXT, TEXT? -> TEXT", .row = trim_both},
    {"ltrim", "TEXT, TEXT? -> TEXT", .row = trim_left},
    {"rtrim", "TEXT, TEXT? -> TEXT", .row = trim_right},
    {"unicode ord", "TEXT -> INTEGER", .row = first_code_point},
    {"ascii", "TEXT -> INTEGER", .row = first_code_point_or_zero},
    {0},
};
