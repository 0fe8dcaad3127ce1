/* Regular expressions, by PCRE2's just-in-time compiler. */
#include "aggregators/functions/tables.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/text_result.h"
#include "core/scan.h"
#include "core/utf8.h"

enum {
    GROUP_MAX = 9,
    /* A search may take this many steps, and this many more for each byte of its text. */
    STEPS_BASE = 1000000,
    STEPS_PER_BYTE = 8,
    STACK_BYTES_MIN = 32 << 10,
    STACK_BYTES_MAX = 64 << 20,
};

/* A compiler's options. */
enum { IGNORE_CASE = 1, DOT_MATCHES_NEWLINE = 2, LITERAL = 4, GLOBAL = 8, WHOLE_TEXT = 16 };

struct regex {
    pcre2_code *code;
    uint32_t group_count;
    bool is_native; /* some systems forbid generated code */
    bool is_global;
};

/* A thread's state, and the search that it is in. */
struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;

    const struct regex *regex;
    struct text text;
    size_t start, end; /* of the latest match */
    bool gave_up;
};

static void release_code(void *code)
{
    pcre2_code_free(code);
}

static uint32_t pcre_options(unsigned options)
{
    /* As in DuckDB, $ does not match before a final line break. */
    uint32_t syntax = PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C |
                      (options & DOT_MATCHES_NEWLINE ? PCRE2_DOTALL : 0);
    return PCRE2_UTF | (options & LITERAL ? PCRE2_LITERAL : syntax) |
           (options & IGNORE_CASE ? PCRE2_CASELESS : 0) |
           (options & WHOLE_TEXT ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0);
}

static PCRE2_SPTR units_of(struct text text)
{
    return (PCRE2_SPTR)(text.length > 0 ? text.bytes : "");
}

static const void *compile_regex(struct arena *arena, struct text source, unsigned options,
                                 struct error *error)
{
    int problem;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile(units_of(source), source.length, pcre_options(options),
                                     &problem, &offset, NULL);
    if (!code) {
        PCRE2_UCHAR cause[256];
        pcre2_get_error_message(problem, cause, sizeof cause);
        error_set(error, "the regular expression is wrong after character %zu: %s",
                  utf8_length(text_before(source, offset)), (const char *)cause);
        return NULL;
    }
    arena_defer(arena, release_code, code);

    struct regex regex = {.code = code, .is_global = options & GLOBAL};
    size_t native_size = 0;
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(code, PCRE2_INFO_JITSIZE, &native_size);
    pcre2_pattern_info(code, PCRE2_INFO_CAPTURECOUNT, &regex.group_count);
    regex.is_native = native_size > 0;
    return arena_copy(arena, &regex, sizeof regex);
}

static void release_matcher(void *workspace)
{
    struct matcher *matcher = workspace;
    pcre2_match_data_free(matcher->data);
    pcre2_match_context_free(matcher->context);
    pcre2_jit_stack_free(matcher->stack);
}

/* For a row whose first two arguments are the text and the pattern. NULL if that is wrong. */
static struct matcher *start_matching(struct call *call, const struct value *args)
{
    struct matcher *matcher = call_workspace(call, sizeof *matcher, release_matcher);
    if (!matcher->data) {
        matcher->data = pcre2_match_data_create(GROUP_MAX + 1, NULL);
        matcher->context = pcre2_match_context_create(NULL);
        matcher->stack = pcre2_jit_stack_create(STACK_BYTES_MIN, STACK_BYTES_MAX, NULL);
        pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    }
    matcher->regex = call_compiled(call, args);
    matcher->text = args[0].text;
    matcher->gave_up = false;
    if (!matcher->regex || !matcher->data || !matcher->context)
        return NULL;
    pcre2_set_match_limit(matcher->context,
                          (uint32_t)(STEPS_BASE + STEPS_PER_BYTE * matcher->text.length));
    return matcher;
}

static bool search(struct matcher *matcher, size_t from)
{
    if (from > matcher->text.length)
        return false;
    int result = (matcher->regex->is_native ? pcre2_jit_match : pcre2_match)(
        matcher->regex->code, units_of(matcher->text), matcher->text.length, from,
        PCRE2_NO_UTF_CHECK, matcher->data, matcher->context);
    if (result < 0) {
        matcher->gave_up = result != PCRE2_ERROR_NOMATCH;
        return false;
    }
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(matcher->data);
    matcher->start = offsets[0];
    matcher->end = offsets[1];
    return true;
}

