/* What every background thread needs. */
#ifndef CORE_THREAD_H
#define CORE_THREAD_H

#include <pthread.h>
#include <stdint.h>

/* The caller joins it. It never takes SIGINT or SIGTERM, so that they wake the main thread. Stops
 * tally if the system refuses. */
pthread_t thread_start(void *(*run)(void *), void *argument);

/* As pthread_cond_wait(), but returns false once clock_seconds() has reached the deadline. */
bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline);

/* As pthread_mutex_lock(), but returns false once clock_utc_micros() has reached the deadline. */
bool thread_lock_by(pthread_mutex_t *lock, int64_t deadline_micros);

#endif
