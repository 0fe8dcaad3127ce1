/* The simulated Kafka's own task, which does all that happens in the background. */
#ifndef TESTS_SIMULATION_KAFKA_BROKER_H
#define TESTS_SIMULATION_KAFKA_BROKER_H

#include <stdint.h>

/* Its speed is left to chance. */
void broker_start(void);

/* Fails the simulation if any client is still open. */
void broker_stop(void);

/* How long the next request or answer is on its way. */
double broker_latency(void);

/* How many offsets of a partition one fetch gives. If few, a backfill takes many rounds. */
int64_t broker_fetch_limit(void);

#endif