/* Past the latest match, and one character further if that was empty. */
static size_t next_start(const struct matcher *matcher)
{
    if (matcher->end > matcher->start)
        return matcher->end;
    size_t step = utf8_head(text_after(matcher->text, matcher->end), 1).length;
    return matcher->end + (step > 0 ? step : 1);
}

static struct text stretch(const struct matcher *matcher, size_t start, size_t end)
{
    return text_after(text_before(matcher->text, end), start);
}

/* NULL, with empty text, if the group took no part in the latest match. */
static struct value group_of(const struct matcher *matcher, size_t group)
{
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(matcher->data) + 2 * group;
    if (group > matcher->regex->group_count || offsets[0] == PCRE2_UNSET)
        return (struct value){.text = {0}, .is_null = true};
    return (struct value){.text = stretch(matcher, offsets[0], offsets[1])};
}

static uint8_t finish_text(struct call *call, const struct matcher *matcher, struct value *out)
{
    return matcher->gave_up ? MISSING_INVALID : call_take_text(call, out);
}

static uint8_t matches(struct call *call, const struct value *args, struct value *out)
{
    struct matcher *matcher = start_matching(call, args);
    if (!matcher)
        return MISSING_INVALID;
    out->integer = search(matcher, 0);
    return matcher->gave_up ? MISSING_INVALID : 0;
}

static uint64_t wanted_group(const struct call *call, const struct value *args)
{
    return call->arg_count > 2 ? (uint64_t)args[2].integer : 0;
}

static uint8_t extract(struct call *call, const struct value *args, struct value *out)
{
    struct matcher *matcher = start_matching(call, args);
    if (!matcher || wanted_group(call, args) > GROUP_MAX)
        return MISSING_INVALID;
    if (search(matcher, 0))
        out->text = group_of(matcher, wanted_group(call, args)).text;
    return matcher->gave_up ? MISSING_INVALID : 0;
}

static uint8_t extract_all(struct call *call, const struct value *args, struct value *out)
{
    struct matcher *matcher = start_matching(call, args);
    if (!matcher)
        return MISSING_INVALID;
    uint64_t group = wanted_group(call, args);
    for (size_t from = 0; search(matcher, from); from = next_start(matcher)) {
        if (group > GROUP_MAX || group > matcher->regex->group_count)
            return MISSING_INVALID;
        call_append_element(call, group_of(matcher, group));
    }
    return finish_text(call, matcher, out);
}

/* A replacement has \0 to \9 for groups, and \\ for a backslash. */
static bool is_valid_replacement(struct text replacement, const struct regex *regex)
{
    while (replacement.length > 0) {
        if (*scan_take(&replacement, 1).bytes != '\\' || scan_byte(&replacement, '\\'))
            continue;
        int64_t group;
        if (!scan_number(&replacement, 1, &group) || group > regex->group_count)
            return false;
    }
    return true;
}

static void append_replacement(struct call *call, const struct matcher *matcher,
                               struct text replacement)
{
    for (size_t found; (found = text_find(replacement, text_of("\\"))) != NOT_FOUND;) {
        call_append(call, scan_take(&replacement, found));
        char escaped = scan_take(&replacement, 2).bytes[1];
        call_append(call, escaped == '\\' ? text_of("\\")
                                          : group_of(matcher, (size_t)(escaped - '0')).text);
    }
    call_append(call, replacement);
}

static uint8_t replace(struct call *call, const struct value *args, struct value *out)
{
    struct matcher *matcher = start_matching(call, args);
    if (!matcher || !is_valid_replacement(args[2].text, matcher->regex))
        return MISSING_INVALID;
    size_t copied = 0;
    for (size_t from = 0; search(matcher, from); from = next_start(matcher)) {
        bool touches_previous = from > 0 && matcher->end == copied;
        if (touches_previous)
            continue;
        call_append(call, stretch(matcher, copied, matcher->start));
        append_replacement(call, matcher, args[2].text);
        copied = matcher->end;
        if (!matcher->regex->is_global)
            break;
    }
    call_append(call, text_after(matcher->text, copied));
    return finish_text(call, matcher, out);
}

