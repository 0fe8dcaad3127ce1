/* The cluster's machines, and the operator who keeps an instance running on each. */
#ifndef TESTS_SIMULATION_FLEET_H
#define TESTS_SIMULATION_FLEET_H

#include "tests/simulation/instance.h"

enum { MACHINES_MAX = 4 };

void fleet_open(struct version first, struct instance_flags flags);

/* Machines beyond this many get no new instance. */
void fleet_resize(size_t machine_count);

/* Lets time pass, and starts an instance in the place of each that ends. Fails the simulation if
 * one has failed for no good reason. */
void fleet_run(double seconds);

/* One that runs and has not been told to stop, or NULL. */
struct instance *fleet_pick(void);

/* Writes that file for one instance, and sends it SIGHUP. */
void fleet_edit(struct instance *instance, struct version version);

/* Starts an instance with some other file, which must be told so and exit. */
void fleet_check_refusal(struct version running);

/* The last valid file that was written. */
struct version fleet_newest_file(void);

/* Calls off the ambushes, and runs until every mishap is over. */
void fleet_calm_down(void);

/* Kills or stops every instance, and waits for them to end. */
void fleet_shut_down(enum mishap_kind how);

/* Stops them all, and waits for those that were killed too. */
void fleet_close(void);

#endif
