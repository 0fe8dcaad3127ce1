#include "aggregators/functions/elements.h"

#include <stdlib.h>

bool element_is_null(struct call *call, struct text element, enum storage storage)
{
    return ordered_read(&element, storage, ASCENDING, call->arena).is_null;
}

uint8_t element_result(struct call *call, struct text elements, struct value *out)
{
    *out = ordered_read(&elements, call->out->storage, ASCENDING, call->arena);
    return out->is_null ? MISSING_NULL : 0;
}

struct text element_of_argument(struct call *call, const struct value *args, size_t index)
{
    ordered_write(call->text, call->args[index]->storage, ASCENDING, args[index]);
    struct text element = buffer_text(call->text);
    call->text->length = 0;
    return element;
}

size_t elements_count(struct text list, enum storage storage)
{
    size_t count = 0;
    for (; list.length > 0; count++)
        ordered_skip(&list, storage, ASCENDING);
    return count;
}

struct elements elements_split(struct call *call, struct text list, enum storage storage)
{
    struct elements elements = {.count = elements_count(list, storage)};
    elements.items = arena_array(call->arena, elements.count + 1, sizeof *elements.items);
    for (size_t i = 0; i < elements.count; i++)
        elements.items[i] = element_take(&list, storage);
    return elements;
}

struct elements elements_sorted(struct call *call, struct text list, enum storage storage)
{
    struct elements elements = elements_split(call, list, storage);
    qsort(elements.items, elements.count, sizeof *elements.items, text_compare_items);
    return elements;
}

struct elements elements_distinct(struct call *call, struct text list, enum storage storage)
{
    struct elements elements = elements_sorted(call, list, storage);
    struct text *items = elements.items;
    size_t kept = 0;
    for (size_t i = 0; i < elements.count; i++)
        if (kept == 0 || !text_equal(items[kept - 1], items[i]))
            items[kept++] = items[i];
    if (kept > 0 && element_is_null(call, items[kept - 1], storage))
        kept--;
    return (struct elements){items, kept};
}

const struct text *elements_find(struct elements sorted, struct text element)
{
    return bsearch(&element, sorted.items, sorted.count, sizeof element, text_compare_items);
}

uint8_t elements_result(struct call *call, struct elements elements, struct value *out)
{
    for (size_t i = 0; i < elements.count; i++)
        buffer_append_text(call->text, elements.items[i]);
    return call_take_text(call, out);
}
