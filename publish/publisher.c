#include "publish/publisher.h"

#include "core/clock.h"
#include "core/invariant.h"
#include "core/log.h"
#include "core/thread.h"
#include "publish/redis/sink.h"

static const double RETRY_SECONDS_MIN = 0.05, RETRY_SECONDS_MAX = 2;

enum phase {
    PHASE_READY,   /* the snapshot is the caller's to fill */
    PHASE_WRITING, /* it is the thread's */
    PHASE_AWAY,    /* the thread is trying to connect again */
    PHASE_FENCED,
};

struct publisher {
    const struct schema *schema;
    struct sink *sink;
    struct snapshot snapshot;
    pthread_t thread;
    double retry_seconds; /* the thread's */

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t changed;
    enum phase phase;
    bool stopping;
    bool is_current; /* Redis holds the last snapshot committed, if there was one */
    bool is_failing; /* nothing was written since the failure below */
    double failing_since;
    struct error failure;
    struct publisher_stats stats;
};

static void set_phase(struct publisher *publisher, enum phase phase)
{
    publisher->phase = phase;
    pthread_cond_broadcast(&publisher->changed);
}

static void empty_snapshot(struct publisher *publisher)
{
    struct snapshot *snapshot = &publisher->snapshot;
    for (size_t i = 0; i < publisher->schema->view_count; i++) {
        rowset_free(&snapshot->views[i].rows);
        snapshot->views[i].failed_rows = 0;
    }
    for (size_t i = 0; i < publisher->schema->table_count; i++)
        snapshot->stream_times[i] = NO_TIME;
    snapshot->positions = NULL;
    snapshot->position_count = 0;
    snapshot->lag = -1;
    snapshot->status.length = 0;
    arena_reset(&snapshot->arena);
}

static void note_failure(struct publisher *publisher, const struct error *error)
{
    bool fenced = error->kind == ERROR_FENCED;
    if (!publisher->is_failing) {
        publisher->failing_since = clock_seconds();
        if (!fenced)
            log_warning("%s; will publish everything again as soon as it can", error->message);
    }
    publisher->is_failing = true;
    publisher->failure = *error;
    set_phase(publisher, fenced ? PHASE_FENCED : PHASE_AWAY);
}

static void note_success(struct publisher *publisher)
{
    if (publisher->is_failing)
        log_info("Redis is up to date again, after %.1f s",
                 clock_seconds() - publisher->failing_since);
    publisher->is_failing = false;
}

/* This and reconnect() are entered with the lock, and release it while they talk to Redis. */
static void write_snapshot(struct publisher *publisher)
{
    pthread_mutex_unlock(&publisher->lock);
    struct error error;
    double started = clock_seconds();
    enum sink_result result = sink_write(publisher->sink, &publisher->snapshot, &error);
    double seconds = clock_seconds() - started;
    empty_snapshot(publisher);

    /* A full snapshot costs the engine time too, so one that failed is not soon asked for again. */
    if (result == SINK_WRITTEN)
        publisher->retry_seconds = 0;
    else if (publisher->snapshot.full && publisher->retry_seconds < 2 * seconds)
        publisher->retry_seconds = 2 * seconds;

    pthread_mutex_lock(&publisher->lock);
    publisher->stats.forgotten_count = sink_forgotten_count(publisher->sink);
    if (result == SINK_WRITTEN)
        note_success(publisher);
    publisher->is_current = result == SINK_WRITTEN;
    publisher->snapshot.full = result != SINK_WRITTEN;
    if (result == SINK_FAILED)
        note_failure(publisher, &error);
    else
        set_phase(publisher, PHASE_READY);
}

static void reconnect(struct publisher *publisher)
{
    assert(publisher->snapshot.full); /* as a new connection needs */
    double deadline = clock_seconds() + publisher->retry_seconds;
    while (!publisher->stopping && clock_seconds() < deadline)
        thread_wait_until(&publisher->changed, &publisher->lock, deadline);
    if (publisher->stopping)
        return;
    publisher->retry_seconds = 2 * publisher->retry_seconds + RETRY_SECONDS_MIN;
    if (publisher->retry_seconds > RETRY_SECONDS_MAX)
        publisher->retry_seconds = RETRY_SECONDS_MAX;

    pthread_mutex_unlock(&publisher->lock);
    struct error error;
    bool connected = sink_connect(publisher->sink, &error);
    pthread_mutex_lock(&publisher->lock);
    if (connected)
        set_phase(publisher, PHASE_READY);
    else
        note_failure(publisher, &error);
}

