/* Text to value, as CAST reads it. The looser spellings of files and records are in ingest/. */
#ifndef CORE_PARSE_H
#define CORE_PARSE_H

#include "core/timezone.h"
#include "core/value.h"

enum parse_result { PARSE_OK, PARSE_INVALID, PARSE_OUT_OF_RANGE };

/* Whether parse_value() reads the type: BOOLEAN, numbers, dates, times and intervals. */
static inline bool type_is_parsed(struct type type)
{
    return (type.id >= TYPE_BOOLEAN && type.id <= TYPE_INTERVAL) || type.id == TYPE_TIMESTAMPTZ;
}

/* A TIMESTAMP with an offset is moved to `zone`, and a TIMESTAMPTZ without one is taken to be in
 * it. Like CAST, it rounds digits that the type has no room for. */
enum parse_result parse_value(struct text text, struct type type, const struct timezone *zone,
                              struct value *out);

#endif
