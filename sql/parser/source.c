#include "sql/parser/source.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "core/buffer.h"
#include "core/utf8.h"

/* Bytes of a long line that are shown on each side of the caret. */
enum { EXCERPT_REACH = 160, TAB_WIDTH = 4 };

/* Appends the text as a terminal can show it, and returns the cells that it takes. */
static int append_printable(struct buffer *out, const char *bytes, int length)
{
    int cells = 0;
    for (int next = 0; next < length;) {
        int start = next;
        UChar32 character;
        U8_NEXT((const uint8_t *)bytes, next, length, character);
        if (character == '\t') {
            buffer_printf(out, "%*s", TAB_WIDTH, "");
            cells += TAB_WIDTH;
        } else if (character < 0 || u_iscntrl(character)) {
            buffer_append_byte(out, '?');
            cells++;
        } else {
            buffer_append(out, bytes + start, (size_t)(next - start));
            cells += (int)utf8_terminal_width(character);
        }
    }
    return cells;
}

static void append_excerpt(struct buffer *out, struct text text, int line_start, int location)
{
    const char *bytes = text.bytes;
    int start = location - line_start > EXCERPT_REACH ? location - EXCERPT_REACH : line_start;
    while (start < location && U8_IS_TRAIL(bytes[start]))
        start++;

    int end = location;
    while (end < (int)text.length && bytes[end] != '\n' && bytes[end] != '\r' &&
           (end - location < EXCERPT_REACH || U8_IS_TRAIL(bytes[end])))
        end++;

    buffer_append_string(out, "\n    ");
    int cells = append_printable(out, bytes + start, location - start);
    append_printable(out, bytes + location, end - location);
    buffer_printf(out, "\n    %*s^", cells, "");
}

bool source_locate(const struct source *source, int location, struct error *error)
{
    if (location < 0)
        return error_prefix(error, "%s: ", source->path);

    int line = 1, column = 1, line_start = 0;
    for (int i = 0; i < location; i++) {
        if (source->text.bytes[i] == '\n') {
            line++;
            column = 1;
            line_start = i + 1;
        } else if (!U8_IS_TRAIL(source->text.bytes[i])) {
            column++;
        }
    }

    struct buffer message = {0};
    buffer_printf(&message, "%s:%d:%d: %.1000s", source->path, line, column, error->message);
    append_excerpt(&message, source->text, line_start, location);
    error_set(error, "%s", buffer_string(&message));
    buffer_free(&message);
    return false;
}

size_t source_token_at(const struct source *source, int location)
{
    size_t low = 0, high = source->token_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (source->tokens[middle].start < location)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct token source_token(const struct source *source, size_t index)
{
    if (index < source->token_count)
        return source->tokens[index];
    int end = source->token_count ? source->tokens[source->token_count - 1].end : 0;
    return (struct token){TOKEN_SYMBOL, end, end};
}

struct text source_token_text(const struct source *source, size_t index)
{
    struct token token = source_token(source, index);
    return (struct text){source->text.bytes + token.start, (size_t)(token.end - token.start)};
}

bool source_token_is(const struct source *source, size_t index, const char *word)
{
    return text_equal_nocase(source_token_text(source, index), text_of(word));
}

bool source_token_in(const struct source *source, size_t index, const char *const *words)
{
    while (*words && !source_token_is(source, index, *words))
        words++;
    return *words != NULL;
}

static bool token_spells(const struct source *source, size_t index, const char *name)
{
    struct text text = source_token_text(source, index);
    if (text.length > 2 && text.bytes[0] == '"')
        return text_equal((struct text){text.bytes + 1, text.length - 2}, text_of(name));
    return source_token_is(source, index, name);
}

int source_find_name(const struct source *source, int location, const char *name)
{
    for (size_t i = source_token_at(source, location); i < source->token_count; i++) {
        if (token_spells(source, i, name))
            return source->tokens[i].start;
        if (source_token_is(source, i, ";"))
            break;
    }
    return location;
}

const char *source_spelling(const struct source *source, struct arena *arena, int location,
                            const char *name)
{
    size_t index = source_token_at(source, source_find_name(source, location, name));
    bool folded = source_token_is(source, index, name);
    return arena_string(arena, folded ? source_token_text(source, index) : text_of(name));
}
