/* The story of one seed:
 *
 *     storm     input flows, while mishaps and edits come at random
 *     calm      the views must reach the oracle's, and so again after one more edit
 *     restart   all instances end and Redis is flushed; only the right file brings the views back
 *
 * A process can play only one. If anything is wrong it exits, as trace_failure() does. */
#ifndef TESTS_SIMULATION_SCENARIO_H
#define TESTS_SIMULATION_SCENARIO_H

#include <stdint.h>

void scenario_play(uint64_t seed);

#endif
