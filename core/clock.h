/* The machine's clocks. */
#ifndef CORE_CLOCK_H
#define CORE_CLOCK_H

#include <stdint.h>

/* Seconds from an arbitrary start. Never goes back. */
double clock_seconds(void);

/* Microseconds since 1970-01-01 UTC. */
int64_t clock_utc_micros(void);

/* Returns early when a signal arrives. */
void clock_sleep(double seconds);

#endif
