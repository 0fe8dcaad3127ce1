/* How the event times of a table's files lie against the clock, to tell a few strays from a file
 * that is ahead as a whole. Times are instants, and a lead is how far one is past the clock.
 * A zeroed census is empty and ready. */
#ifndef RUNTIME_TIME_CENSUS_H
#define RUNTIME_TIME_CENSUS_H

#include <stdint.h>

enum { CENSUS_MINUTES = 24 * 60 };

struct time_range {
    int64_t count;
    int64_t least, greatest;
};

struct time_census {
    struct time_range times;   /* of all events; these are instants */
    struct time_range current; /* the leads of the events that are not ahead */
    struct time_range ahead[CENSUS_MINUTES];
};

/* Adds `count` events of this time. They are ahead if their lead is above `margin`. Those that are
 * more than a day ahead are left out. */
void time_census_add(struct time_census *census, int64_t time, int64_t count, int64_t now,
                     int64_t margin);

/* The greatest lead that is no stray's. Strays are at most a twentieth of the events, and lie
 * beyond a gap that is long for such a table. */
int64_t time_census_allowed_lead(const struct time_census *census, int64_t margin);

#endif
