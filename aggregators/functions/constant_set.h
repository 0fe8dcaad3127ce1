/* Finds values among many constants at once: for a long IN list, or a CASE that maps codes. */
#ifndef AGGREGATORS_FUNCTIONS_CONSTANT_SET_H
#define AGGREGATORS_FUNCTIONS_CONSTANT_SET_H

#include "aggregators/expressions/function.h"

/* With fewer constants, comparing whole vectors with each in turn is quicker. */
enum { CONSTANT_SET_MIN = 8 };

struct constant_set;

/* The constants have one type. The set lives in the arena. */
const struct constant_set *constant_set_create(struct arena *arena,
                                               const struct expr *const *constants, size_t count);

/* Sets positions[i] to that of the first constant that equals values[i], counting from 1, or to 0.
 * A missing row equals nothing. */
void constant_set_find(const struct constant_set *set, const struct vector *values, size_t count,
                       int64_t *positions);

#endif
