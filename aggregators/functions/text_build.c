/* Functions that make new text. */
#include "aggregators/functions/tables.h"

#include <unicode/utf.h>

#include "aggregators/functions/text_result.h"
#include "core/digest.h"
#include "core/utf8.h"

static uint8_t lower(struct call *call, const struct value *args, struct value *out)
{
    utf8_append_lower(call->text, args[0].text);
    return call_take_text(call, out);
}

static uint8_t upper(struct call *call, const struct value *args, struct value *out)
{
    utf8_append_upper(call->text, args[0].text);
    return call_take_text(call, out);
}

/* Hive's: words are what white space separates. */
static uint8_t capitalise_words(struct call *call, const struct value *args, struct value *out)
{
    bool starts_word = true;
    for (struct text rest = args[0].text; rest.length > 0;) {
        struct text character = utf8_head(rest, 1);
        (starts_word ? utf8_append_upper : utf8_append_lower)(call->text, character);
        starts_word = text_trim(character).length == 0;
        rest = text_after(rest, character.length);
    }
    return call_take_text(call, out);
}

/* Points the result at room for `length` bytes. NULL if text may not be so long. */
static char *allocate_result(struct call *call, uint128 length, struct value *out)
{
    if (length > TEXT_LENGTH_MAX)
        return NULL;
    char *bytes = arena_bytes(call->arena, (size_t)length + 1);
    out->text = (struct text){bytes, (size_t)length};
    return bytes;
}

static char *put(char *at, struct text text)
{
    return text.length > 0 ? mempcpy(at, text.bytes, text.length) : at;
}

static char *put_repeated(char *at, struct text text, size_t count)
{
    for (size_t i = 0; text.length > 0 && i < count; i++)
        at = put(at, text);
    return at;
}

/* Leaves out NULLs. */
static uint8_t join(struct call *call, const struct value *parts, size_t count,
                    struct text separator, struct value *out)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].is_null ? 0 : parts[i].text.length + separator.length;
    char *at = allocate_result(call, length > 0 ? length - separator.length : 0, out);
    if (!at)
        return MISSING_OVERFLOW;

    struct text before = {0};
    for (size_t i = 0; i < count; i++) {
        if (parts[i].is_null)
            continue;
        at = put(put(at, before), parts[i].text);
        before = separator;
    }
    return 0;
}

static uint8_t concat(struct call *call, const struct value *args, struct value *out)
{
    return join(call, args, call->arg_count, (struct text){0}, out);
}

static uint8_t concat_with_separator(struct call *call, const struct value *args, struct value *out)
{
    return args[0].is_null ? MISSING_NULL
                           : join(call, args + 1, call->arg_count - 1, args[0].text, out);
}

static bool bind_as_text(struct bind *bind, struct error *error)
{
    for (size_t i = 0; i < bind->arg_count; i++) {
        if (bind->args[i]->type.id == TYPE_LIST)
            return error_set(
                error,
                "%s cannot mix a list with other values; turn it into text with array_to_string",
                bind->name);
        if (!bind_cast(bind, i, type_of(TYPE_TEXT), error))
            return false;
    }
    return true;
}

static uint8_t repeat(struct call *call, const struct value *args, struct value *out)
{
    size_t count = args[1].integer > 0 ? (size_t)args[1].integer : 0;
    char *at = allocate_result(call, (uint128)count * args[0].text.length, out);
    if (!at)
        return MISSING_OVERFLOW;
    put_repeated(at, args[0].text, count);
    return 0;
}

static bool bind_spaces(struct bind *bind, struct error *error)
{
    const struct expr *args[] = {expr_text(bind->context->arena, " "), bind->args[0]};
    return bind_rewrite(bind, "repeat", args, COUNT_OF(args), error);
}

static uint8_t pad(struct call *call, const struct value *args, bool on_left, struct value *out)
{
    size_t wanted = args[1].integer > 0 ? (size_t)args[1].integer : 0;
    struct text text = utf8_head(args[0].text, wanted);
    size_t lacking = wanted - utf8_length(text);
    if (lacking == 0) {
        out->text = text;
        return 0;
    }

    struct text filler = args[2].text;
    size_t filler_length = utf8_length(filler);
    if (filler_length == 0)
        return MISSING_INVALID;
    size_t copies = lacking / filler_length;
    struct text partial = utf8_head(filler, lacking % filler_length);
    char *at =
        allocate_result(call, (uint128)copies * filler.length + partial.length + text.length, out);
    if (!at)
        return MISSING_OVERFLOW;
    at = put(put_repeated(on_left ? at : put(at, text), filler, copies), partial);
    if (on_left)
        put(at, text);
    return 0;
}

static uint8_t pad_left(struct call *call, const struct value *args, struct value *out)
{
    return pad(call, args, true, out);
}

