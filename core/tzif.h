/* Reads a file of tzdata, whose format is in RFC 8536: a list of the changes of a zone's offset
 * from UTC, and then a rule for the years after the last. */
#ifndef CORE_TZIF_H
#define CORE_TZIF_H

#include <stdint.h>

#include "core/arena.h"

/* A stretch of time with one offset from UTC. Both are in microseconds. */
struct period {
    int64_t start;
    int64_t offset;
};

/* In order. The first has no start: it is INT64_MIN. */
struct periods {
    struct period *items;
    size_t count;
};

/* Appends a period that starts no earlier than the last, unless it changes nothing. */
void periods_add(struct arena *arena, struct periods *periods, struct period period);

/* Fills an empty `out`, following the rule up to `last_year`. False if the file is damaged, or
 * counts leap seconds. */
bool tzif_read(struct arena *arena, struct text file, int32_t last_year, struct periods *out);

#endif
