/* An and/or/not of tags, such as:  (buy or 'add to cart') and not A111U003_008
 *
 * `not` binds tightest, then `and`, then `or`. A term is a word, or any text in single or double
 * quotes, within which that quote is doubled. */
#ifndef PUBLISH_PROFILES_CONDITION_H
#define PUBLISH_PROFILES_CONDITION_H

#include "core/arena.h"
#include "core/error.h"

enum { CONDITION_DEPTH_MAX = 100 };

enum condition_kind { CONDITION_TERM, CONDITION_NOT, CONDITION_AND, CONDITION_OR };

struct condition_node {
    enum condition_kind kind;
    size_t term;                  /* its place among the terms */
    struct condition_node *first; /* operand */
    struct condition_node *next;  /* operand of the same parent */
};

struct condition {
    const struct condition_node *root;
    struct text *terms;
    size_t term_count;
};

/* The condition lives in the arena. */
bool condition_parse(const char *text, struct arena *arena, struct condition *condition,
                     struct error *error);

/* `held` says, per term, whether the user has it. */
bool condition_holds(const struct condition *condition, const bool *held);

#endif
