/* The elements of lists and maps, left as core/ordered.h encodes them. Encodings are equal, and
 * ordered, as their values are, so most list functions never decode one. */
#ifndef AGGREGATORS_FUNCTIONS_ELEMENTS_H
#define AGGREGATORS_FUNCTIONS_ELEMENTS_H

#include "aggregators/expressions/function.h"

/* Of the elements of the list, or the values of the map, that is argument `index`. */
static inline enum storage element_storage(const struct call *call, size_t index)
{
    return type_storage(*call->expr->args[index]->type.element);
}

/* Takes one from the front of `*rest`, which is not empty. */
static inline struct text element_take(struct text *rest, enum storage storage)
{
    const char *start = rest->bytes;
    ordered_skip(rest, storage, ASCENDING);
    return (struct text){start, (size_t)(rest->bytes - start)};
}

bool element_is_null(struct call *call, struct text element, enum storage storage);

/* Decodes the first element of `elements` as the row's result, and returns what the kernel should.
 */
uint8_t element_result(struct call *call, struct text elements, struct value *out);

/* Argument `index` as an element. It lasts until call->text is next used. */
struct text element_of_argument(struct call *call, const struct value *args, size_t index);

size_t elements_count(struct text list, enum storage storage);

struct elements {
    struct text *items; /* in call->arena */
    size_t count;
};

struct elements elements_split(struct call *call, struct text list, enum storage storage);

/* Ascending, NULLs last. */
struct elements elements_sorted(struct call *call, struct text list, enum storage storage);

/* Sorted, without repeats or NULLs. */
struct elements elements_distinct(struct call *call, struct text list, enum storage storage);

/* Where it is among sorted elements, or NULL. */
const struct text *elements_find(struct elements sorted, struct text element);

/* Makes a list of them the row's result, and returns what the kernel should. */
uint8_t elements_result(struct call *call, struct elements elements, struct value *out);

#endif
