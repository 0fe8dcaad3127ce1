/* Numbers, truth values and times as people spell them. Nothing is rounded or guessed.
 *
 * Text has no spaces around it. Each function returns NULL on success, and otherwise a static
 * string that continues a sentence about the value: "is not a number". */
#ifndef INGEST_VALUES_LOOSE_H
#define INGEST_VALUES_LOOSE_H

#include "core/time_pattern.h"
#include "core/value.h"

/* A table's options, compiled. Zeroed, it is the defaults. */
struct spelling {
    char decimal_mark;        /* '.', ',' or 0 */
    bool refuses_codes;       /* as numbers: see loose_is_code() */
    int64_t epoch_per_second; /* or 0 */
    const struct time_pattern *date_format;
    const struct timezone *zone;
};

/* Returned, as itself, when nothing more useful can be said than that the type was expected. */
extern const char LOOSE_INVALID[];
extern const char LOOSE_OUT_OF_RANGE[];

/* Without white space at either end, no-break and ideographic spaces included. */
struct text loose_trim(struct text text);

/* Whether it is a common way to write that a value is missing. */
bool loose_is_null(struct text text);

/* Whether it starts as a postcode or a phone number does, with something that a number would lose:
 * 00501, or +4930901820. */
bool loose_is_code(struct text text);

const char *loose_boolean(struct text text, int64_t *out);

/* For integers, DECIMAL, FLOAT and DOUBLE. */
const char *loose_number(struct text text, struct type type, char decimal_mark, struct value *out);

/* For DATE, TIME and both timestamps. Here and below a TIMESTAMP is folded: see core/fold.h. */
const char *loose_temporal(struct text text, enum type_id type, const struct spelling *spelling,
                           int64_t *out);

/* For DATE and both timestamps: an epoch, or digits that spell yyyymmdd[hhmm[ss]]. */
const char *loose_temporal_number(int64_t number, enum type_id type,
                                  const struct spelling *spelling, int64_t *out);

/* For DATE and both timestamps: microseconds since 1970 in UTC. */
const char *loose_instant(int64_t utc, enum type_id type, const struct timezone *zone,
                          int64_t *out);

#endif
