/* Makes the keyed tables of a finished plan order their records as Kafka does.
 *
 * As written, such a table takes the greatest of its packed records. But a topic's records have an
 * order only within a partition: see aggregators/accumulators/latest.h. */
#ifndef SQL_OPTIMISER_UPSERT_H
#define SQL_OPTIMISER_UPSERT_H

#include "aggregators/plan.h"

/* The state that the plan has saved so far still loads. A second call changes nothing. */
void order_upserts(struct arena *arena, struct plan *plan);

#endif
