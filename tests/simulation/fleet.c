#include "tests/simulation/fleet.h"

#include <math.h>

#include "tests/simulation/chance.h"
#include "tests/simulation/reader.h"
#include "tests/simulation/redis/server.h"
#include "tests/simulation/trace.h"

/* After so many, an instance gives up. */
enum { FAILURES_IN_A_ROW = 3 };

static const double STEP_SECONDS = 0.25, RESTART_PROBABILITY = 0.1;

/* How long after a mishap an instance may still fail of it, and how long it may take to stop. */
static const double AFTERMATH_SECONDS = 5, STOP_SECONDS = 120;

/* A killed one finds Kafka away, and may wait that long for it before it frees its memory. */
static const double DECAY_SECONDS = 2000;

struct machine {
    struct instance *instance; /* or NULL */
    size_t file;               /* the one that it last started with */
};

static struct machine machines[MACHINES_MAX];
static size_t machine_count;
static struct instance_flags flags;

static struct instance **killed;
static size_t killed_count;

/* Every valid file that was written. */
static struct version *files;
static size_t file_count;

static void add_file(struct version version)
{
    files = arena_extend(&lasting, files, file_count, sizeof version);
    files[file_count++] = version;
    reader_allow(version);
}

void fleet_open(struct version first, struct instance_flags instance_flags)
{
    flags = instance_flags;
    add_file(first);
}

void fleet_resize(size_t count)
{
    machine_count = count;
}

static bool may_fail(const struct instance *instance)
{
    const struct process *process = &instance->process;
    if (instance_was_refused(instance))
        return file_count > 1;
    double troubled_until = fmax(process->disturbed_until, redis_server_down_until());
    if (troubled_until == 0 || instance->ended_at > troubled_until + AFTERMATH_SECONDS)
        return false;
    if (!process->has_served)
        return true;
    if (instance->error.kind == ERROR_UNAVAILABLE)
        return process->is_told_to_stop;
    return process->mishap_count >= FAILURES_IN_A_ROW && instance->error.kind != ERROR_DATA_LOST;
}

/* Returns whether the instance has left its machine. */
static bool reap(struct instance *instance)
{
    if (instance->process.is_killed) {
        killed = arena_extend(&lasting, killed, killed_count, sizeof instance);
        killed[killed_count++] = instance;
        return true;
    }
    if (!task_has_ended(instance->task))
        return false;
    task_join(instance->task);
    if (instance->has_failed && !may_fail(instance))
        trace_failure("%s exits for no good reason: %s", instance->process.name,
                      instance->error.message);
    return true;
}

/* The operator cannot know how the edits went, so after a refusal tries the file before. */
static void tend(struct machine *machine, bool is_wanted)
{
    struct instance *last = machine->instance;
    if (last && !reap(last))
        return;
    machine->instance = NULL;
    bool was_refused = last && instance_was_refused(last);
    if (!is_wanted || (!was_refused && !chance_of(RESTART_PROBABILITY)))
        return;
    if (was_refused)
        machine->file = (machine->file + file_count - 1) % file_count;
    else if (chance_of(0.7))
        machine->file = file_count - 1;
    machine->instance = instance_start(files[machine->file], flags);
}

void fleet_run(double seconds)
{
    for (double end = scheduler_now() + seconds; scheduler_now() < end;) {
        for (size_t i = 0; i < MACHINES_MAX; i++)
            tend(&machines[i], i < machine_count);
        scheduler_sleep(fmin(end - scheduler_now(), STEP_SECONDS));
    }
}

struct instance *fleet_pick(void)
{
    size_t first = chance_below(MACHINES_MAX);
    for (size_t i = 0; i < MACHINES_MAX; i++) {
        struct instance *instance = machines[(first + i) % MACHINES_MAX].instance;
        if (instance && !instance->process.is_told_to_stop && !task_has_ended(instance->task))
            return instance;
    }
    return NULL;
}

void fleet_edit(struct instance *instance, struct version version)
{
    trace("%s gets SIGHUP with %s", instance->process.name, version_describe(version));
    instance->file = version;
    instance->process.is_told_to_reload = true;
    if (!version.is_invalid)
        add_file(version);
}

void fleet_check_refusal(struct version running)
{
    struct version other = files[chance_below(file_count)];
    if (version_equal(other, running))
        other = version_edited(running);
    struct instance *instance = instance_start(other, flags);
    if (!scheduler_wait(instance->task, scheduler_now() + STOP_SECONDS) ||
        !instance_was_refused(instance))
        trace_failure("%s is not refused", instance->process.name);
    task_join(instance->task);
}

struct version fleet_newest_file(void)
{
    return files[file_count - 1];
}

void fleet_calm_down(void)
{
    double calm_at = redis_server_down_until();
    for (size_t i = 0; i < MACHINES_MAX; i++) {
        struct instance *instance = machines[i].instance;
        if (!instance)
            continue;
        instance->process.steps_to_ambush = 0;
        instance->process.is_refused = false;
        calm_at = fmax(calm_at, instance->process.disturbed_until);
    }
    fleet_run(calm_at - scheduler_now());
}

void fleet_shut_down(enum mishap_kind how)
{
    fleet_resize(0);
    for (struct instance *instance; (instance = fleet_pick());)
        process_suffer(&instance->process, (struct mishap){.kind = how});
    double deadline = scheduler_now() + STOP_SECONDS;
    for (size_t i = 0; i < MACHINES_MAX; i++) {
        while (machines[i].instance && scheduler_now() < deadline)
            fleet_run(STEP_SECONDS);
        if (machines[i].instance)
            trace_failure("%s does not stop", machines[i].instance->process.name);
    }
}

void fleet_close(void)
{
    fleet_shut_down(MISHAP_STOP);
    for (size_t i = 0; i < killed_count; i++) {
        struct task *task = killed[i]->task;
        if (!task_has_ended(task) && !scheduler_wait(task, scheduler_now() + DECAY_SECONDS))
            trace_failure("%s cannot stop while Kafka is away", killed[i]->process.name);
        task_join(task);
    }
}
