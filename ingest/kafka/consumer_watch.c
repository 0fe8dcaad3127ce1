/* Asks Kafka about the topics in the background, so that nothing else waits for the answers. */
#include "core/clock.h"
#include "core/memory.h"
#include "core/thread.h"
#include "ingest/kafka/consumer_parts.h"
#include "ingest/kafka/topics.h"

static const double LOOK_SECONDS = 1;
static const double NUDGE_SECONDS = 0.01;

struct watcher {
    struct consumer *consumer;
    pthread_t thread;
    atomic_bool should_stop;
};

static void look_for_changes(struct watcher *watcher)
{
    struct consumer *consumer = watcher->consumer;
    for (size_t i = 0; i < consumer->feed_count && !watcher->should_stop; i++) {
        const struct table_feed *feed = &consumer->feeds[i];
        size_t count;
        struct error ignored;
        consumer->is_reachable = topic_count_partitions(consumer->client, feed->table->topic,
                                                        LOOK_SECONDS, &count, &ignored);
        if (!consumer->is_reachable)
            return;
        if (consumer->is_rebuilding ? count < feed->partition_count
                                    : count != feed->partition_count)
            consumer->needs_review = true;
    }
    if (consumer_was_interrupted(consumer))
        consumer->needs_review = true;
}

/* Before 2.2, librdkafka sleeps for up to a second once its queue is full, unless a request to
 * the same broker wakes it. Asking for offsets wakes each leader, so the queue can stay small. */
static void nudge_fetchers(struct watcher *watcher)
{
    struct consumer *consumer = watcher->consumer;
    for (size_t i = 0; i < consumer->feed_count && !watcher->should_stop; i++) {
        const struct table_feed *feed = &consumer->feeds[i];
        size_t count = feed->partition_count;
        int64_t *ends = memory_zeroed(count + 1, sizeof *ends);
        struct error ignored;
        topic_find_offsets(consumer->client, feed->table->topic, RD_KAFKA_OFFSET_END, LOOK_SECONDS,
                           ends, count, &ignored);
        memory_free(ends);
    }
}

static void *watch(void *argument)
{
    struct watcher *watcher = argument;
    bool fetchers_oversleep = rd_kafka_version() < 0x02020000;
    double looked = clock_seconds();
    while (!watcher->should_stop) {
        clock_sleep(NUDGE_SECONDS);
        if (fetchers_oversleep && atomic_exchange(&watcher->consumer->has_backlog, false))
            nudge_fetchers(watcher);
        if (clock_seconds() - looked >= LOOK_SECONDS) {
            look_for_changes(watcher);
            looked = clock_seconds();
        }
    }
    return NULL;
}

struct watcher *watcher_start(struct consumer *consumer)
{
    struct watcher *watcher = memory_zeroed(1, sizeof *watcher);
    watcher->consumer = consumer;
    watcher->thread = thread_start(watch, watcher);
    return watcher;
}

void watcher_stop(struct watcher *watcher)
{
    if (!watcher)
        return;
    watcher->should_stop = true;
    pthread_join(watcher->thread, NULL);
    memory_free(watcher);
}
