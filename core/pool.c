#include "core/pool.h"

#include <sched.h>

#include "core/memory.h"
#include "core/thread.h"

struct helper {
    struct pool *pool;
    size_t worker;
    pthread_t thread;
};

struct pool {
    size_t size;
    struct helper helpers[WORKERS_MAX];

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t has_work, all_done;
    pool_task *task;
    void *context;
    size_t count, started, finished;
    bool closing;
};

size_t pool_default_size(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return WORKERS_MAX; /* the machine has more cores than the set has bits */
    size_t count = (size_t)CPU_COUNT(&cores);
    return count < WORKERS_MAX ? count : WORKERS_MAX;
}

/* Called with the lock held, and lets go of it during each task. */
static void run_tasks(struct pool *pool, size_t worker)
{
    while (pool->started < pool->count) {
        size_t task = pool->started++;
        pthread_mutex_unlock(&pool->lock);
        pool->task(pool->context, task, worker);
        pthread_mutex_lock(&pool->lock);
        if (++pool->finished == pool->count)
            pthread_cond_signal(&pool->all_done);
    }
}

static void *help(void *argument)
{
    struct helper *helper = argument;
    struct pool *pool = helper->pool;
    pthread_mutex_lock(&pool->lock);
    for (run_tasks(pool, helper->worker); !pool->closing; run_tasks(pool, helper->worker))
        pthread_cond_wait(&pool->has_work, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct pool *pool_create(size_t size)
{
    struct pool *pool = memory_zeroed(1, sizeof *pool);
    pool->size = size;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->all_done, NULL);
    for (size_t worker = 1; worker < size; worker++) {
        struct helper *helper = &pool->helpers[worker];
        *helper = (struct helper){.pool = pool, .worker = worker};
        helper->thread = thread_start(help, helper);
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->has_work);
    pthread_mutex_unlock(&pool->lock);
    for (size_t worker = 1; worker < pool->size; worker++)
        pthread_join(pool->helpers[worker].thread, NULL);
    pthread_cond_destroy(&pool->all_done);
    pthread_cond_destroy(&pool->has_work);
    pthread_mutex_destroy(&pool->lock);
    memory_free(pool);
}

size_t pool_size(const struct pool *pool)
{
    return pool->size;
}

void pool_run(struct pool *pool, size_t count, pool_task *task, void *context)
{
    pthread_mutex_lock(&pool->lock);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->started = pool->finished = 0;
    if (count > 1)
        pthread_cond_broadcast(&pool->has_work);
    run_tasks(pool, 0);
    while (pool->finished < count)
        pthread_cond_wait(&pool->all_done, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}
