/* Brings keyed tables that are in doubt back to what their topics mean.
 *
 * It reads the topics again into the running engine. A row whose record has vanished, with no later
 * one of its key in that partition, was deleted by a tombstone that compaction has dropped. It gets
 * a tombstone in that record's place. The ones that tally has kept are applied as well.
 *
 *     while (resync_step() == RESYNC_BUSY)  tick;
 *     tick, until all that was read has reached the tables' state;
 *     resync_sweep();
 *     while (resync_step() == RESYNC_BUSY)  tick;
 *
 * All its changes go through engine_push(), so a cluster's instances can each do it for their
 * shards. One that is cut short does no harm, and can be begun again. */
#ifndef RUNTIME_RESYNC_H
#define RUNTIME_RESYNC_H

#include "runtime/pump.h"

struct resync;

/* Borrows the pump of the live topics, which must rest until this closes. `tables` marks keyed
 * ones. */
struct resync *resync_open(const struct pump *live, const bool *tables, struct error *error);

/* Accepts NULL. */
void resync_close(struct resync *resync);

enum resync_result { RESYNC_BUSY, RESYNC_DONE, RESYNC_FAILED };

/* Pushes what one tick should take, for about this long at most. */
enum resync_result resync_step(struct resync *resync, double seconds, struct error *error);

bool resync_sweep(struct resync *resync, struct error *error);

/* Fails if compaction is going to take a row that wins by its version. */
bool resync_check_versions(const struct pump *live, struct error *error);

/* All of the above, for a single process and whichever tables are in doubt. Call it straight after
 * a tick and consumer_maintain(). Gives RESYNC_BUSY if a stop is requested first, and leaves the
 * tables in doubt. */
enum resync_result resync_if_in_doubt(const struct pump *live, struct error *error);

#endif
