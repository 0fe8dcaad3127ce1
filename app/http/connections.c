#include "app/http/connections.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

enum { CONNECTION_COUNT = 8, PATIENCE_SECONDS = 5 };

struct connections {
    const char *url;
    sem_t turns;
    pthread_mutex_t lock;
    struct published *idle[CONNECTION_COUNT];
    size_t idle_count;
};

struct connections *connections_create(const char *url)
{
    struct connections *connections = memory_zeroed(1, sizeof *connections);
    connections->url = url;
    sem_init(&connections->turns, 0, CONNECTION_COUNT);
    pthread_mutex_init(&connections->lock, NULL);
    return connections;
}

void connections_destroy(struct connections *connections)
{
    if (!connections)
        return;
    while (connections->idle_count > 0)
        published_close(connections->idle[--connections->idle_count]);
    sem_destroy(&connections->turns);
    pthread_mutex_destroy(&connections->lock);
    memory_free(connections);
}

static struct published *take_idle(struct connections *connections)
{
    pthread_mutex_lock(&connections->lock);
    struct published *published =
        connections->idle_count > 0 ? connections->idle[--connections->idle_count] : NULL;
    pthread_mutex_unlock(&connections->lock);
    return published;
}

/* Keeps the connection only if the read went well, and returns whether it did. */
static bool put_back(struct connections *connections, struct published *published, bool was_read)
{
    if (!was_read) {
        published_close(published);
        return false;
    }
    pthread_mutex_lock(&connections->lock);
    connections->idle[connections->idle_count++] = published;
    pthread_mutex_unlock(&connections->lock);
    return true;
}

bool connections_use(struct connections *connections, const char *pipeline,
                     bool (*read)(struct published *, void *, struct error *), void *context,
                     struct error *error)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += PATIENCE_SECONDS;
    if (sem_timedwait(&connections->turns, &deadline) != 0)
        return error_set_as(error, ERROR_UNAVAILABLE, "Redis is too busy to answer: try again");

    struct published *idle = take_idle(connections);
    bool was_read = idle && put_back(connections, idle, read(idle, context, error));
    if (!was_read && (!idle || error->kind == ERROR_UNAVAILABLE)) {
        struct published *fresh = published_open(connections->url, pipeline, error);
        was_read = fresh ? put_back(connections, fresh, read(fresh, context, error))
                         : error_mark(error, ERROR_UNAVAILABLE);
    }
    sem_post(&connections->turns);
    return was_read;
}
