/* Functions on the boundaries that ICU finds in text: of words, and of characters as read. */
#include "aggregators/functions/tables.h"

#include <unicode/ubrk.h>
#include <unicode/utext.h>

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/text_result.h"
#include "core/utf8.h"

struct segmenter {
    UBreakIterator *boundaries;
    UText *text;
};

static void release_segmenter(void *workspace)
{
    struct segmenter *segmenter = workspace;
    ubrk_close(segmenter->boundaries);
    utext_close(segmenter->text);
}

/* Boundaries are offsets into the UTF-8. The root locale keeps them the same on every machine. */
static UBreakIterator *find_boundaries(struct call *call, UBreakIteratorType type, struct text text)
{
    struct segmenter *segmenter = call_workspace(call, sizeof *segmenter, release_segmenter);
    UErrorCode status = U_ZERO_ERROR;
    if (!segmenter->boundaries)
        segmenter->boundaries = ubrk_open(type, "", NULL, 0, &status);
    segmenter->text = utext_openUTF8(segmenter->text, text.bytes, (int64_t)text.length, &status);
    if (U_SUCCESS(status))
        ubrk_setUText(segmenter->boundaries, segmenter->text, &status);
    return U_SUCCESS(status) ? segmenter->boundaries : NULL;
}

static uint8_t words(struct call *call, const struct value *args, struct value *out)
{
    struct text text = args[0].text;
    UBreakIterator *boundaries = find_boundaries(call, UBRK_WORD, text);
    if (!boundaries)
        return MISSING_INVALID;
    for (int32_t start = 0, end; (end = ubrk_next(boundaries)) != UBRK_DONE; start = end) {
        struct text segment = {text.bytes + start, (size_t)(end - start)};
        if (ubrk_getRuleStatus(boundaries) >= UBRK_WORD_NONE_LIMIT)
            call_append_element(call, (struct value){.text = segment});
    }
    return call_take_text(call, out);
}

/* An accent stays on its letter. */
static uint8_t reverse(struct call *call, const struct value *args, struct value *out)
{
    struct text text = args[0].text;
    char *reversed = arena_bytes(call->arena, text.length);
    out->text = (struct text){reversed, text.length};
    if (utf8_is_ascii(text)) {
        for (size_t i = 0; i < text.length; i++)
            reversed[i] = text.bytes[text.length - 1 - i];
        return 0;
    }

    UBreakIterator *boundaries = find_boundaries(call, UBRK_CHARACTER, text);
    if (!boundaries)
        return MISSING_INVALID;
    for (int32_t start = 0, end; (end = ubrk_next(boundaries)) != UBRK_DONE; start = end)
        memcpy(reversed + text.length - end, text.bytes + start, (size_t)(end - start));
    return 0;
}

static const char NO_RULES[] = "ICU could not load its rules";

const struct function text_segment_functions[] = {
    {"words", "TEXT -> TEXT[]", .row = words, .invalid = NO_RULES},
    {"reverse", "TEXT -> TEXT", .row = reverse, .invalid = NO_RULES},
    {0},
};
