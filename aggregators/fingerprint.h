/* Hashes of what a part of a plan computes, the same in every process.
 *
 * Tables' columns count by name and definition, not by position. So two pipelines give a view the
 * same fingerprint if it reads the same records in the same way, whatever else was edited. */
#ifndef AGGREGATORS_FINGERPRINT_H
#define AGGREGATORS_FINGERPRINT_H

#include "aggregators/plan.h"

/* Of a column in the batches of the table with that index. */
uint64_t column_fingerprint(const struct plan *plan, size_t index, size_t column);

/* The same of the table's time column, or 0 if it has none. */
uint64_t time_fingerprint(const struct plan *plan, size_t table);

/* Of the node and everything that it depends on. Remembers results in the nodes. */
uint64_t node_fingerprint(const struct plan *plan, struct node *node);

#endif