static uint8_t pad_right(struct call *call, const struct value *args, struct value *out)
{
    return pad(call, args, false, out);
}

static uint8_t replace(struct call *call, const struct value *args, struct value *out)
{
    struct text text = args[0].text, from = args[1].text, to = args[2].text;
    size_t count = 0;
    struct text rest = text;
    for (size_t found; from.length > 0 && (found = text_find(rest, from)) != NOT_FOUND; count++)
        rest = text_after(rest, found + from.length);
    if (count == 0) {
        out->text = text;
        return 0;
    }

    char *at = allocate_result(call, text.length - count * from.length + count * to.length, out);
    if (!at)
        return MISSING_OVERFLOW;
    for (; count > 0; count--) {
        size_t found = text_find(text, from);
        at = put(put(at, text_before(text, found)), to);
        text = text_after(text, found + from.length);
    }
    put(at, text);
    return 0;
}

static uint8_t translate(struct call *call, const struct value *args, struct value *out)
{
    struct text from = args[1].text, to = args[2].text;
    for (struct text rest = args[0].text; rest.length > 0;) {
        struct text character = utf8_head(rest, 1);
        rest = text_after(rest, character.length);
        size_t found = text_find(from, character);
        if (found != NOT_FOUND) {
            size_t index = utf8_length(text_before(from, found));
            character = utf8_head(text_after(to, utf8_head(to, index).length), 1);
        }
        call_append(call, character);
    }
    return call_take_text(call, out);
}

static uint8_t from_code_point(struct call *call, const struct value *args, struct value *out)
{
    int64_t code_point = args[0].integer;
    if (code_point < 0 || code_point > 0x10ffff || U_IS_SURROGATE(code_point))
        return MISSING_INVALID;
    utf8_append(call->text, (int32_t)code_point);
    return call_take_text(call, out);
}

static uint8_t md5(struct call *call, const struct value *args, struct value *out)
{
    digest_md5(call->text, args[0].text);
    return call_take_text(call, out);
}

static uint8_t sha256(struct call *call, const struct value *args, struct value *out)
{
    digest_sha256(call->text, args[0].text);
    return call_take_text(call, out);
}

static uint8_t keyed_digest(struct call *call, const struct value *args, struct value *out)
{
    digest_keyed(call->text, call->prepared, args[0].text);
    return call_take_text(call, out);
}

static void release_key(void *key)
{
    digest_key_destroy(key);
}

static bool bind_keyed_digest(struct bind *bind, struct error *error)
{
    struct digest_key *key = digest_key_from_environment(error);
    if (!key)
        return false;
    arena_defer(bind->context->arena, release_key, key);
    bind->binding.prepared = key;
    return true;
}

static const char NO_FILLER[] = "there is nothing to pad with";

const struct function text_build_functions[] = {
    {"lower lcase", "TEXT -> TEXT", .row = lower},
    {"upper ucase", "TEXT -> TEXT", .row = upper},
    {"initcap", "TEXT -> TEXT", .row = capitalise_words},
    {"||", "TEXT, TEXT -> TEXT", .row = concat},
    {"||", "ANY, ANY -> TEXT", .row = concat, .bind = bind_as_text},
    {"concat", "ANY... -> TEXT", .row = concat, .bind = bind_as_text,
     .flags = FUNCTION_SEES_MISSING},
    {"concat_ws", "TEXT, ANY... -> TEXT", .row = concat_with_separator, .bind = bind_as_text,
     .flags = FUNCTION_SEES_MISSING},
    {"repeat", "TEXT, BIGINT -> TEXT", .row = repeat, .flags = FUNCTION_CAN_FAIL},
    {"space", "BIGINT -> TEXT", .bind = bind_spaces},
    {"lpad", "TEXT, BIGINT, TEXT -> TEXT", .row = pad_left, .flags = FUNCTION_CAN_FAIL,
     .invalid = NO_FILLER},
    {"rpad", "TEXT, BIGINT, TEXT -> TEXT", .row = pad_right, .flags = FUNCTION_CAN_FAIL,
     .invalid = NO_FILLER},
    {"replace", "TEXT, TEXT, TEXT -> TEXT", .row = replace, .flags = FUNCTION_CAN_FAIL},
    {"translate", "TEXT, TEXT, TEXT -> TEXT", .row = translate},
    {"chr", "BIGINT -> TEXT", .row = from_code_point, .flags = FUNCTION_CAN_FAIL,
     .invalid = "Unicode has no such character"},
    {"md5", "TEXT -> TEXT", .row = md5},
    {"sha256", "TEXT -> TEXT", .row = sha256},
    {"keyed_digest", "TEXT -> TEXT", .row = keyed_digest, .bind = bind_keyed_digest},
    {0},
};
