/* A task gets its stack from makecontext(), and is resumed by siglongjmp(), which unlike
 * swapcontext() makes no system call. The fortified one would refuse to jump between stacks. */
#undef _FORTIFY_SOURCE

#include "tests/simulation/scheduler.h"

#include <math.h>
#include <sanitizer/common_interface_defs.h>
#include <setjmp.h>
#include <ucontext.h>

#include "core/memory.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/trace.h"

enum { STACK_BYTES = 512 << 10 };

/* A thread wakes up to this much late, which shuffles those that are due together. */
static const double LATENESS_SECONDS = 0.0002;

struct task {
    struct task *next;
    struct process *process;
    void *(*run)(void *);
    void *argument, *result;
    bool has_started, has_ended;

    double due;
    const void *awaited; /* or NULL */

    ucontext_t start;
    sigjmp_buf resumption;
    const void *stack;
    size_t stack_bytes;
    void *frames; /* AddressSanitizer's */
};

struct arena lasting;

static struct process world = {.name = "world"};
static struct task dispatcher = {.process = &world}; /* on the real stack */
static struct task *tasks, *current = &dispatcher;
static double now;

/* AddressSanitizer has to be told of every change of stack. */
static void leave_stack([[maybe_unused]] void **frames, [[maybe_unused]] const struct task *to)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(frames, to->stack, to->stack_bytes);
#endif
}

static void enter_stack([[maybe_unused]] void *frames)
{
#ifdef __SANITIZE_ADDRESS__
    bool is_first = !dispatcher.stack;
    __sanitizer_finish_switch_fiber(frames, is_first ? &dispatcher.stack : NULL,
                                    is_first ? &dispatcher.stack_bytes : NULL);
#endif
}

static void switch_to(struct task *to)
{
    struct task *from = current;
    if (to == from)
        return;
    current = to;
    if (sigsetjmp(from->resumption, false) == 0) {
        from->has_started = true;
        leave_stack(from->has_ended ? NULL : &from->frames, to);
        if (to->has_started)
            siglongjmp(to->resumption, 1);
        setcontext(&to->start);
    }
    enter_stack(current->frames);
}

static void run_next_task(void)
{
    struct task *first = NULL;
    double first_due = INFINITY;
    for (struct task *task = tasks; task; task = task->next) {
        double due = fmax(task->due, task->process->paused_until);
        if (due < first_due) {
            first = task;
            first_due = due;
        }
    }
    if (!first && tasks)
        trace_failure("every thread waits for another");
    if (first)
        now = fmax(now, first_due);
    switch_to(first ? first : &dispatcher);
}

static void run_task(void)
{
    enter_stack(NULL);
    struct task *task = current;
    task->result = task->run(task->argument);
    task->has_ended = true;
    struct task **link = &tasks;
    while (*link != task)
        link = &(*link)->next;
    *link = task->next;
    scheduler_wake(task);
    run_next_task();
}

struct task *task_start(struct process *process, void *(*run)(void *), void *argument)
{
    struct task *task = memory_alloc(sizeof *task);
    void *stack = memory_alloc(STACK_BYTES);
    *task = (struct task){
        .next = tasks,
        .process = process,
        .run = run,
        .argument = argument,
        .due = now + chance_between(0, LATENESS_SECONDS),
        .stack = stack,
        .stack_bytes = STACK_BYTES,
    };
    getcontext(&task->start);
    task->start.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&task->start, run_task, 0);
    return tasks = task;
}

void *task_join(struct task *task)
{
    while (!task->has_ended)
        scheduler_wait(task, INFINITY);
    void *result = task->result;
    memory_free((void *)task->stack);
    memory_free(task);
    return result;
}

bool task_has_ended(const struct task *task)
{
    return task->has_ended;
}

void scheduler_run(void *(*run)(void *), void *argument)
{
    struct task *first = task_start(&world, run, argument);
    run_next_task();
    task_join(first);
}

struct process *process_current(void)
{
    return current->process;
}

double scheduler_now(void)
{
    return now;
}

void scheduler_spend(double seconds)
{
    now += seconds;
}

void scheduler_sleep(double seconds)
{
    scheduler_wait(NULL, now + seconds);
}

bool scheduler_wait(const void *address, double deadline)
{
    current->awaited = address;
    current->due = fmax(deadline, now) + chance_between(0, LATENESS_SECONDS);
    run_next_task();
    bool was_woken = current->awaited != address;
    current->awaited = NULL;
    return was_woken;
}

void scheduler_wake(const void *address)
{
    for (struct task *task = tasks; task; task = task->next) {
        if (task->awaited == address) {
            task->awaited = NULL;
            task->due = now + chance_between(0, LATENESS_SECONDS);
        }
    }
}
