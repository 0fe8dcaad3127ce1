/* Runs every thread of every simulated process as a coroutine, one at a time, on a virtual clock.
 * A task runs until it waits. The clock then jumps to the next task that is due. */
#ifndef TESTS_SIMULATION_SCHEDULER_H
#define TESTS_SIMULATION_SCHEDULER_H

#include "core/arena.h"
#include "tests/simulation/process.h"

/* For whatever lasts as long as the simulation. */
extern struct arena lasting;

struct task;

/* Runs a first task, and returns when it and all the others have ended. */
void scheduler_run(void *(*run)(void *), void *argument);

/* Some task must join it, which gives what `run` returned. Its end wakes its address. */
struct task *task_start(struct process *process, void *(*run)(void *), void *argument);
void *task_join(struct task *task);
bool task_has_ended(const struct task *task);

struct process *process_current(void);

/* Seconds since the simulation began. */
double scheduler_now(void);

/* Lets time pass while no other task runs, as computing does. */
void scheduler_spend(double seconds);

void scheduler_sleep(double seconds);

/* Waits for scheduler_wake() with the same address. Returns false if the deadline comes first. */
bool scheduler_wait(const void *address, double deadline);
void scheduler_wake(const void *address);

#endif
