/* Arguments that are compiled before use: patterns, paths and names of time zones.
 *
 * A constant is compiled once, when the call is bound, and a mistake in it refuses the pipeline.
 * One that comes from the rows is compiled when first seen, and each thread remembers a bounded
 * number of them. These functions use call->prepared and call->scratch. */
#ifndef AGGREGATORS_FUNCTIONS_COMPILED_H
#define AGGREGATORS_FUNCTIONS_COMPILED_H

#include "aggregators/expressions/function.h"

/* The result lives in the arena, and must not point into `source`. NULL on failure. */
typedef const void *compiler(struct arena *arena, struct text source, unsigned options,
                             struct error *error);

struct compiled_argument {
    size_t index;
    compiler *compile;
    unsigned options;
    const void *constant; /* set by bind_compiled(), if the argument is one */
};

/* Returns what it stored in bind->binding.prepared, or NULL after setting the error. */
const struct compiled_argument *bind_compiled(struct bind *bind, struct compiled_argument argument,
                                              struct error *error);

const void *call_compile(struct call *call, struct text source);

/* A row's compiled argument, valid until the next row's. NULL if it does not compile. */
static inline const void *call_compiled(struct call *call, const struct value *args)
{
    const struct compiled_argument *argument = call->prepared;
    return argument->constant ? argument->constant : call_compile(call, args[argument->index].text);
}

/* Something that a kernel reuses from row to row, such as a parser. It is zeroed at first. If
 * `release` is not NULL, it frees what the workspace has come to hold. */
void *call_workspace(struct call *call, size_t size, void (*release)(void *workspace));

#endif
