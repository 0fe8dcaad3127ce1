/* Follows masked values through a plan. */
#ifndef SQL_MASKING_H
#define SQL_MASKING_H

#include "aggregators/plan.h"

/* Whether a column of a view, as written, may be made from a masked column or a keyed_digest(). */
bool masking_reaches(const struct plan *plan, size_t view, size_t column);

#endif