/* A NULL pattern cuts nowhere. */
static uint8_t split(struct call *call, const struct value *args, struct value *out)
{
    if (args[0].is_null)
        return MISSING_NULL;
    if (args[1].is_null) {
        call_append_element(call, args[0]);
        return call_take_text(call, out);
    }
    struct matcher *matcher = start_matching(call, args);
    if (!matcher)
        return MISSING_INVALID;
    if (args[0].text.length == 0 && args[1].text.length == 0)
        return 0; /* there are no characters to list */
    size_t from = 0;
    while (from < matcher->text.length && search(matcher, from)) {
        size_t cut = matcher->start, resume = matcher->end;
        if (resume == from) { /* an empty match cuts off one character */
            cut = resume = next_start(matcher);
            if (cut == matcher->text.length)
                break;
        }
        call_append_element(call, (struct value){.text = stretch(matcher, from, cut)});
        from = resume;
    }
    call_append_element(call, (struct value){.text = text_after(matcher->text, from)});
    return finish_text(call, matcher, out);
}

static bool read_options(struct text letters, unsigned *options, struct error *error)
{
    for (size_t i = 0; i < letters.length; i++) {
        char letter = letters.bytes[i];
        if (letter == 'i' || letter == 'c')
            *options = letter == 'i' ? *options | IGNORE_CASE : *options & ~IGNORE_CASE;
        else if (letter == 's')
            *options |= DOT_MATCHES_NEWLINE;
        else if (letter == 'm' || letter == 'n' || letter == 'p')
            *options &= ~DOT_MATCHES_NEWLINE;
        else if (letter == 'l' || letter == 'g')
            *options |= letter == 'l' ? LITERAL : GLOBAL;
        else if (!is_space(letter))
            return error_set(error,
                             "the options of a regular expression are c, i, l, m, n, p, s and g");
    }
    return true;
}

/* Options, if given, are the last argument: any text past those that the kernel reads. */
static bool bind_with_options(struct bind *bind, unsigned options, struct error *error)
{
    bool replaces = bind->binding.row == replace;
    size_t last = bind->arg_count - 1;
    if (last >= (replaces ? 3 : 2) && bind->args[last]->type.id == TYPE_TEXT) {
        if (!bind_require_constant(bind, last, "options", error) ||
            !read_options(bind->args[last]->constant.text, &options, error))
            return false;
        bind->binding.unread_args = 1;
    }
    if (options & GLOBAL && !replaces)
        return error_set(error, "only regexp_replace has the option g");

    bind->binding.flags |= FUNCTION_CAN_FAIL;
    const struct compiled_argument *pattern = bind_compiled(
        bind, (struct compiled_argument){.index = 1, .compile = compile_regex, .options = options},
        error);
    if (!pattern)
        return false;
    bind->binding.invalid = "the pattern is wrong, lacks that group, or backtracks too much";
    if (replaces && pattern->constant && bind->args[2]->kind == EXPR_CONSTANT &&
        !is_valid_replacement(bind->args[2]->constant.text, pattern->constant))
        return error_set(error, "in a replacement, \\ must come before another \\ or the number of "
                                "one of the pattern's groups");
    return true;
}

static bool bind_regex(struct bind *bind, struct error *error)
{
    return bind_with_options(bind, 0, error);
}

static bool bind_whole_text(struct bind *bind, struct error *error)
{
    return bind_with_options(bind, WHOLE_TEXT, error);
}

static bool bind_ignoring_case(struct bind *bind, struct error *error)
{
    return bind_with_options(bind, IGNORE_CASE, error);
}

const struct function regex_functions[] = {
    {"regexp_matches ~ regexp_like rlike regexp", "TEXT, TEXT, TEXT? -> BOOLEAN", .row = matches,
     .bind = bind_regex},
    {"~*", "TEXT, TEXT -> BOOLEAN", .row = matches, .bind = bind_ignoring_case},
    {"regexp_full_match", "TEXT, TEXT, TEXT? -> BOOLEAN", .row = matches, .bind = bind_whole_text},
    {"regexp_extract", "TEXT, TEXT, TEXT -> TEXT", .row = extract, .bind = bind_regex},
    {"regexp_extract", "TEXT, TEXT, BIGINT?, TEXT? -> TEXT", .row = extract, .bind = bind_regex},
    {"regexp_extract_all", "TEXT, TEXT, BIGINT?, TEXT? -> TEXT[]", .row = extract_all,
     .bind = bind_regex},
    {"regexp_replace", "TEXT, TEXT, TEXT, TEXT? -> TEXT", .row = replace, .bind = bind_regex},
    {"regexp_split_to_array string_split_regex str_split_regex", "TEXT, TEXT, TEXT? -> TEXT[]",
     .row = split, .bind = bind_regex, .flags = FUNCTION_SEES_MISSING},
    {0},
};
