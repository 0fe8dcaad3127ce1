#include "core/thread.h"

#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#include "core/log.h"

pthread_t thread_start(void *(*run)(void *), void *argument)
{
    sigset_t stops, before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    pthread_t thread;
    int cause = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (cause != 0)
        log_fatal("cannot start a thread: %s", strerror(cause));
    return thread;
}

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline)
{
    deadline = fmin(deadline, INT32_MAX);
    struct timespec until = {(time_t)deadline, (long)((deadline - floor(deadline)) * 1e9)};
    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &until) == 0;
}

bool thread_lock_by(pthread_mutex_t *lock, int64_t deadline_micros)
{
    struct timespec until = {deadline_micros / 1000000, deadline_micros % 1000000 * 1000};
    return pthread_mutex_timedlock(lock, &until) == 0;
}
