/* Brings the views that an edit adds or changes up to where the others stand.
 *
 * It reads history in passes, each up to where the live input stood when the pass began. Passes get
 * shorter, until one is near enough to the live input to converge on it: live reading waits, and
 * the last pass ends at the very same offsets.
 *
 *     live       ------------------------------|--------|--|.|
 *     history    |------- pass 1 --------------|- 2 ----|3-|.|  matched
 *
 * Tables that the live input lacks are read first, once and for real. */
#ifndef RUNTIME_BACKFILL_H
#define RUNTIME_BACKFILL_H

#include "runtime/driver.h"
#include "runtime/options.h"
#include "sql/lineage.h"

enum backfill_state { BACKFILL_BEHIND, BACKFILL_NEAR, BACKFILL_MATCHED, BACKFILL_FAILED };

struct backfill_options {
    struct consumer_options source; /* as for the live input */
    bool accepts_partial;           /* if history is gone, mark the views and go on */
    struct positions progress;      /* what backfill_progress() once gave; or empty */
};

struct backfill;

/* Borrows the driver, whose engine has the lineage's plan pending, and the lineage. */
struct backfill *backfill_create(struct driver *driver, struct lineage *lineage,
                                 const struct consumer *live, struct backfill_options options);

/* Accepts NULL. */
void backfill_destroy(struct backfill *backfill);

enum backfill_state backfill_state(const struct backfill *backfill);

/* Why it is BACKFILL_FAILED. */
const struct error *backfill_failure(const struct backfill *backfill);

/* Whether it has gone on without some records. */
bool backfill_is_partial(const struct backfill *backfill);

/* From now on the live input must stand still. */
void backfill_converge(struct backfill *backfill);
bool backfill_is_converging(const struct backfill *backfill);

bool backfill_has_work(const struct backfill *backfill);

/* Pushes history for about this long, or until the pass ends. No reader of `live` has records
 * pending. */
void backfill_step(struct backfill *backfill, struct consumer *live, double seconds);

/* The live input's positions, each with how far it is `backfilled`, and those of the new tables. */
struct positions backfill_progress(const struct backfill *backfill, const struct consumer *live,
                                   struct arena *arena);

/* How many offsets of such positions the lineage's new views have had, and need. */
struct backfill_extent {
    int64_t done, total;
};
struct backfill_extent backfill_measure(const struct lineage *lineage, struct positions progress);

/* Tells the consumer that goes on from there which tables were read again. */
bool backfill_hand_over(const struct lineage *lineage, struct consumer *live, struct error *error);

/* Fails if the topics lack records that the lineage's new views need, behind `source.until`. */
bool backfill_check(const struct lineage *lineage, struct consumer_options source,
                    struct error *error);

#endif
