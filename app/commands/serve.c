/* tally serve */
#include <math.h>

#include "app/http/server.h"
#include "app/kafka_flags.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/parse.h"
#include "runtime/backfill.h"
#include "runtime/cluster/cluster.h"
#include "runtime/resync.h"
#include "runtime/signals.h"

/* Offsets are committed to the consumer group this often, for lag tools. */
static const double COMMIT_SECONDS = 2;

static const double CATCH_UP_INTERVALS = 4, CATCH_UP_SECONDS_MAX = 1;

struct server {
    const struct arguments *arguments;
    struct driver_options options;
    double checkpoint_interval;
    struct consumer_options source;

    struct pipeline *pipeline;
    struct checkpointer checkpointer;
    struct restoration restoration;
    struct driver *driver;
    struct consumer *consumer;
    struct publisher *publisher;
    struct outage_watch *outage_watch;
    struct http_server *http; /* NULL without --http */

    double checkpoint_due, commit_due;
    bool has_caught_up; /* with what an earlier run left in Redis */
    bool is_in_doubt;   /* a stop has cut short the resync of a keyed table */
};

static bool read_start(struct server *server, struct error *error)
{
    const char *from = flag_text(server->arguments, "from");
    const struct timezone *zone = server->pipeline->schema.timezone;
    struct value time;
    if (strcmp(from, "earliest") == 0) {
        server->source.start = START_EARLIEST;
    } else if (strcmp(from, "latest") == 0) {
        server->source.start = START_LATEST;
    } else if (parse_value(text_of(from), type_of(TYPE_TIMESTAMP), zone, &time) == PARSE_OK) {
        server->source.start = START_AT_TIME;
        server->source.start_utc_micros = timezone_to_utc(zone, time.integer);
    } else {
        return error_set(error,
                         "--from takes earliest, latest or a time such as '2024-11-11 00:00', "
                         "not \"%s\"",
                         from);
    }
    return true;
}

static bool read_flags(struct server *server, struct error *error)
{
    const struct arguments *arguments = server->arguments;
    if (!flag_text(arguments, "state") && !flag_given(arguments, "cluster"))
        return error_set(error, "serve needs --state DIR, a directory for its checkpoints");
    if (!driver_read_flags(arguments, &server->options, error) ||
        !flag_seconds(arguments, "checkpoint-interval", &server->checkpoint_interval, error))
        return false;
    server->source = (struct consumer_options){
        .kafka = kafka_settings_from_flags(arguments, &server->pipeline->arena),
        .reader_count = server->options.worker_count,
        .accept_data_loss = flag_given(arguments, "accept-data-loss"),
        .accept_bad_records = flag_given(arguments, "accept-bad-records"),
    };
    return read_start(server, error);
}

/* Straight after a tick. */
static bool begin_checkpoint(struct server *server, struct error *error)
{
    /* A record behind the saved offsets is never read again, so its dead letter must be safe. */
    if (!consumer_flush(server->consumer, error))
        return false;
    struct buffer lineage = {0}, positions = {0}, publisher = {0};
    lineage_save(server->restoration.lineage, &lineage);
    consumer_save(server->consumer, &positions);
    publisher_save(server->publisher, &publisher);
    checkpointer_begin(&server->checkpointer, server->driver,
                       (struct manifest){text_of(server->pipeline->schema.name),
                                         server->restoration.mask_witness, buffer_text(&lineage),
                                         buffer_text(&positions), buffer_text(&publisher)});
    buffer_free(&lineage);
    buffer_free(&positions);
    buffer_free(&publisher);
    server->checkpoint_due = clock_seconds() + server->checkpoint_interval;
    return true;
}

static bool checkpoint_now(struct server *server, struct error *error)
{
    struct error superseded;
    checkpointer_finish(&server->checkpointer, &superseded);
    return begin_checkpoint(server, error) && checkpointer_finish(&server->checkpointer, error);
}

static bool checkpoint_when_due(struct server *server, struct error *error)
{
    if (checkpointer_is_busy(&server->checkpointer))
        return true;
    struct error failure;
    if (!checkpointer_finish(&server->checkpointer, &failure))
        log_warning("%s; the last one still stands, and tally will try again", failure.message);
    return clock_seconds() < server->checkpoint_due || begin_checkpoint(server, error);
}

static bool rebuild(struct server *server, struct error *error)
{
    bool accept_partial = flag_given(server->arguments, "accept-partial");

    /* History ends where reading goes on, which after a cut is short of the checkpoint. */
    struct buffer positions = {0};
    consumer_save(server->consumer, &positions);
    struct consumer_options options = server->source;
    options.until = buffer_text(&positions);
    struct consumer *history = backfill_open(&server->restoration, options, accept_partial, error);
    buffer_free(&positions);
    bool ok = history && backfill_run(server->driver, history, server->restoration.lineage,
                                      accept_partial, error);
    consumer_close(history);
    for (size_t table = 0; ok && table < server->pipeline->schema.table_count; table++)
        ok = !lineage_rebuilds_table(server->restoration.lineage, table) ||
             consumer_note_rebuilt(server->consumer, table, error);
    return ok;
}

