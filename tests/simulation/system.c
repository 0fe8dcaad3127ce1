/* The operating system, as a simulated process sees it. The linker sends tally's calls of NAME to
 * __wrap_NAME: the Makefile finds the names here. This file also takes the place of
 * runtime/signals.c and runtime/watchdog.c, which know of only one process. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "runtime/signals.h"
#include "runtime/watchdog.h"
#include "tests/simulation/chance.h"
#include "tests/simulation/scheduler.h"

/* What both clocks show when a simulation begins: 1 January 2025. */
enum { EPOCH_SECONDS = 1735689600 };

/* So that a loop that only watches the clock comes to an end. */
static const double CLOCK_READING_SECONDS = 1e-6;

static const double LOCK_RETRY_SECONDS = 0.001;

static double seconds_of(const struct timespec *time)
{
    return (double)time->tv_sec + (double)time->tv_nsec * 1e-9;
}

typeof(clock_gettime) __wrap_clock_gettime;
int __wrap_clock_gettime(clockid_t, struct timespec *time)
{
    scheduler_spend(CLOCK_READING_SECONDS);
    double whole, fraction = modf(scheduler_now(), &whole);
    *time = (struct timespec){EPOCH_SECONDS + (time_t)whole, (long)(fraction * 1e9)};
    return 0;
}

typeof(nanosleep) __wrap_nanosleep;
int __wrap_nanosleep(const struct timespec *span, struct timespec *)
{
    scheduler_sleep(seconds_of(span));
    return 0;
}

typeof(pthread_create) __wrap_pthread_create;
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *, void *(*run)(void *),
                          void *argument)
{
    *thread = (pthread_t)task_start(process_current(), run, argument);
    return 0;
}

typeof(pthread_join) __wrap_pthread_join;
int __wrap_pthread_join(pthread_t thread, void **result)
{
    void *returned = task_join((struct task *)thread);
    if (result)
        *result = returned;
    return 0;
}

typeof(pthread_timedjoin_np) __wrap_pthread_timedjoin_np;
int __wrap_pthread_timedjoin_np(pthread_t thread, void **result, const struct timespec *)
{
    return __wrap_pthread_join(thread, result);
}

static int lock_by(pthread_mutex_t *lock, double deadline)
{
    while (pthread_mutex_trylock(lock) != 0) {
        if (scheduler_now() >= deadline)
            return ETIMEDOUT;
        scheduler_sleep(LOCK_RETRY_SECONDS);
    }
    return 0;
}

typeof(pthread_mutex_lock) __wrap_pthread_mutex_lock;
int __wrap_pthread_mutex_lock(pthread_mutex_t *lock)
{
    return lock_by(lock, INFINITY);
}

typeof(pthread_mutex_timedlock) __wrap_pthread_mutex_timedlock;
int __wrap_pthread_mutex_timedlock(pthread_mutex_t *lock, const struct timespec *deadline)
{
    return lock_by(lock, seconds_of(deadline) - EPOCH_SECONDS);
}

static int wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline)
{
    pthread_mutex_unlock(lock);
    bool was_woken = scheduler_wait(condition, deadline);
    lock_by(lock, INFINITY);
    return was_woken ? 0 : ETIMEDOUT;
}

typeof(pthread_cond_wait) __wrap_pthread_cond_wait;
int __wrap_pthread_cond_wait(pthread_cond_t *condition, pthread_mutex_t *lock)
{
    return wait_until(condition, lock, INFINITY);
}

typeof(pthread_cond_clockwait) __wrap_pthread_cond_clockwait;
int __wrap_pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t,
                                  const struct timespec *deadline)
{
    return wait_until(condition, lock, seconds_of(deadline) - EPOCH_SECONDS);
}

typeof(pthread_cond_broadcast) __wrap_pthread_cond_broadcast;
int __wrap_pthread_cond_broadcast(pthread_cond_t *condition)
{
    scheduler_wake(condition);
    return 0;
}

typeof(pthread_cond_signal) __wrap_pthread_cond_signal;
int __wrap_pthread_cond_signal(pthread_cond_t *condition)
{
    return __wrap_pthread_cond_broadcast(condition);
}

typeof(getentropy) __wrap_getentropy;
int __wrap_getentropy(void *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((unsigned char *)bytes)[i] = (unsigned char)chance_word();
    return 0;
}

typeof(getpid) __wrap_getpid;
pid_t __wrap_getpid(void)
{
    return process_current()->id;
}

typeof(gethostname) __wrap_gethostname;
int __wrap_gethostname(char *name, size_t size)
{
    snprintf(name, size, "simulation");
    return 0;
}

void stop_on_signal(void)
{
}

bool stop_requested(void)
{
    return process_current()->is_told_to_stop;
}

void reload_on_signal(void)
{
}

bool reload_take_request(void)
{
    struct process *process = process_current();
    bool was_told = process->is_told_to_reload;
    process->is_told_to_reload = false;
    return was_told;
}

uint64_t memory_available(void)
{
    return UINT64_C(1) << 40;
}

uint64_t memory_in_use(void)
{
    return 0;
}

struct watchdog *watchdog_start(uint64_t, const struct engine *, const struct schema *)
{
    return NULL;
}

void watchdog_stop(struct watchdog *)
{
}
