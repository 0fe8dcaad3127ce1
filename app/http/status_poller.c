#include "app/http/status_poller.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"

static const double LOOK_SECONDS = 0.1;

struct status_poller {
    const char *url, *pipeline;
    bool logs;
    struct published *published; /* NULL after a failure */
    struct arena arena;
    pthread_t thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock;
    pthread_cond_t news;
    struct status_sample *latest; /* only the watching thread replaces it */
};

void status_sample_release(struct status_sample *sample)
{
    if (sample && --sample->holders == 0) {
        arena_free(&sample->arena);
        memory_free(sample);
    }
}

static struct status_sample *look(struct status_poller *poller)
{
    struct status_sample *sample = memory_zeroed(1, sizeof *sample);
    sample->holders = 1;
    struct error error;
    if (!poller->published)
        poller->published = published_open(poller->url, poller->pipeline, &error);
    if (poller->published &&
        health_read(poller->published, &sample->arena, &sample->health, &error)) {
        if (!poller->pipeline)
            poller->pipeline = arena_string(&poller->arena, text_of(sample->health.pipeline));
        return sample;
    }
    published_close(poller->published);
    poller->published = NULL;
    sample->failure = arena_string(&sample->arena, text_of(error.message));
    return sample;
}

static bool is_news(const struct status_sample *now, const struct status_sample *before)
{
    if (now->failure || before->failure)
        return !now->failure || !before->failure || strcmp(now->failure, before->failure) != 0;
    return now->health.status.snapshot != before->health.status.snapshot ||
           now->health.status.utc_millis != before->health.status.utc_millis ||
           !text_equal(now->health.status.outage, before->health.status.outage);
}

static void report(const struct status_sample *now, const struct status_sample *before)
{
    if (now->failure)
        log_warning("%s; still trying", now->failure);
    else if (!before || before->failure)
        log_info("showing pipeline '%s'", now->health.pipeline);
}

static void refresh(struct status_poller *poller)
{
    struct status_sample *now = look(poller), *before = poller->latest;
    if (before && !is_news(now, before)) {
        status_sample_release(now);
        return;
    }
    if (poller->logs)
        report(now, before);
    pthread_mutex_lock(&poller->lock);
    poller->latest = now;
    pthread_cond_broadcast(&poller->news);
    pthread_mutex_unlock(&poller->lock);
    status_sample_release(before);
}

static void *watch(void *context)
{
    struct status_poller *poller = context;
    for (clock_sleep(LOOK_SECONDS); !poller->is_stopping; clock_sleep(LOOK_SECONDS))
        refresh(poller);
    return NULL;
}

struct status_poller *status_poller_start(const char *url, const char *pipeline, bool logs)
{
    struct status_poller *poller = memory_alloc(sizeof *poller);
    *poller = (struct status_poller){.url = url, .pipeline = pipeline, .logs = logs};
    pthread_mutex_init(&poller->lock, NULL);
    pthread_cond_init(&poller->news, NULL);
    refresh(poller);
    poller->thread = thread_start(watch, poller);
    return poller;
}

void status_poller_stop(struct status_poller *poller)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->lock);
    poller->is_stopping = true;
    pthread_cond_broadcast(&poller->news);
    pthread_mutex_unlock(&poller->lock);
}

void status_poller_destroy(struct status_poller *poller)
{
    if (!poller)
        return;
    pthread_join(poller->thread, NULL);
    published_close(poller->published);
    status_sample_release(poller->latest);
    pthread_cond_destroy(&poller->news);
    pthread_mutex_destroy(&poller->lock);
    arena_free(&poller->arena);
    memory_free(poller);
}

struct status_sample *status_poller_latest(struct status_poller *poller)
{
    pthread_mutex_lock(&poller->lock);
    struct status_sample *latest = poller->latest;
    latest->holders++;
    pthread_mutex_unlock(&poller->lock);
    return latest;
}

struct status_sample *status_poller_next(struct status_poller *poller,
                                         const struct status_sample *seen)
{
    double deadline = clock_seconds() + 1;
    pthread_mutex_lock(&poller->lock);
    for (bool is_early = true; poller->latest == seen && !poller->is_stopping && is_early;)
        is_early = thread_wait_until(&poller->news, &poller->lock, deadline);
    pthread_mutex_unlock(&poller->lock);
    return poller->is_stopping ? NULL : status_poller_latest(poller);
}
