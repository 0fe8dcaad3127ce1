#include "app/http/lookout.h"

#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"

static const double LOOK_SECONDS = 0.1;

struct lookout {
    const char *url, *pipeline;
    bool logs;
    struct published *published; /* NULL after a failure */
    struct arena arena;
    pthread_t thread;
    atomic_bool is_stopping;

    pthread_mutex_t lock;
    pthread_cond_t news;
    struct sighting *latest; /* only the watching thread replaces it */
};

void sighting_release(struct sighting *sighting)
{
    if (sighting && --sighting->holders == 0) {
        arena_free(&sighting->arena);
        memory_free(sighting);
    }
}

static struct sighting *look(struct lookout *lookout)
{
    struct sighting *sighting = memory_zeroed(1, sizeof *sighting);
    sighting->holders = 1;
    struct error error;
    if (!lookout->published)
        lookout->published = published_open(lookout->url, lookout->pipeline, &error);
    if (lookout->published &&
        health_read(lookout->published, &sighting->arena, &sighting->health, &error)) {
        if (!lookout->pipeline)
            lookout->pipeline = arena_string(&lookout->arena, text_of(sighting->health.pipeline));
        return sighting;
    }
    published_close(lookout->published);
    lookout->published = NULL;
    sighting->failure = arena_string(&sighting->arena, text_of(error.message));
    return sighting;
}

static bool is_news(const struct sighting *now, const struct sighting *before)
{
    if (now->failure || before->failure)
        return !now->failure || !before->failure || strcmp(now->failure, before->failure) != 0;
    return now->health.status.snapshot != before->health.status.snapshot ||
           now->health.status.utc_millis != before->health.status.utc_millis ||
           !text_equal(now->health.status.outage, before->health.status.outage);
}

static void report(const struct sighting *now, const struct sighting *before)
{
    if (now->failure)
        log_warning("%s; still trying", now->failure);
    else if (!before || before->failure)
        log_info("showing pipeline '%s'", now->health.pipeline);
}

static void refresh(struct lookout *lookout)
{
    struct sighting *now = look(lookout), *before = lookout->latest;
    if (before && !is_news(now, before)) {
        sighting_release(now);
        return;
    }
    if (lookout->logs)
        report(now, before);
    pthread_mutex_lock(&lookout->lock);
    lookout->latest = now;
    pthread_cond_broadcast(&lookout->news);
    pthread_mutex_unlock(&lookout->lock);
    sighting_release(before);
}

static void *watch(void *context)
{
    struct lookout *lookout = context;
    for (clock_sleep(LOOK_SECONDS); !lookout->is_stopping; clock_sleep(LOOK_SECONDS))
        refresh(lookout);
    return NULL;
}

struct lookout *lookout_start(const char *url, const char *pipeline, bool logs)
{
    struct lookout *lookout = memory_alloc(sizeof *lookout);
    *lookout = (struct lookout){.url = url, .pipeline = pipeline, .logs = logs};
    pthread_mutex_init(&lookout->lock, NULL);
    pthread_cond_init(&lookout->news, NULL);
    refresh(lookout);
    lookout->thread = thread_start(watch, lookout);
    return lookout;
}

void lookout_stop(struct lookout *lookout)
{
    if (!lookout)
        return;
    pthread_mutex_lock(&lookout->lock);
    lookout->is_stopping = true;
    pthread_cond_broadcast(&lookout->news);
    pthread_mutex_unlock(&lookout->lock);
}

void lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return;
    pthread_join(lookout->thread, NULL);
    published_close(lookout->published);
    sighting_release(lookout->latest);
    pthread_cond_destroy(&lookout->news);
    pthread_mutex_destroy(&lookout->lock);
    arena_free(&lookout->arena);
    memory_free(lookout);
}

struct sighting *lookout_latest(struct lookout *lookout)
{
    pthread_mutex_lock(&lookout->lock);
    struct sighting *latest = lookout->latest;
    latest->holders++;
    pthread_mutex_unlock(&lookout->lock);
    return latest;
}

struct sighting *lookout_next(struct lookout *lookout, const struct sighting *seen)
{
    double deadline = clock_seconds() + 1;
    pthread_mutex_lock(&lookout->lock);
    for (bool is_early = true; lookout->latest == seen && !lookout->is_stopping && is_early;)
        is_early = thread_wait_until(&lookout->news, &lookout->lock, deadline);
    pthread_mutex_unlock(&lookout->lock);
    return lookout->is_stopping ? NULL : lookout_latest(lookout);
}
