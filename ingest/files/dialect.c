#include "ingest/files/dialect.h"

#include <ctype.h>

/* SQL strings have no escapes, but everyone writes '\t', and Hive's users '\001'. */
static struct text delimiter_from_option(const char *option)
{
    if (strcmp(option, "\\t") == 0 || text_equal_nocase(text_of(option), text_of("tab")))
        return text_of("\t");
    if (strcmp(option, "\\001") == 0 || strcmp(option, "\\x01") == 0 ||
        strcmp(option, "\\u0001") == 0)
        return text_of("\001");
    return text_of(option);
}

bool dialect_from_options(const struct text_options *options, struct dialect *out,
                          struct error *error)
{
    *out = (struct dialect){.quote = '"', .line_break = '\n'};
    const char *quote = options->quote;
    if (quote) {
        if (quote[0] && (quote[1] || !ispunct((unsigned char)quote[0])))
            return error_set(error, "quote must be one punctuation mark, or '' for no quoting");
        out->quote = quote[0] ? quote[0] : NO_QUOTE;
    }
    const char *escape = options->escape;
    out->backslashes = escape && strcmp(escape, "\\") == 0;
    if (escape && !out->backslashes && escape[0] && (escape[0] != out->quote || escape[1]))
        return error_set(error, "escape must be a backslash or the quote character");
    if (!options->delimiter)
        return true;

    out->delimiter = delimiter_from_option(options->delimiter);
    if (out->delimiter.length == 0 || strpbrk(out->delimiter.bytes, "\r\n"))
        return error_set(error, "delimiter cannot be empty or hold a line break");
    if (out->quote != NO_QUOTE && strchr(out->delimiter.bytes, out->quote))
        return error_set(error, "delimiter cannot hold the quote character");
    out->padded = dialect_is_aligned(out);
    return true;
}

static const char *skip_spaces(const char *at, const char *end)
{
    while (at < end && *at == ' ')
        at++;
    return at;
}

static bool is_padding(const struct dialect *dialect, char byte)
{
    return byte == ' ' ||
           (byte == '\t' && !memchr(dialect->delimiter.bytes, '\t', dialect->delimiter.length));
}

static const char *skip_padding(const struct dialect *dialect, const char *at, const char *end)
{
    while (at < end && is_padding(dialect, *at))
        at++;
    return at;
}

/* Whether the byte, inside quotes, only says that the next is to be taken as it is. */
static bool is_escape(const struct dialect *dialect, const char *at, const char *end)
{
    if (at + 1 == end)
        return false;
    if (*at == '\\' && dialect->backslashes)
        return at[1] == '\\' || at[1] == dialect->quote;
    return *at == dialect->quote && at[1] == *at;
}

/* The first quote from `at` on that is not escaped, or `end`. */
static const char *find_closing(const struct dialect *dialect, const char *at, const char *end)
{
    for (; at < end; at++) {
        if (!dialect->backslashes && !(at = memchr(at, dialect->quote, (size_t)(end - at))))
            break;
        if (is_escape(dialect, at, end))
            at++;
        else if (*at == dialect->quote)
            return at;
    }
    return end;
}

/* Spaces at the end of an aligned line separate nothing. */
static const char *skip_aligned_tail(const struct dialect *dialect, const char *at, const char *end)
{
    const char *next = skip_spaces(at, end);
    while (next < end && *next == '\r' && dialect->line_break != '\r')
        next++;
    return next == end || *next == dialect->line_break ? next : at;
}

const char *dialect_field_end(const struct dialect *dialect, const char *start, const char *end)
{
    const struct text delimiter = dialect->delimiter;
    const bool aligned = dialect_is_aligned(dialect);
    const char *at = skip_padding(dialect, start, end);
    if (at < end && (unsigned char)*at == dialect->quote)
        at = find_closing(dialect, at + 1, end);
    else if (!aligned)
        at = start;

    for (; at < end && *at != dialect->line_break; at++) {
        if (*at == delimiter.bytes[0] && (size_t)(end - at) >= delimiter.length &&
            memcmp(at, delimiter.bytes, delimiter.length) == 0)
            return aligned ? skip_aligned_tail(dialect, at, end) : at;
    }
    return at;
}

struct bare_field dialect_unwrap(const struct dialect *dialect, struct text raw, bool ends_line)
{
    while (ends_line && raw.length > 0 && raw.bytes[raw.length - 1] == '\r')
        raw.length--;
    const char *end = raw.bytes + raw.length;
    const char *start = skip_padding(dialect, raw.bytes, end);
    while (end > start && is_padding(dialect, end[-1]))
        end--;

    const size_t length = (size_t)(end - start);
    if (length >= 2 && (unsigned char)*start == dialect->quote && end[-1] == *start)
        return (struct bare_field){{start + 1, length - 2}, true};
    return (struct bare_field){dialect->padded ? (struct text){start, length} : raw, false};
}

const char *dialect_fault(const struct dialect *dialect, struct bare_field field)
{
    const char *start = field.text.bytes, *end = start + field.text.length;
    if (field.quoted)
        return find_closing(dialect, start, end) < end ? "has a quote inside that is not doubled"
                                                       : NULL;
    start = skip_padding(dialect, start, end);
    if (start == end || (unsigned char)*start != dialect->quote)
        return NULL;
    /* In `"Big" Ben` the quotes are part of the text, unless they hide a separator. */
    const bool hides = text_find(field.text, dialect->delimiter) != NOT_FOUND ||
                       memchr(start, dialect->line_break, (size_t)(end - start));
    return hides ? "goes on after its closing quote" : NULL;
}

struct text dialect_unescape(const struct dialect *dialect, struct bare_field field,
                             struct arena *arena)
{
    const struct text text = field.text;
    if (!field.quoted ||
        (!dialect->backslashes && !memchr(text.bytes, dialect->quote, text.length)))
        return text;
    char *bytes = arena_bytes(arena, text.length);
    size_t length = 0;
    for (const char *at = text.bytes, *end = at + text.length; at < end; at++) {
        at += is_escape(dialect, at, end);
        bytes[length++] = *at;
    }
    return (struct text){bytes, length};
}

struct row_fields dialect_read_row(const struct dialect *dialect, struct text text,
                                   struct arena *arena)
{
    struct row_fields row = {0};
    const char *end = text.bytes + text.length;
    const char *start = text.bytes;
    size_t indents = 0, flush = 0;
    for (bool is_last = false; !is_last;) {
        const char *stop = dialect_field_end(dialect, start, end);
        row.terminated = stop < end && *stop == dialect->line_break;
        is_last = stop == end || row.terminated;
        const struct text raw = {start, (size_t)(stop - start)};
        const struct bare_field field = dialect_unwrap(dialect, raw, is_last);

        row.texts = arena_extend(arena, row.texts, row.count, sizeof *row.texts);
        row.texts[row.count++] = dialect_unescape(dialect, field, arena);
        if (text_trim(field.text).length > 0) {
            row.filled = row.count;
            indents += row.count > 1 && *start == ' ';
            flush += row.count > 1 && *start != ' ';
        }
        start = stop == end ? end : dialect_step_over(dialect, stop);
    }
    row.length = (size_t)(start - text.bytes);
    row.indented = indents > 0 && flush == 0;
    return row;
}
