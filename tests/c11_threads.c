/* Linked into ThreadSanitizer builds only. librdkafka uses C11 threads, which the sanitizer does
 * not intercept: it crashes in such a thread, and cannot see such a lock. These definitions pass
 * each call to its POSIX twin, whose types glibc lays out alike. */
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <threads.h>

struct start {
    thrd_start_t function;
    void *argument;
};

static int status_of(int code)
{
    if (code == ETIMEDOUT)
        return thrd_timedout;
    return code ? thrd_error : thrd_success;
}

static void *run(void *boxed)
{
    struct start start = *(struct start *)boxed;
    free(boxed);
    return (void *)(intptr_t)start.function(start.argument);
}

int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    struct start *start = malloc(sizeof *start);
    if (!start)
        return thrd_nomem;
    *start = (struct start){func, arg};
    int code = pthread_create(thr, NULL, run, start);
    if (code)
        free(start);
    return status_of(code);
}

int thrd_join(thrd_t thr, int *res)
{
    void *value = NULL;
    int code = pthread_join(thr, &value);
    if (res)
        *res = (int)(intptr_t)value;
    return status_of(code);
}

int mtx_lock(mtx_t *mutex)
{
    return status_of(pthread_mutex_lock((pthread_mutex_t *)mutex));
}

int mtx_unlock(mtx_t *mutex)
{
    return status_of(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

int cnd_wait(cnd_t *cond, mtx_t *mutex)
{
    return status_of(pthread_cond_wait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex));
}

int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *time_point)
{
    return status_of(
        pthread_cond_timedwait((pthread_cond_t *)cond, (pthread_mutex_t *)mutex, time_point));
}

/* librdkafka is not instrumented, so the sanitizer sees its copies and frees but not the atomic
 * counts that order them. And kafka_disconnect() may leave its threads behind. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "called_from_lib:librdkafka.so\nthread:thrd_create\n";
}
