/* The one source of randomness in a simulation. */
#ifndef TESTS_SIMULATION_CHANCE_H
#define TESTS_SIMULATION_CHANCE_H

#include <stddef.h>
#include <stdint.h>

void chance_seed(uint64_t seed);

uint64_t chance_word(void);

/* From 0 to `count` - 1. */
size_t chance_below(size_t count);

double chance_between(double least, double most);

/* True with this probability. */
bool chance_of(double probability);

#endif
