#include "runtime/schedule.h"

#include <math.h>

#include "core/clock.h"

/* After a checkpoint, none is hurried for this many times as long as it took. */
static const double REST_FACTOR = 4;

void schedule_reset(struct checkpoint_schedule *schedule, size_t unit)
{
    schedule->units[unit].due = clock_seconds() + schedule->interval;
}

void schedule_note_saved(struct checkpoint_schedule *schedule, size_t unit, double seconds)
{
    schedule_reset(schedule, unit);
    schedule->units[unit].rested_at = clock_seconds() + REST_FACTOR * seconds;
}

void schedule_hurry(struct checkpoint_schedule *schedule, size_t unit)
{
    schedule->units[unit].due = fmin(schedule->units[unit].due, schedule->units[unit].rested_at);
}

bool schedule_take_due(const struct checkpoint_schedule *schedule, uint64_t *units, bool is_urgent,
                       size_t *unit)
{
    double earliest = INFINITY;
    for (size_t i = 0; i < SHARD_COUNT; i++) {
        if ((*units >> i & 1) && schedule->units[i].due < earliest) {
            earliest = schedule->units[i].due;
            *unit = i;
        }
    }
    if (!*units || (!is_urgent && clock_seconds() < earliest))
        return false;
    *units &= ~(UINT64_C(1) << *unit);
    return true;
}
