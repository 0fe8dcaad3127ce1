/* What CAST does to one value. */
#ifndef AGGREGATORS_FUNCTIONS_CONVERT_H
#define AGGREGATORS_FUNCTIONS_CONVERT_H

#include "aggregators/expressions/function.h"

enum conversion { CONVERSION_UNDEFINED, CONVERSION_CAN_FAIL, CONVERSION_SAFE };

enum conversion convert_check(struct type from, struct type to);

/* Row kernels that convert their argument to the call's type. The second gives NULL for a value,
 * or an element of one, that the first would fail on. */
row_kernel convert_row;
row_kernel convert_row_or_null;

#endif
