/* When to checkpoint. One process has one unit to save, and an instance of a cluster a unit for
 * each of its shards. A set of units is a word. */
#ifndef RUNTIME_SCHEDULE_H
#define RUNTIME_SCHEDULE_H

#include "aggregators/exchange.h"

/* Starts zeroed but for the interval. */
struct checkpoint_schedule {
    double interval;
    struct {
        double due;
        double rested_at; /* no checkpoint is hurried to before this */
    } units[SHARD_COUNT];
};

/* Begins an interval: the unit has just been loaded, or needs no checkpoint now. */
void schedule_reset(struct checkpoint_schedule *schedule, size_t unit);

/* The same after a checkpoint, which held up reading for this long. */
void schedule_note_saved(struct checkpoint_schedule *schedule, size_t unit, double seconds);

/* Makes the unit due as soon as it has rested. */
void schedule_hurry(struct checkpoint_schedule *schedule, size_t unit);

/* Removes from the set the unit that is due first, unless none is due yet. With `is_urgent`, all
 * are. */
bool schedule_take_due(const struct checkpoint_schedule *schedule, uint64_t *units, bool is_urgent,
                       size_t *unit);

#endif
