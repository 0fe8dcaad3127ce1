/* Looking for text in text, and LIKE. */
#include "aggregators/functions/tables.h"

#include "aggregators/functions/compiled.h"
#include "core/cpu.h"
#include "core/scan.h"
#include "core/utf8.h"

static ALWAYS_INLINE void test_each(struct call *call, bool (*test)(struct text, struct text))
{
    for (size_t row = 0; row < call->row_count; row++)
        call->out->integers[row] = test(call->args[0]->texts[row], call->args[1]->texts[row]);
}

static bool text_contains(struct text text, struct text needle)
{
    return text_find(text, needle) != NOT_FOUND;
}

static void contains(struct call *call)
{
    test_each(call, text_contains);
}

static void starts_with(struct call *call)
{
    test_each(call, text_starts_with);
}

static void ends_with(struct call *call)
{
    test_each(call, text_ends_with);
}

/* In characters from 1, or 0. */
static int64_t position_of(struct text text, struct text needle)
{
    size_t found = text_find(text, needle);
    return found == NOT_FOUND ? 0 : (int64_t)utf8_length(text_before(text, found)) + 1;
}

static uint8_t position(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    out->integer = position_of(args[0].text, args[1].text);
    return 0;
}

/* Hive's, which takes the needle first, and then where to start. */
static uint8_t locate(struct call *call, const struct value *args, struct value *out)
{
    struct text text = args[1].text;
    int64_t start = call->arg_count > 2 ? args[2].integer : 1;
    if (start < 1 || (size_t)start > utf8_length(text) + 1)
        return 0;
    text = text_after(text, utf8_head(text, (size_t)start - 1).length);
    int64_t found = position_of(text, args[0].text);
    out->integer = found ? found + start - 1 : 0;
    return 0;
}

/* A LIKE pattern is pieces with % between them. The first is tied to the start of the text and the
 * last to its end. Taking the others at their earliest is never wrong, so nothing backtracks. */
struct piece {
    struct text text; /* with ANY_CHARACTER for each _ */
    size_t length;    /* in characters */
    bool has_wildcard;
};

struct like {
    struct piece *pieces;
    size_t piece_count;
    bool ignores_case;
};

#define ANY_CHARACTER '\xff' /* UTF-8 never uses it */

/* A compiler's options: these flags, and the escape character in the low byte. */
enum { LIKE_HAS_ESCAPE = 0x100, LIKE_IGNORES_CASE = 0x200 };

/* Takes what comes before the next %, or the end. Fails if that is an escape character. */
static bool scan_piece(struct text *in, unsigned options, struct buffer *out, bool *has_wildcard)
{
    int escape = options & LIKE_HAS_ESCAPE ? (int)(options & 0xff) : -1;
    while (in->length > 0 && (scan_peek(in) != '%' || escape == '%')) {
        if (scan_byte(in, escape)) {
            if (in->length == 0)
                return false;
        } else if (scan_byte(in, '_')) {
            buffer_append_byte(out, ANY_CHARACTER);
            *has_wildcard = true;
            continue;
        }
        struct text character = scan_take(in, utf8_head(*in, 1).length);
        (options & LIKE_IGNORES_CASE ? utf8_append_lower : buffer_append_text)(out, character);
    }
    return true;
}

static const void *compile_like(struct arena *arena, struct text source, unsigned options,
                                struct error *error)
{
    struct like *like = arena_array(arena, 1, sizeof *like);
    like->ignores_case = options & LIKE_IGNORES_CASE;
    struct buffer bytes = {0};
    bool is_complete;
    do {
        struct piece piece = {0};
        bytes.length = 0;
        is_complete = scan_piece(&source, options, &bytes, &piece.has_wildcard);
        piece.text = arena_text(arena, buffer_text(&bytes));
        piece.length = utf8_length(piece.text);
        like->pieces = arena_extend(arena, like->pieces, like->piece_count, sizeof piece);
        like->pieces[like->piece_count++] = piece;
    } while (scan_byte(&source, '%'));
    buffer_free(&bytes);

    if (!is_complete)
        error_set(error, "a LIKE pattern cannot end with its escape character; write it twice");
    return is_complete ? like : NULL;
}

