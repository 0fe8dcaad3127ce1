/* tally serve */
#include "app/arguments/kafka_flags.h"
#include "app/arguments/runtime_flags.h"
#include "app/http/server.h"
#include "core/parse.h"
#include "runtime/cluster/cluster.h"
#include "runtime/signals.h"
#include "runtime/standalone.h"

/* What outlasts every edit of the pipeline. */
struct service {
    struct arena arena;
    const char *name;
    struct runtime_options options;
    struct http_server *http; /* NULL without --http */
};

static bool read_start(const char *from, const struct timezone *zone,
                       struct consumer_options *source, struct error *error)
{
    struct value time;
    if (strcmp(from, "earliest") == 0) {
        source->start = START_EARLIEST;
    } else if (strcmp(from, "latest") == 0) {
        source->start = START_LATEST;
    } else if (parse_value(text_of(from), type_of(TYPE_TIMESTAMP), zone, &time) == PARSE_OK) {
        source->start = START_AT_TIME;
        source->start_utc_micros = timezone_to_utc(zone, time.integer);
    } else {
        return error_set_as(error, ERROR_USAGE,
                            "--from takes earliest, latest or a time such as '2024-11-11 00:00', "
                            "not \"%s\"",
                            from);
    }
    return true;
}

static bool read_flags(struct service *service, const struct arguments *arguments,
                       const struct schema *schema, struct error *error)
{
    struct runtime_options *options = &service->options;
    options->path = arguments->operands[0];
    options->state = flag_text(arguments, "state");
    options->exits_at_end = flag_given(arguments, "exit-at-end");
    options->accepts_partial = flag_given(arguments, "accept-partial");
    if (!options->state && !flag_given(arguments, "cluster"))
        return error_set_as(error, ERROR_USAGE,
                            "serve needs --state DIR, a directory for its checkpoints");
    if (!runtime_read_flags(arguments, options, error) ||
        !flag_seconds(arguments, "checkpoint-interval", &options->checkpoint_interval, error))
        return false;
    options->source = (struct consumer_options){
        .kafka = kafka_settings_from_flags(arguments, &service->arena),
        .reader_count = options->worker_count,
        .accept_data_loss = flag_given(arguments, "accept-data-loss"),
        .accept_bad_records = flag_given(arguments, "accept-bad-records"),
    };
    return read_start(flag_text(arguments, "from"), schema->timezone, &options->source, error);
}

static bool start_http(void *context, struct error *error)
{
    struct service *service = context;
    return http_start(service->http, service->name, HTTP_BESIDE_ENGINE, error);
}

static bool serve(const struct arguments *arguments, struct error *error)
{
    reload_on_signal();
    struct pipeline *pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!pipeline)
        return false;
    struct service service = {.options = {.on_start = start_http, .context = &service}};
    service.name = arena_string(&service.arena, text_of(pipeline->schema.name));

    bool ok = read_flags(&service, arguments, &pipeline->schema, error) &&
              http_open(arguments, &service.http, error);
    if (ok) {
        stop_on_signal();
        auto run = flag_given(arguments, "cluster") ? cluster_serve : standalone_serve;
        ok = run(pipeline, &service.options, error);
    } else {
        pipeline_destroy(pipeline);
    }
    http_close(service.http);
    arena_free(&service.arena);
    return ok;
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
        "exits. SIGHUP loads the file again, and builds new and changed views beside the rest.",
    .flags = FLAGS,
    .examples = "  tally serve shop.sql --state /var/lib/tally/shop\n"
                "  tally serve shop.sql --state state --brokers kafka:9092 --redis redis://cache\n"
                "  tally serve shop.sql --cluster --brokers kafka:9092 --redis redis://cache\n",
    .run = serve,
};
