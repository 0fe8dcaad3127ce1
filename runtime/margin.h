/* How far ahead of the clock an event may be, where `future_margin` does not say. */
#ifndef RUNTIME_MARGIN_H
#define RUNTIME_MARGIN_H

#include "aggregators/plan.h"

/* In microseconds: five minutes, for producers whose clocks are off. An event that far ahead moves
 * stream time as far, so it is less where the table has a window, half-life or dedupe horizon of
 * under an hour. */
int64_t margin_default(const struct plan *plan, size_t table);

#endif