static bool restore(struct server *server, struct error *error)
{
    struct restoration *restoration = &server->restoration;
    if (!restoration->checkpoint)
        return true;
    struct buffer edits = {0};
    backfill_describe(&edits, restoration);
    buffer_string(&edits);
    for (char *rest = edits.bytes, *line; (line = strsep(&rest, "\n")) && *line;)
        log_info("%s", line);
    buffer_free(&edits);

    double started = clock_seconds();
    server->checkpointer.keep_previous = checkpoint_is_fallback(restoration->checkpoint);
    if (!restoration_load(restoration, server->driver, error))
        return false;
    log_info("loaded the checkpoint in %.2f s", clock_seconds() - started);
    return !backfill_is_needed(restoration) || rebuild(server, error);
}

static bool start(struct server *server, struct error *error)
{
    const struct schema *schema = &server->pipeline->schema;
    const char *directory = flag_text(server->arguments, "state");
    if (!state_directory_open(&server->checkpointer.directory, directory, error) ||
        !restoration_plan(&server->restoration, directory, server->pipeline, error))
        return false;
    const struct manifest *manifest = &server->restoration.manifest;
    server->source.resume = manifest->positions;
    server->consumer = consumer_open(schema, &server->source, error);
    if (!server->consumer)
        return false;
    struct publisher_options redis = {
        flag_text(server->arguments, "redis"), server->checkpointer.directory.identity,
        .saved = manifest->publisher, .directory = &server->checkpointer.directory};
    server->publisher = publisher_start(schema, &redis, error);
    if (!server->publisher || !http_start(server->http, schema->name, HTTP_BESIDE_ENGINE, error))
        return false;
    server->outage_watch = outage_watch_start(schema, &server->source.kafka, redis.url, error);
    if (!server->outage_watch)
        return false;

    server->driver = driver_create(&server->pipeline->plan, server->options);
    server->driver->outage_watch = server->outage_watch;
    bool is_first_run = !server->restoration.checkpoint;
    if (!restore(server, error))
        return false;
    driver_tick(server->driver);
    driver_read_topics(server->driver, server->consumer,
                       flag_given(server->arguments, "exit-at-end"));

    /* A first checkpoint settles where the pipeline began, and one after a rebuild keeps it. */
    if (is_first_run || backfill_is_needed(&server->restoration))
        return checkpoint_now(server, error);
    checkpointer_adopt(&server->checkpointer, *manifest);
    server->checkpoint_due = clock_seconds() + server->checkpoint_interval;
    return true;
}

static struct position *list_positions(const struct server *server, struct arena *arena)
{
    size_t count = consumer_partition_count(server->consumer);
    struct position *positions = arena_array(arena, count, sizeof *positions);
    for (size_t i = 0; i < count; i++) {
        struct partition_status status = consumer_partition(server->consumer, i);
        const char *topic = server->pipeline->schema.tables[status.table].topic;
        positions[i] = (struct position){topic, status.partition, status.offset};
    }
    return positions;
}

/* Until then, publishing would make counts go back. */
static bool has_caught_up(struct server *server)
{
    if (server->is_in_doubt)
        return false;
    if (server->has_caught_up)
        return true;
    struct arena arena = {0};
    server->has_caught_up = consumer_at_end(server->consumer) ||
                            !publisher_is_behind(server->publisher, list_positions(server, &arena),
                                                 consumer_partition_count(server->consumer));
    arena_free(&arena);
    return server->has_caught_up;
}

static void fill_snapshot(void *context, struct snapshot *snapshot)
{
    struct server *server = context;
    const struct schema *schema = &server->pipeline->schema;
    snapshot->positions = list_positions(server, &snapshot->arena);
    snapshot->position_count = consumer_partition_count(server->consumer);

    struct table_report *tables =
        arena_array(&snapshot->arena, schema->table_count, sizeof *tables);
    for (size_t table = 0; table < schema->table_count; table++) {
        struct table_status status = consumer_table(server->consumer, table);
        tables[table] = (struct table_report){status.rows, status.dead_letters, status.lag};
    }
    struct report report = {
        .tables = tables,
        .views = server->restoration.lineage->views,
        .checkpoint = server->checkpointer.stats,
    };
    driver_fill_snapshot(server->driver, &report, snapshot);
}

static bool maintain(struct server *server, struct error *error)
{
    if (!consumer_maintain(server->consumer, error))
        return false;
    enum resync_result result = resync_if_in_doubt(server->driver, server->consumer, error);
    server->is_in_doubt = result != RESYNC_DONE;
    return result != RESYNC_FAILED;
}

