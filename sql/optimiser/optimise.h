/* Turns views as written into the nodes that run.
 *
 *   prune     each view alone: filters and expressions move up to the tables, unread columns go,
 *             and aggregates are split so that they shrink their input before a join
 *   share     equal work is done once, and coarse groups are made from finer ones
 *   place     each top-N is put where it needs to keep the fewest rows */
#ifndef SQL_OPTIMISER_OPTIMISE_H
#define SQL_OPTIMISER_OPTIMISE_H

#include "sql/pipeline.h"

/* Fills the plan's nodes for the wanted views, or for the published ones if `wanted` is NULL, and
 * marks which of the tables' columns they need. */
void pipeline_optimise(struct pipeline *pipeline, const bool *wanted);

/* Equal for two views, of any pipelines, whose stored rows and state would be the same. */
uint64_t view_fingerprint(struct pipeline *pipeline, size_t view);

#endif
