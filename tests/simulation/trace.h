/* What happens in a simulation, line by line, with the time and the process. The instances' logs go
 * here too. Two runs of a seed must give the same digest. */
#ifndef TESTS_SIMULATION_TRACE_H
#define TESTS_SIMULATION_TRACE_H

#include <stdint.h>

#include "core/text.h"

/* From now on, lines are printed too. */
void trace_show(void);

[[gnu::format(printf, 1, 2)]] void trace(const char *format, ...);

/* Adds to the digest alone. */
void trace_bytes(struct text bytes);

uint64_t trace_digest(void);

/* Prints what went wrong, and exits with status 1. */
[[noreturn, gnu::format(printf, 1, 2)]] void trace_failure(const char *format, ...);

#endif
