#ifndef AGGREGATORS_FUNCTIONS_DATE_ROUND_H
#define AGGREGATORS_FUNCTIONS_DATE_ROUND_H

#include "core/time_unit.h"
#include "core/timezone.h"

/* What date_trunc() gives for a TIMESTAMPTZ. */
int64_t instant_truncate(const struct timezone *zone, int64_t utc, enum time_unit unit);

#endif
