#include "runtime/outage.h"

#include <stdatomic.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/thread.h"
#include "ingest/kafka/topics.h"
#include "publish/redis/connection.h"
#include "publish/redis/keys.h"

/* One question may go unanswered while a leader changes, or because this process was paused. */
enum { MISSES_MAX = 2 };
static const double LOOK_SECONDS = 1, PATIENCE_SECONDS = 1.5, NAP_SECONDS = 0.01;

/* The notice lapses unless it is renewed, so none outlives the process that gave it. */
enum { NOTICE_SECONDS = 10 };

struct outage_watch {
    const struct schema *schema;
    const char *redis_url;
    struct kafka_client *client;
    pthread_t thread;
    atomic_bool should_stop, is_on;
    int64_t noticed_millis;
};

static bool kafka_answers(const struct outage_watch *watch, struct error *error)
{
    rd_kafka_poll(kafka_handle(watch->client), 0);
    struct arena arena = {0};
    struct topic_extent extent;
    bool answers = true;
    for (size_t i = 0; answers && !watch->should_stop && i < watch->schema->table_count; i++)
        answers = topic_measure(watch->client, watch->schema->tables[i].topic, PATIENCE_SECONDS,
                                &arena, &extent, error);
    arena_free(&arena);
    return answers;
}

/* If Redis is away too, its readers know without being told. */
static void give_notice(const struct outage_watch *watch, const char *cause)
{
    struct error ignored;
    struct redis *redis = redis_connect(watch->redis_url, &ignored);
    if (!redis)
        return;
    struct arena arena = {0};
    struct commands commands = {0};
    struct text key = pipeline_keys_create(&arena, watch->schema->name).outage;
    commands_on(&commands, "HSET", key);
    commands_string(&commands, "time");
    commands_integer(&commands, watch->noticed_millis);
    commands_string(&commands, "cause");
    commands_string(&commands, cause);
    commands_on(&commands, "EXPIRE", key);
    commands_integer(&commands, NOTICE_SECONDS);
    redis_run_atomically(redis, &commands, &ignored);
    commands_free(&commands);
    arena_free(&arena);
    redis_close(redis);
}

/* A broken connection cuts the rest short. */
static void rest(const struct outage_watch *watch, double deadline)
{
    int64_t breaks = kafka_break_count(watch->client);
    while (!watch->should_stop && clock_seconds() < deadline &&
           kafka_break_count(watch->client) == breaks)
        clock_sleep(NAP_SECONDS);
}

static void *keep_watch(void *argument)
{
    struct outage_watch *watch = argument;
    int miss_count = 0;
    while (!watch->should_stop) {
        double started = clock_seconds();
        struct error cause;
        miss_count = kafka_answers(watch, &cause) ? 0 : miss_count + 1;
        bool is_on = miss_count >= MISSES_MAX;
        if (is_on && !watch->is_on) {
            watch->noticed_millis = clock_utc_micros() / 1000;
            log_warning("%s; waiting for it", cause.message);
        }
        if (is_on)
            give_notice(watch, cause.message);
        if (!is_on && watch->is_on && !watch->should_stop)
            log_info("Kafka answers again");
        watch->is_on = is_on;
        rest(watch, started + LOOK_SECONDS);
    }
    return NULL;
}

struct outage_watch *outage_watch_start(const struct schema *schema,
                                        const struct kafka_settings *kafka, const char *redis_url,
                                        struct error *error)
{
    struct kafka_client *client = topic_scan_connect(kafka, false, error);
    if (!client)
        return NULL;
    struct outage_watch *watch = memory_alloc(sizeof *watch);
    *watch = (struct outage_watch){.schema = schema, .redis_url = redis_url, .client = client};
    watch->thread = thread_start(keep_watch, watch);
    return watch;
}

void outage_watch_stop(struct outage_watch *watch)
{
    if (!watch)
        return;
    watch->should_stop = true;
    pthread_join(watch->thread, NULL);
    kafka_disconnect(watch->client);
    memory_free(watch);
}

bool outage_is_on(const struct outage_watch *watch)
{
    return watch && watch->is_on;
}
