/* Text to value, as CAST reads it. The looser spellings of files and records are in ingest/. */
#ifndef CORE_PARSE_H
#define CORE_PARSE_H

#include "core/timezone.h"
#include "core/value.h"

enum parse_result { PARSE_OK, PARSE_INVALID, PARSE_OUT_OF_RANGE };

/* For BOOLEAN, numbers, DATE, TIME, TIMESTAMP and INTERVAL. A TIMESTAMP with an offset is moved
 * to `zone`. Like CAST, it rounds digits that the type has no room for. */
enum parse_result parse_value(struct text text, struct type type, const struct timezone *zone,
                              struct value *out);

#endif
