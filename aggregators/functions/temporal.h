/* What the bind hooks of date and time functions share. */
#ifndef AGGREGATORS_FUNCTIONS_TEMPORAL_H
#define AGGREGATORS_FUNCTIONS_TEMPORAL_H

#include "aggregators/expressions/function.h"
#include "core/instant.h"
#include "core/time_unit.h"

/* Reads the unit that a call's first argument, a constant such as 'month', names. */
bool bind_read_unit(const struct bind *bind, enum time_unit *out, struct error *error);

/* The same, and keeps for call_unit() the unit that it counts: the day, for 'dayofweek'. */
bool bind_keep_unit(struct bind *bind, enum time_unit *out, struct error *error);

static inline enum time_unit call_unit(const struct call *call)
{
    return *(const enum time_unit *)call->prepared;
}

/* Makes an argument a DATE or a TIMESTAMP as Hive does: from any type with a date, or from text,
 * which gives NULL if it is no date. */
bool bind_as_in_hive(struct bind *bind, size_t index, enum type_id id, struct error *error);

/* The same for a function that takes either kind of timestamp. */
bool bind_timestamp_as_in_hive(struct bind *bind, size_t index, struct error *error);

/* Makes an argument that names a time zone the one that call_compiled() returns. */
bool bind_zone(struct bind *bind, size_t index, struct error *error);

/* Whether the type of a call's argument is TIMESTAMPTZ. */
static inline bool call_takes_instant(const struct call *call, size_t index)
{
    return call->expr->args[index]->type.id == TYPE_TIMESTAMPTZ;
}

/* to_timestamp() and AT TIME ZONE give a moment, which a TIMESTAMP can only show on the pipeline's
 * clock. If an argument is such a call, this replaces it by the same moment on UTC's clock. */
bool expr_is_instant(const struct expr *expr);
bool bind_instant_as_utc(struct bind *bind, size_t index, struct error *error);

/* Those, and strptime() with an offset, are TIMESTAMPTZ in DuckDB, and so is what is shifted or
 * rounded from them. If a TIMESTAMP is such a call, returns it as a TIMESTAMPTZ that never was a
 * reading, and so is exact in an hour that the clock repeats. Otherwise returns NULL. */
const struct expr *expr_exact_instant(const struct expr_context *context, const struct expr *expr);

/* A hook that calls the same function with its two arguments exchanged. */
bool bind_swapped(struct bind *bind, struct error *error);

/* What a row kernel returns. */
static inline uint8_t overflow_unless(bool fits)
{
    return fits ? 0 : MISSING_OVERFLOW;
}

#endif
