/* A fixed team of threads. The thread that creates the pool is worker 0, and only it may call. */
#ifndef CORE_POOL_H
#define CORE_POOL_H

#include <stddef.h>

enum { WORKERS_MAX = 64 };

struct pool;

/* `worker` is below the pool's size, and no two running tasks have the same. */
typedef void pool_task(void *context, size_t task, size_t worker);

/* The cores that this process may use, at most WORKERS_MAX. */
size_t pool_default_size(void);

struct pool *pool_create(size_t size);
void pool_destroy(struct pool *pool);
size_t pool_size(const struct pool *pool);

/* Runs tasks 0 to count - 1, each once, and returns when all have ended. */
void pool_run(struct pool *pool, size_t count, pool_task *task, void *context);

#endif
