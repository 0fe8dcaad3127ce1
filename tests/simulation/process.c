#include "tests/simulation/process.h"

#include <math.h>

#include "tests/simulation/scheduler.h"
#include "tests/simulation/trace.h"

void process_suffer(struct process *process, struct mishap mishap)
{
    double end = scheduler_now() + mishap.seconds;
    process->disturbed_until = fmax(process->disturbed_until, end);
    process->mishap_count++;
    switch (mishap.kind) {
    case MISHAP_KILL:
        trace("%s is killed", process->name);
        process->is_killed = process->is_told_to_stop = true;
        break;
    case MISHAP_STOP:
        trace("%s is told to stop", process->name);
        process->is_told_to_stop = true;
        break;
    case MISHAP_PAUSE:
        trace("%s is paused for %.1f s", process->name, mishap.seconds);
        process->paused_until = fmax(process->paused_until, end);
        break;
    case MISHAP_CUT_OFF:
        trace("%s is cut off from Kafka for %.1f s", process->name, mishap.seconds);
        process->cut_off_until = fmax(process->cut_off_until, end);
        break;
    case MISHAP_REFUSAL:
        trace("%s will have a transaction refused", process->name);
        process->is_refused = true;
        break;
    }
}

void process_ambush(struct process *process, struct mishap mishap, int steps)
{
    process->ambush = mishap;
    process->steps_to_ambush = steps;
}

void process_step(void)
{
    struct process *process = process_current();
    if (process->steps_to_ambush == 0 || --process->steps_to_ambush > 0)
        return;
    process_suffer(process, process->ambush);
    scheduler_sleep(0);
}

bool process_is_paused(const struct process *process)
{
    return scheduler_now() < process->paused_until;
}

bool process_is_cut_off(const struct process *process)
{
    return process->is_killed || scheduler_now() < process->cut_off_until;
}
