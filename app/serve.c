/* tally serve */
#include <inttypes.h>

#include "app/driver.h"
#include "app/kafka_flags.h"
#include "core/log.h"
#include "ingest/consumer.h"
#include "sql/optimise.h"

struct server {
    const struct arguments *arguments;
    size_t worker_count;
    double interval;

    struct pipeline *pipeline;
    struct consumer *consumer;
    struct driver *driver;
    struct publisher *publisher;
    int64_t *failed_rows; /* per view, as last logged */
};

static bool is_at_end(void *context)
{
    const struct server *server = context;
    return consumer_at_end(server->consumer);
}

static bool start(struct server *server, struct error *error)
{
    const struct arguments *arguments = server->arguments;
    const struct schema *schema = &server->pipeline->schema;
    struct consumer_options options = {
        .kafka = kafka_settings_from_flags(arguments, &server->pipeline->arena),
        .reader_count = server->worker_count,
        .accept_data_loss = flag_given(arguments, "accept-data-loss"),
        .accept_bad_records = flag_given(arguments, "accept-bad-records"),
    };
    server->consumer = consumer_open(schema, &options, error);
    if (!server->consumer)
        return false;
    struct publisher_options redis = {.url = flag_text(arguments, "redis")};
    server->publisher = publisher_start(schema, &redis, error);
    if (!server->publisher)
        return false;

    server->driver = driver_create(&server->pipeline->plan, server->worker_count);
    server->driver->is_done = flag_given(arguments, "exit-at-end") ? is_at_end : NULL;
    server->driver->context = server;
    for (size_t worker = 0; worker < server->worker_count; worker++)
        driver_set_reader(server->driver, worker, consumer_reader(server->consumer, worker));
    server->failed_rows =
        arena_array(&server->pipeline->arena, schema->view_count, sizeof(int64_t));
    return true;
}

static void fill_snapshot(void *context, struct snapshot *snapshot)
{
    struct server *server = context;
    driver_fill_snapshot(server->driver, snapshot);
    size_t count = consumer_partition_count(server->consumer);
    snapshot->positions = arena_array(&snapshot->arena, count, sizeof *snapshot->positions);
    snapshot->position_count = count;
    snapshot->lag = 0;
    for (size_t i = 0; i < count; i++) {
        struct partition_status status = consumer_partition(server->consumer, i);
        const char *topic = server->pipeline->schema.tables[status.table].topic;
        snapshot->positions[i] = (struct position){topic, status.partition, status.offset};
        snapshot->lag += status.lag;
    }
}

/* Logs a view's first failed row, and again each time that their number has doubled. */
static void log_failed_rows(struct server *server)
{
    const struct schema *schema = &server->pipeline->schema;
    for (size_t view = 0; view < schema->view_count; view++) {
        struct error example;
        int64_t count = engine_failed_rows(server->driver->engine, view, &example);
        if (count > 0 && count >= 2 * server->failed_rows[view])
            log_warning("view %s leaves out %" PRId64 " row%s: %s", schema->views[view].name, count,
                        count == 1 ? "" : "s", example.message);
        else if (count >= server->failed_rows[view])
            continue;
        server->failed_rows[view] = count;
    }
}

static bool consume(struct server *server, struct error *error)
{
    for (;;) {
        if (driver_pump(server->driver, server->interval, error) == READ_FAILED)
            return false;
        bool is_last = stop_requested() || (server->driver->is_done && is_at_end(server));
        driver_tick(server->driver);
        log_failed_rows(server);
        if (!consumer_maintain(server->consumer, error) ||
            !publisher_check(server->publisher, error))
            return false;
        if (is_last)
            break;
        struct snapshot *snapshot = publisher_begin(server->publisher);
        if (snapshot) {
            fill_snapshot(server, snapshot);
            publisher_commit(server->publisher);
        }
    }
    return consumer_flush(server->consumer, error) &&
           driver_publish_last(server->publisher, fill_snapshot, server, error);
}

static enum exit_status serve(const struct arguments *arguments, struct error *error)
{
    struct server server = {.arguments = arguments};
    if (!driver_worker_count(arguments, &server.worker_count, error) ||
        !flag_seconds(arguments, "interval", &server.interval, error))
        return EXIT_USAGE;
    server.pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!server.pipeline)
        return EXIT_FAILED;
    pipeline_optimise(server.pipeline, NULL);

    stop_on_signal();
    bool ok = start(&server, error) && consume(&server, error);
    publisher_stop(server.publisher);
    driver_destroy(server.driver);
    consumer_close(server.consumer);
    pipeline_destroy(server.pipeline);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

static const struct flag FLAGS[] = {
    FLAG_BROKERS,
    FLAG_REDIS,
    {"state", "DIR", "where checkpoints are kept", NULL, NULL},
    {"interval", "TIME", "between snapshots", NULL, "250ms"},
    {"exit-at-end", NULL, "stop once what the topics held at the start is published", NULL, NULL},
    {"accept-data-loss", NULL, "go on although needed records are gone", NULL, NULL},
    {"accept-bad-records", NULL, "go on although nearly every record is bad", NULL, NULL},
    FLAG_WORKERS,
    FLAG_KAFKA_PROPERTY,
    FLAG_KAFKA_PROPERTIES,
    FLAG_PIPELINE,
    {0},
};

const struct command serve_command = {
    .name = "serve",
    .operands = "PIPELINE.sql",
    .operands_min = 1,
    .operands_max = 1,
    .summary = "consume from Kafka and keep the views current in Redis",
    .flags = FLAGS,
    .examples = "  tally serve shop.sql --state /var/lib/tally/shop\n"
                "  tally serve shop.sql --state state --brokers kafka:9092 --redis redis://cache\n",
    .run = serve,
};
