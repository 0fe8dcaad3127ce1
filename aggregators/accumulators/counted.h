/* A bag as a multiset of values of one storage, in SQL order. */
#ifndef AGGREGATORS_ACCUMULATORS_COUNTED_H
#define AGGREGATORS_ACCUMULATORS_COUNTED_H

#include "aggregators/accumulators/accumulators.h"
#include "state/tables/bag.h"

/* The value is not NULL. */
void counted_add(struct bag *bag, enum storage storage, struct value value, int64_t count);

/* The value that a key of such a bag stands for. Text points into the key. */
struct value counted_value(struct text key, enum storage storage);

/* Writes the aggregate's quantile of the values, or returns MISSING_NULL. */
uint8_t counted_read_quantile(const struct bag *bag, struct result result);

/* An accumulator's release(), save() and load(), for a state that is one bag. */
void counted_release(uint64_t *state);
void counted_save(const uint64_t *state, struct buffer *out);
bool counted_load(uint64_t *state, struct text *in);

#endif
