/* Building a row's text or list in call->text. Nothing is added once the result is too long, so
 * its memory stays bounded, and call_take_text() reports the overflow. */
#ifndef AGGREGATORS_FUNCTIONS_TEXT_RESULT_H
#define AGGREGATORS_FUNCTIONS_TEXT_RESULT_H

#include "aggregators/expressions/function.h"

static inline void call_append(struct call *call, struct text text)
{
    if (call->text->length <= TEXT_LENGTH_MAX)
        buffer_append_text(call->text, text);
}

/* An element of a list of text, or a key or value of a map. */
static inline void call_append_element(struct call *call, struct value element)
{
    if (call->text->length <= TEXT_LENGTH_MAX)
        ordered_write(call->text, STORAGE_TEXT, ASCENDING, element);
}

#endif