static void *run(void *context)
{
    struct publisher *publisher = context;
    pthread_mutex_lock(&publisher->lock);
    while (!publisher->stopping || publisher->phase == PHASE_WRITING) {
        if (publisher->phase == PHASE_WRITING)
            write_snapshot(publisher);
        else if (publisher->phase == PHASE_AWAY)
            reconnect(publisher);
        else
            pthread_cond_wait(&publisher->changed, &publisher->lock);
    }
    pthread_mutex_unlock(&publisher->lock);
    return NULL;
}

struct publisher *publisher_start(const struct schema *schema,
                                  const struct publisher_options *options, struct error *error)
{
    struct sink *sink = sink_create(schema, options, error);
    if (!sink)
        return NULL;
    if (!sink_connect(sink, error)) {
        sink_destroy(sink);
        return NULL;
    }
    struct publisher *publisher = memory_alloc(sizeof *publisher);
    *publisher = (struct publisher){
        .schema = schema,
        .sink = sink,
        .snapshot = {.full = true,
                     .views = memory_zeroed(schema->view_count, sizeof(struct view_snapshot)),
                     .stream_times = memory_zeroed(schema->table_count, sizeof(int64_t))},
        .is_current = true,
    };
    empty_snapshot(publisher);
    pthread_cond_init(&publisher->changed, NULL);
    pthread_mutex_init(&publisher->lock, NULL);
    publisher->thread = thread_start(run, publisher);
    return publisher;
}

void publisher_stop(struct publisher *publisher)
{
    if (!publisher)
        return;
    pthread_mutex_lock(&publisher->lock);
    publisher->stopping = true;
    pthread_cond_broadcast(&publisher->changed);
    pthread_mutex_unlock(&publisher->lock);
    pthread_join(publisher->thread, NULL);
    pthread_cond_destroy(&publisher->changed);
    pthread_mutex_destroy(&publisher->lock);

    sink_destroy(publisher->sink);
    empty_snapshot(publisher);
    memory_free(publisher->snapshot.views);
    memory_free(publisher->snapshot.stream_times);
    buffer_free(&publisher->snapshot.status);
    arena_free(&publisher->snapshot.arena);
    memory_free(publisher);
}

bool publisher_is_behind(const struct publisher *publisher, const struct position *positions,
                         size_t count)
{
    return sink_is_behind(publisher->sink, positions, count);
}

struct snapshot *publisher_begin(struct publisher *publisher)
{
    pthread_mutex_lock(&publisher->lock);
    bool is_ready = publisher->phase == PHASE_READY;
    pthread_mutex_unlock(&publisher->lock);
    return is_ready ? &publisher->snapshot : NULL;
}

void publisher_commit(struct publisher *publisher)
{
    pthread_mutex_lock(&publisher->lock);
    assert(publisher->phase == PHASE_READY);
    assert(publisher->is_current || publisher->snapshot.full);
    set_phase(publisher, PHASE_WRITING);
    pthread_mutex_unlock(&publisher->lock);
}

bool publisher_check(struct publisher *publisher, struct error *error)
{
    pthread_mutex_lock(&publisher->lock);
    bool fenced = publisher->phase == PHASE_FENCED;
    if (fenced)
        *error = publisher->failure;
    pthread_mutex_unlock(&publisher->lock);
    return !fenced;
}

enum publish_result publisher_wait(struct publisher *publisher, double patience_seconds,
                                   struct error *error)
{
    pthread_mutex_lock(&publisher->lock);
    while (publisher->phase == PHASE_WRITING)
        pthread_cond_wait(&publisher->changed, &publisher->lock);

    /* Patience runs from the first failure, so that a caller's retries come to an end. */
    double deadline = publisher->failing_since + patience_seconds;
    while (publisher->phase == PHASE_AWAY && clock_seconds() < deadline)
        thread_wait_until(&publisher->changed, &publisher->lock, deadline);
    enum publish_result result = publisher->is_current ? PUBLISH_DONE : PUBLISH_AGAIN;
    if (publisher->phase != PHASE_READY) {
        *error = publisher->failure;
        result = PUBLISH_FAILED;
    }
    pthread_mutex_unlock(&publisher->lock);
    return result;
}

size_t publisher_save(struct publisher *publisher, struct buffer *out)
{
    return sink_save(publisher->sink, out);
}

void publisher_note_durable(struct publisher *publisher, size_t forgotten_count)
{
    sink_note_durable(publisher->sink, forgotten_count);
}

struct publisher_stats publisher_stats(struct publisher *publisher)
{
    pthread_mutex_lock(&publisher->lock);
    struct publisher_stats stats = publisher->stats;
    pthread_mutex_unlock(&publisher->lock);
    return stats;
}
