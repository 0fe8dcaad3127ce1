/* The simulated Kafka's own task, which does all that happens in the background. */
#ifndef TESTS_SIMULATION_KAFKA_BROKER_H
#define TESTS_SIMULATION_KAFKA_BROKER_H

/* A request takes up to `latency_seconds` each way, and now and then far longer. */
void broker_start(double latency_seconds);

/* Fails the simulation if any client is still open. */
void broker_stop(void);

double broker_latency(void);

#endif