static bool between_ticks(struct server *server, struct error *error)
{
    if (!maintain(server, error) || !publisher_check(server->publisher, error))
        return false;
    if (has_caught_up(server))
        driver_publish(server->publisher, fill_snapshot, server);
    if (clock_seconds() >= server->commit_due) {
        consumer_commit(server->consumer);
        server->commit_due = clock_seconds() + COMMIT_SECONDS;
    }
    return checkpoint_when_due(server, error);
}

/* A tick over more rows costs less for each, so the backlog of the start gets fewer of them. */
static double next_interval(const struct server *server)
{
    double interval = server->options.interval;
    if (consumer_at_end(server->consumer))
        return interval;
    return fmax(interval, fmin(CATCH_UP_INTERVALS * interval, CATCH_UP_SECONDS_MAX));
}

static bool consume(struct server *server, struct error *error)
{
    double interval = server->options.interval;
    for (;;) {
        enum read_result result = driver_pump(server->driver, interval, error);
        interval = next_interval(server);
        if (result == READ_FAILED)
            return false;
        driver_tick(server->driver);
        driver_log_failed_rows(server->driver);
        if (result == READ_END || stop_requested())
            return maintain(server, error);
        if (!between_ticks(server, error))
            return false;
    }
}

/* The checkpoint is written while the last snapshot is, and is kept even if Redis is away. */
static bool finish(struct server *server, struct error *error)
{
    struct error superseded;
    checkpointer_finish(&server->checkpointer, &superseded);
    if (!begin_checkpoint(server, error))
        return false;
    bool published = !has_caught_up(server) ||
                     driver_publish_last(server->publisher, fill_snapshot, server, error);
    if (!checkpointer_finish(&server->checkpointer, error))
        return false;
    consumer_commit(server->consumer);
    return published;
}

static bool serve_in_cluster(struct server *server, struct error *error)
{
    struct cluster_options options = {
        .driver = server->options,
        .source = server->source,
        .redis_url = flag_text(server->arguments, "redis"),
        .state = flag_text(server->arguments, "state"),
        .checkpoint_interval = server->checkpoint_interval,
        .exits_at_end = flag_given(server->arguments, "exit-at-end"),
    };
    return http_start(server->http, server->pipeline->schema.name, HTTP_BESIDE_ENGINE, error) &&
           cluster_serve(server->pipeline, &options, error);
}

static enum exit_status serve(const struct arguments *arguments, struct error *error)
{
    struct server server = {.arguments = arguments};
    server.pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!server.pipeline)
        return EXIT_FAILED;

    enum exit_status status =
        read_flags(&server, error) ? http_open(arguments, &server.http, error) : EXIT_USAGE;
    if (status == EXIT_DONE) {
        stop_on_signal();
        bool ok = flag_given(arguments, "cluster")
                      ? serve_in_cluster(&server, error)
                      : start(&server, error) && consume(&server, error) && finish(&server, error);
        status = ok ? EXIT_DONE : EXIT_FAILED;
    }
    http_close(server.http);
    publisher_stop(server.publisher);
    driver_destroy(server.driver);
    outage_watch_stop(server.outage_watch);
    consumer_close(server.consumer);
    checkpoint_close(server.restoration.checkpoint);
    checkpointer_close(&server.checkpointer);
    pipeline_destroy(server.pipeline);
    return status;
}

static const struct flag FLAGS[] = {
    FLAG_BROKERS,
    FLAG_REDIS,
    {"state", "DIR", "where checkpoints are kept; required without --cluster", "TALLY_STATE", NULL},
    {"cluster", NULL, "share the work with other instances, and keep state in Kafka", NULL, NULL},
    {"interval", "TIME", "between snapshots", NULL, "250ms"},
    {"checkpoint-interval", "TIME", "between checkpoints", NULL, "1m"},
    {"from", "WHERE", "earliest, latest or a time, for a new pipeline", NULL, "earliest"},
    {"exit-at-end", NULL, "stop once what the topics held at the start is published", NULL, NULL},
    {"accept-data-loss", NULL, "go on although Kafka has lost or damaged records", NULL, NULL},
    {"accept-partial", NULL, "build edited views although their history is gone", NULL, NULL},
    {"accept-bad-records", NULL, "go on although nearly every record is bad", NULL, NULL},
    FLAG_HTTP,
    FLAG_HTTP_TOKEN,
    FLAG_WORKERS,
    FLAG_MEMORY_LIMIT,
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
    .details =
        "Each event counts once, whatever stops the process. SIGTERM writes a checkpoint and\n"
        "exits. After an edit, only new and changed views are built again.",
    .flags = FLAGS,
    .examples = "  tally serve shop.sql --state /var/lib/tally/shop\n"
                "  tally serve shop.sql --state state --brokers kafka:9092 --redis redis://cache\n"
                "  tally serve shop.sql --cluster --brokers kafka:9092 --redis redis://cache\n",
    .run = serve,
};
