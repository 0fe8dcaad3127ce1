/* One run of `tally serve --cluster`, as a simulated process. */
#ifndef TESTS_SIMULATION_INSTANCE_H
#define TESTS_SIMULATION_INSTANCE_H

#include "core/error.h"
#include "tests/simulation/scheduler.h"
#include "tests/simulation/version.h"

struct instance_flags {
    double interval, checkpoint_interval;
    double session_seconds, transaction_seconds;
};

struct instance {
    struct process process;
    struct instance_flags flags;
    struct version file; /* what its pipeline file holds now */
    int remark_count;    /* each changes the text of its file, and nothing else */

    struct task *task;
    bool has_failed;
    struct error error;
    double ended_at;
};

/* The result is lasting. Join its task. */
struct instance *instance_start(struct version file, struct instance_flags flags);

/* Whether it failed because its file is not the cluster's. */
bool instance_was_refused(const struct instance *instance);

#endif