static bool take_piece(struct text *in, const struct piece *piece)
{
    size_t at = 0;
    for (size_t i = 0; i < piece->text.length; i++) {
        if (at == in->length)
            return false;
        if (piece->text.bytes[i] == ANY_CHARACTER)
            at += utf8_head(text_after(*in, at), 1).length;
        else if (piece->text.bytes[i] != in->bytes[at++])
            return false;
    }
    scan_take(in, at);
    return true;
}

static bool skip_past_piece(struct text *in, const struct piece *piece)
{
    if (!piece->has_wildcard) {
        size_t found = text_find(*in, piece->text);
        if (found != NOT_FOUND)
            scan_take(in, found + piece->text.length);
        return found != NOT_FOUND;
    }
    for (; in->length >= piece->text.length; scan_take(in, utf8_head(*in, 1).length))
        if (take_piece(in, piece))
            return true;
    return false;
}

static bool like_matches(const struct like *like, struct text text)
{
    if (!take_piece(&text, &like->pieces[0]))
        return false;
    if (like->piece_count == 1)
        return text.length == 0;

    const struct piece *last = &like->pieces[like->piece_count - 1];
    for (const struct piece *piece = like->pieces + 1; piece < last; piece++)
        if (!skip_past_piece(&text, piece))
            return false;
    text = utf8_tail(text, last->length);
    return take_piece(&text, last);
}

static uint8_t like_row(struct call *call, const struct value *args, struct value *out)
{
    const struct like *like = call_compiled(call, args);
    if (!like)
        return MISSING_INVALID;
    struct text text = args[0].text;
    if (like->ignores_case) {
        utf8_append_lower(call->text, text);
        text = buffer_text(call->text);
    }
    out->integer = like_matches(like, text);
    return 0;
}

/* The function that does the same as a pattern with one plain piece, or NULL. */
static const char *simpler_function(const struct like *like, struct text *needle)
{
    size_t count = like->piece_count, found = count;
    for (size_t i = 0; i < count; i++) {
        if (like->pieces[i].length == 0)
            continue;
        if (found < count || like->pieces[i].has_wildcard)
            return NULL;
        found = i;
    }
    if (found == count || like->ignores_case)
        return NULL;
    *needle = like->pieces[found].text;
    if (found == 0)
        return count == 1 ? "=" : "starts_with";
    return found == count - 1 ? "ends_with" : "contains";
}

static bool bind_like(struct bind *bind, struct error *error)
{
    unsigned options = strcmp(bind->name, "ilike") == 0 ? LIKE_IGNORES_CASE : 0;
    if (bind->arg_count > 2) {
        if (!bind_require_constant(bind, 2, "escape character", error))
            return false;
        struct text escape = bind->args[2]->constant.text;
        if (escape.length > 1)
            return error_set(error, "ESCAPE takes one ASCII character, or none");
        if (escape.length == 1)
            options |= LIKE_HAS_ESCAPE | (unsigned char)escape.bytes[0];
        bind->binding.unread_args = 1;
    }
    const struct compiled_argument *pattern = bind_compiled(
        bind, (struct compiled_argument){.index = 1, .compile = compile_like, .options = options},
        error);
    if (!pattern)
        return false;

    struct value needle = {0};
    const char *simpler =
        pattern->constant ? simpler_function(pattern->constant, &needle.text) : NULL;
    if (!simpler)
        return true;
    const struct expr *args[] = {bind->args[0],
                                 expr_constant(bind->context->arena, type_of(TYPE_TEXT), needle)};
    return bind_rewrite(bind, simpler, args, COUNT_OF(args), error);
}

static const char LONE_ESCAPE[] = "the pattern ends with its escape character";

const struct function text_search_functions[] = {
    {"contains", "TEXT, TEXT -> BOOLEAN", .vector = contains},
    {"starts_with prefix startswith ^@", "TEXT, TEXT -> BOOLEAN", .vector = starts_with},
    {"ends_with suffix endswith", "TEXT, TEXT -> BOOLEAN", .vector = ends_with},
    {"strpos instr position", "TEXT, TEXT -> BIGINT", .row = position},
    {"locate", "TEXT, TEXT, BIGINT? -> BIGINT", .row = locate},
    {"like like_escape ~~", "TEXT, TEXT, TEXT? -> BOOLEAN", .row = like_row, .bind = bind_like,
     .invalid = LONE_ESCAPE},
    {"ilike ilike_escape ~~*", "TEXT, TEXT, TEXT? -> BOOLEAN", .row = like_row, .bind = bind_like,
     .invalid = LONE_ESCAPE},
    {0},
};
