/* Brings the views that an edit added or changed up to where the others stand. */
#ifndef RUNTIME_BACKFILL_H
#define RUNTIME_BACKFILL_H

#include "ingest/kafka/consumer.h"
#include "runtime/checkpointer.h"

/* Whether there is a checkpoint, and a view that it has no state for. */
bool backfill_is_needed(const struct restoration *restoration);

/* Appends a line for each view that is not simply kept. */
void backfill_describe(struct buffer *out, const struct restoration *restoration);

/* Opens a consumer of the records that those views lack, which lie behind `options.until`. If some
 * are gone it fails, unless `accept_partial`: then it marks the views as partial. */
struct consumer *backfill_open(const struct restoration *restoration,
                               struct consumer_options options, bool accept_partial,
                               struct error *error);

/* Feeds all of that consumer's records to the new views. Fails if a stop is requested first.
 * Records that the edited tables refuse are treated as those that are gone. */
bool backfill_run(struct driver *driver, struct consumer *consumer, struct lineage *lineage,
                  bool accept_partial, struct error *error);

#endif
