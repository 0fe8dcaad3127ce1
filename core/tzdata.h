/* Finds the rules of a time zone by its name, in the system's tzdata: in the folder that TZDIR
 * names, or else in /usr/share/zoneinfo. */
#ifndef CORE_TZDATA_H
#define CORE_TZDATA_H

#include "core/error.h"
#include "core/tzif.h"

/* Fills an empty `out` with the zone's periods up to the end of `last_year`. The name may be in
 * any case, and may also be one of ICU's, such as PST or GMT+8. Thread-safe. */
bool tzdata_load(struct arena *arena, const char *name, int32_t last_year, struct periods *out,
                 struct error *error);

#endif
