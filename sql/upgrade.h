/* Migrates the lineage in a checkpoint of format 1.
 *
 * That holds no plan, only each generation's SQL and a fingerprint of the plan that it was given.
 * So the SQL is planned once more as it was then, and the result is brought up to date by rewrites
 * that keep its state. A change to the binder or the optimiser that gives such SQL another plan
 * must therefore be off under `is_format_1`. The fixtures in tests/checkpoints/ fail if it is not.
 */
#ifndef SQL_UPGRADE_H
#define SQL_UPGRADE_H

#include "sql/ancestor.h"
#include "sql/pipeline.h"

/* Fills a zeroed ancestor. `first_shard` may be empty. The message has no place. */
bool upgrade_lineage(struct pipeline *today, struct text saved, struct text first_shard,
                     struct ancestor *ancestor, struct error *error);

#endif
