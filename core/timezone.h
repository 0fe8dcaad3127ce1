/* Named time zones, daylight saving included. A zone is immutable and may be shared by threads. */
#ifndef CORE_TIMEZONE_H
#define CORE_TIMEZONE_H

#include <stdint.h>

#include "core/arena.h"
#include "core/error.h"

struct timezone;

/* The zone lives in the arena. core/tzdata.h says which names there are. */
const struct timezone *timezone_open(struct arena *arena, const char *name, struct error *error);

const char *timezone_name(const struct timezone *zone);

/* Between microseconds since 1970 in UTC and on the zone's wall clock. NULL is UTC. */
int64_t timezone_to_local(const struct timezone *zone, int64_t utc);
int64_t timezone_to_utc(const struct timezone *zone, int64_t local);

/* Whether its offset changes at any time from the year 2000 on. */
bool timezone_shifts(const struct timezone *zone);

/* The instant at which a zone's offset changes, and the offsets on either side. */
struct zone_change {
    int64_t at, before, after;
};

/* The change that skips or repeats a local time, or else the next one. The offsets are equal if
 * there is none, or if the time is outside the years 1800 to 2500. */
struct zone_change timezone_next_change(const struct timezone *zone, int64_t local);

#endif
