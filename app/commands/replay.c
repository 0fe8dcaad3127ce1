#include "app/commands/replay.h"

#include <stdatomic.h>

#include "app/arguments/inputs.h"
#include "app/arguments/kafka_flags.h"
#include "app/terminal/progress.h"
#include "core/pool.h"
#include "runtime/intake.h"

enum { PARTITIONS_MAX = 10000 };

struct inspection {
    const struct plan *plan;
    struct file_input *input;
    struct strays *strays;
    struct progress progress;
    _Atomic uint64_t row_count;
    atomic_bool has_failed;
    struct error *error;
};

static void inspect_rows(void *context, size_t task, size_t worker)
{
    struct inspection *inspection = context;
    struct intake *intake = intake_create(
        inspection->plan, file_input_reader(inspection->input, task), inspection->strays);
    struct error error;
    enum read_result result = READ_IDLE;
    while (result == READ_IDLE || result == READ_BATCH) {
        size_t table;
        const struct batch *batch;
        result = intake_next(intake, &table, &batch, &error);
        if (result == READ_BATCH)
            inspection->row_count += batch->row_count;
        if (worker == 0)
            progress_update(&inspection->progress, inspection->input, inspection->row_count);
    }
    if (result == READ_FAILED && !atomic_exchange(&inspection->has_failed, true))
        *inspection->error = error;
    intake_destroy(intake);
}

/* Reads the regular files through, so that a bad row is found while nothing has been sent. */
static bool check_files(struct replay *replay, struct error *error)
{
    struct file_list files = {
        .sources = arena_array(&replay->arena, replay->shipment_count, sizeof *files.sources),
    };
    for (size_t i = 0; i < replay->shipment_count; i++) {
        if (replay->shipments[i].is_resumable)
            files.sources[files.count++] = replay->shipments[i].source;
    }
    if (files.count == 0 || replay->rejects_path)
        return true;

    struct file_options options = {.reader_count = pool_default_size()};
    struct inspection inspection = {
        .plan = &replay->pipeline->plan,
        .input = file_input_open(&replay->pipeline->schema, files, options, error),
        .progress = progress_start(),
        .error = error,
    };
    if (!inspection.input)
        return false;
    inspection.strays = strays_create(inspection.plan, files);
    struct pool *pool = pool_create(options.reader_count);
    pool_run(pool, options.reader_count, inspect_rows, &inspection);
    pool_destroy(pool);
    progress_finish(&inspection.progress);
    strays_destroy(inspection.strays);
    file_input_destroy(inspection.input);
    return !inspection.has_failed;
}

static void list_shipments(struct replay *replay, struct file_list files)
{
    replay->shipment_count = files.count;
    replay->shipments = arena_array(&replay->arena, files.count, sizeof *replay->shipments);
    for (size_t i = 0; i < files.count; i++) {
        replay->shipments[i].source = files.sources[i];
        replay->shipments[i].is_resumable =
            file_list_is_regular((struct file_list){&files.sources[i], 1});
    }
}

/* Whatever today's views read, the topic gets every column. */
static void need_every_column(struct schema *schema)
{
    for (size_t i = 0; i < schema->table_count; i++) {
        for (size_t j = 0; j < schema->tables[i].column_count; j++)
            schema->tables[i].columns[j].needed = true;
    }
}

static bool check_speed(const struct replay *replay, struct error *error)
{
    for (size_t i = 0; i < replay->shipment_count; i++) {
        size_t table = replay->shipments[i].source.table;
        if (replay->pipeline->schema.tables[table].time_column != NO_COLUMN)
            return true;
    }
    return replay->speed == 0 ||
           error_set_as(error, ERROR_USAGE,
                        "--speed paces by event time, and no table here has a `time` option");
}

static bool replay_files(struct replay *replay, const struct arguments *arguments,
                         struct error *error)
{
    struct schema *schema = &replay->pipeline->schema;
    struct file_list files;
    /* Asking for one file again must not double the other tables. */
    bool use_defaults = !replay->again || arguments->operand_count == 1;
    if (!inputs_resolve(schema, arguments->operands + 1, arguments->operand_count - 1, use_defaults,
                        &replay->arena, &files, error))
        return false;
    need_every_column(schema);
    list_shipments(replay, files);
    if (!check_speed(replay, error))
        return false;

    replay->producers = arena_array(&replay->arena, schema->table_count, sizeof(struct producer *));
    replay->plain_producer = producer_open(&replay->kafka, NULL, error);
    bool is_sent = replay->plain_producer && check_files(replay, error) &&
                   replay_plan(replay, error) && replay_send(replay, error);
    for (size_t i = 0; i < schema->table_count; i++)
        producer_close(replay->producers[i]);
    producer_close(replay->plain_producer);
    return is_sent;
}

static bool run_replay(const struct arguments *arguments, struct error *error)
{
    struct replay replay = {
        .rejects_path = flag_text(arguments, "rejects"),
        .again = flag_given(arguments, "again"),
    };
    if (!flag_number(arguments, "rate", &replay.rate, error) ||
        !flag_number(arguments, "speed", &replay.speed, error) ||
        !flag_integer(arguments, "partitions", 1, PARTITIONS_MAX, &replay.partition_count, error))
        return false;
    replay.pipeline =
        pipeline_load(arguments->operands[0], flag_text(arguments, "pipeline"), error);
    if (!replay.pipeline)
        return false;
    replay.kafka = kafka_settings_from_flags(arguments, &replay.arena);
    bool is_sent = replay_files(&replay, arguments, error);
    pipeline_destroy(replay.pipeline);
    arena_free(&replay.arena);
    return is_sent;
}

static const struct flag FLAGS[] = {
    FLAG_BROKERS,
    {"rate", "N", "send at most N rows a second", NULL, NULL},
    {"speed", "X", "pace by event time, X times as fast as it happened", NULL, NULL},
    {"rejects", "FILE", "set bad rows aside in FILE, and go on", NULL, NULL},
    {"again", NULL, "send files that were already replayed", NULL, NULL},
    {"partitions", "N", "of the topics that it creates", NULL, "4"},
    FLAG_PIPELINE,
    FLAG_KAFKA_PROPERTY,
    FLAG_KAFKA_PROPERTIES,
    {0},
};

const struct command replay_command = {
    .name = "replay",
    .operands = "PIPELINE.sql [TABLE=FILE ...]",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "send files to Kafka, and create missing topics",
    .details = "Files are checked before any row is sent, and keyed tables go first. If a replay\n"
               "is interrupted, run it again: it goes on where it stopped, and each row arrives\n"
               "once. What comes through a pipe is neither checked first nor remembered.",
    .flags = FLAGS,
    .examples = "  tally replay shop.sql\n"
                "  tally replay shop.sql 'orders=orders-*.csv.gz' --brokers kafka1:9092\n"
                "  tally replay shop.sql orders=today.csv --speed 60\n",
    .run = run_replay,
};
