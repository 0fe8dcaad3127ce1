/* Runs a pipeline's engine over a script, with no files, broker or Redis:
 *
 *     differential PIPELINE.sql WORKERS [TURN ...] < SCRIPT
 *
 *     put TABLE TIMESTAMP PARTITION OFFSET JSON      a record; TABLE is an index
 *     delete TABLE TIMESTAMP PARTITION OFFSET KEY    a tombstone
 *     push                                           hands the records so far to the next worker
 *     tick NOW                                       pushes, ticks, and prints a line per view
 *     restart WORKERS                                after a tick, moves the state to a new engine
 *     end                                            says that the next tick is the last
 *
 * With a TURN for each table, the script must give the tables one after another, as `run` does.
 *
 * A view's line is a JSON array: how many rows failed, then each row. Before printing it, the
 * driver checks that the changes taken so far add up to those rows. A row that fails a screen is
 * left out, and named on standard error: TABLE OFFSET CAUSE. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "aggregators/engine.h"
#include "aggregators/exchange.h"
#include "core/decay.h"
#include "core/format.h"
#include "core/log.h"
#include "ingest/formats/record.h"
#include "sql/lineage.h"
#include "sql/optimiser/optimise.h"
#include "sql/optimiser/screen.h"
#include "sql/pipeline.h"
#include "state/checkpoint/checkpoint.h"
#include "state/tables/bag.h"

struct driver {
    const struct schema *schema;
    const struct plan *plan;
    struct pool *pool;
    struct engine *engine;
    struct record_decoder **decoders; /* one per table */
    struct bag *changes;              /* one per view: the sum of all that were taken */
    struct faults faults;
    size_t pushes;
};

static void drop_faults(struct driver *driver, size_t table, struct batch *batch)
{
    uint16_t kept[BATCH_ROWS];
    size_t count = 0;
    for (size_t row = 0; row < batch->row_count; row++) {
        const char *cause = driver->faults.causes[row];
        if (cause)
            fprintf(stderr, "%s %" PRId64 " %s\n", driver->schema->tables[table].name,
                    record_decoder_place(driver->decoders[table], row).offset, cause);
        else
            kept[count++] = (uint16_t)row;
    }
    batch_keep_rows(batch, kept, count);
    faults_clear(&driver->faults);
}

static void push(struct driver *driver)
{
    for (size_t table = 0; table < driver->schema->table_count; table++) {
        for (struct batch *batch; (batch = record_decoder_take(driver->decoders[table]));) {
            size_t worker = driver->pushes++ % pool_size(driver->pool);
            if (engine_push(driver->engine, worker, (struct engine_table){.index = table}, batch,
                            &driver->faults))
                continue;
            drop_faults(driver, table, batch);
            if (!engine_push(driver->engine, worker, (struct engine_table){.index = table}, batch,
                             &driver->faults))
                log_fatal("a row failed a screen that it had passed");
        }
    }
}

static int64_t take_number(char **line)
{
    return strtoll(*line, line, 10);
}

static void add_record(struct driver *driver, char *line, bool is_tombstone)
{
    struct record_decoder *decoder = driver->decoders[take_number(&line)];
    struct record record = {.is_tombstone = is_tombstone};
    record.timestamp = take_number(&line);
    record.partition = take_number(&line);
    record.offset = take_number(&line);
    *(is_tombstone ? &record.key : &record.value) = text_trim(text_of(line));

    if (!record_decoder_has_room(decoder))
        push(driver);
    struct error error;
    if (!record_decode(decoder, &record, &error))
        log_fatal("%s", error.message);
}

/* Frees the rows. Returns false if a row came twice, or with no weight. */
static bool move_rows(struct bag *bag, struct rowset *rows)
{
    struct buffer key = {0};
    for (size_t i = 0; i < rows->batch_count; i++) {
        const struct batch *batch = &rows->batches[i];
        for (size_t row = 0; row < batch->row_count; row++) {
            key.length = 0;
            for (size_t column = 0; column < batch->column_count; column++) {
                const struct vector *vector = &batch->columns[column];
                ordered_write(&key, vector->storage, ASCENDING, vector_get(vector, row));
            }
            bag_add(bag, buffer_text(&key), batch->weights[row]);
        }
    }
    bool all_distinct = bag_size(bag) == rows->row_count;
    buffer_free(&key);
    rowset_free(rows);
    return all_distinct;
}

/* Returns the view's rows, which the caller frees. */
static struct bag read_and_check(struct driver *driver, size_t view)
{
    const char *name = driver->schema->views[view].name;
    struct rowset rows = {0};
    struct bag taken = {0};
    engine_take_changes(driver->engine, view, &rows);
    if (!move_rows(&taken, &rows))
        log_fatal("%s: a change came twice, or changed nothing", name);
    bag_merge(&driver->changes[view], &taken);

    struct bag current = {0};
    engine_read_view(driver->engine, view, &rows);
    move_rows(&current, &rows);

    struct buffer read = {0};
    struct buffer summed = {0};
    bag_save(&current, &read);
    bag_save(&driver->changes[view], &summed);
    if (!text_equal(buffer_text(&read), buffer_text(&summed)))
        log_fatal("%s: the changes do not add up to the view", name);
    buffer_free(&read);
    buffer_free(&summed);
    return current;
}

/* JSON, but with Python's spellings of the doubles that JSON lacks. */
static void write_value(struct driver *driver, struct buffer *out, struct type type,
                        struct value value)
{
    if (type.id == TYPE_DECAYED && !value.is_null) {
        int64_t now = engine_stream_time(driver->engine, type.decay->table);
        value.real = decay_value_at(type.decay, value.wide, decay_time(type.decay, now));
        type = type_of(TYPE_DOUBLE);
    }
    /* As DuckDB hands them to Python. */
    if (type.id == TYPE_JSON || type.id == TYPE_FLOAT)
        type = type_of(type.id == TYPE_JSON ? TYPE_TEXT : TYPE_DOUBLE);
    if (value.is_null || type_storage(type) != STORAGE_REAL || isfinite(value.real))
        format_json(out, type, value);
    else if (isnan(value.real))
        buffer_append_string(out, "NaN");
    else
        buffer_append_string(out, value.real > 0 ? "Infinity" : "-Infinity");
}

static void write_row(struct driver *driver, struct buffer *out, const struct view_schema *view,
                      struct text row)
{
    struct arena arena = {0};
    for (size_t i = 0; i < view->visible_count; i++) {
        struct type type = view->columns[i].type;
        buffer_append_string(out, i == 0 ? ",[" : ",");
        write_value(driver, out, type, ordered_read(&row, type_storage(type), ASCENDING, &arena));
    }
    buffer_append_byte(out, ']');
    arena_free(&arena);
}

static void print_view(struct driver *driver, size_t view)
{
    struct bag rows = read_and_check(driver, view);
    struct buffer line = {0};
    buffer_printf(&line, "[%" PRId64, engine_failed_rows(driver->engine, view, NULL));

    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(&rows); bag_next(&cursor, &entry);) {
        if (entry.count < 0)
            log_fatal("%s: a row has a negative weight", driver->schema->views[view].name);
        for (int64_t copy = 0; copy < entry.count; copy++)
            write_row(driver, &line, &driver->schema->views[view], entry.key);
    }
    printf("%s]\n", buffer_string(&line));
    buffer_free(&line);
    bag_free(&rows);
}

static void tick(struct driver *driver, char *line)
{
    push(driver);
    engine_tick(driver->engine, take_number(&line));
    for (size_t view = 0; view < driver->schema->view_count; view++)
        print_view(driver, view);
}

static void start(struct driver *driver, char *workers)
{
    driver->pool = pool_create((size_t)take_number(&workers));
    driver->engine = engine_create(driver->plan, NULL, driver->pool);
}

static void stop(struct driver *driver)
{
    for (size_t view = 0; view < driver->schema->view_count; view++)
        bag_free(&driver->changes[view]);
    engine_destroy(driver->engine);
    pool_destroy(driver->pool);
}

static void restart(struct driver *driver, char *workers)
{
    struct buffer shards[SHARD_COUNT] = {0};
    for (size_t shard = 0; shard < SHARD_COUNT; shard++)
        shard_save(engine_ops(driver->engine), shard, &shards[shard]);
    stop(driver);
    start(driver, workers);
    for (size_t shard = 0; shard < SHARD_COUNT; shard++) {
        if (!shard_load(engine_ops(driver->engine), shard, buffer_text(&shards[shard])))
            log_fatal("shard %zu does not load", shard);
        buffer_free(&shards[shard]);
    }
}

static void run_script(struct driver *driver)
{
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, stdin) > 0) {
        char *rest = line;
        const char *command = strsep(&rest, " \n");
        if (strcmp(command, "put") == 0 || strcmp(command, "delete") == 0)
            add_record(driver, rest, command[0] == 'd');
        else if (strcmp(command, "push") == 0)
            push(driver);
        else if (strcmp(command, "tick") == 0)
            tick(driver, rest);
        else if (strcmp(command, "restart") == 0)
            restart(driver, rest);
        else if (strcmp(command, "end") == 0)
            engine_end_input(driver->engine);
        else
            log_fatal("unknown command %s", command);
    }
    free(line);
}

static void destroy_decoder(void *decoder)
{
    record_decoder_destroy(decoder);
}

int main(int argc, char **argv)
{
    if (argc < 3)
        log_fatal("usage: differential PIPELINE.sql WORKERS [TURN ...] < SCRIPT");
    struct error error;
    struct pipeline *pipeline = pipeline_load(argv[1], NULL, &error);
    if (!pipeline)
        log_fatal("%s", error.message);
    for (size_t i = 0; i < pipeline->schema.table_count && i + 3 < (size_t)argc; i++)
        pipeline->schema.tables[i].turn = (size_t)take_number(&argv[i + 3]);
    if (argc > 3) { /* as `run` does */
        pipeline_optimise(pipeline, NULL);
        plan_add_screens(&pipeline->arena, &pipeline->plan);
    } else if (!lineage_plan(pipeline, (struct saved_lineage){0}, &error)) {
        log_fatal("%s", error.message);
    }
    plan_settle(&pipeline->plan);

    const struct schema *schema = &pipeline->schema;
    struct arena *arena = &pipeline->arena;
    struct driver driver = {
        .schema = schema,
        .plan = &pipeline->plan,
        .decoders = arena_array(arena, schema->table_count, sizeof(struct record_decoder *)),
        .changes = arena_array(arena, schema->view_count, sizeof(struct bag)),
    };
    for (size_t i = 0; i < schema->table_count; i++) {
        driver.decoders[i] = record_decoder_create(&schema->tables[i], RECORD_JSON, &error);
        if (!driver.decoders[i])
            log_fatal("%s", error.message);
        arena_defer(arena, destroy_decoder, driver.decoders[i]);
    }

    start(&driver, argv[2]);
    run_script(&driver);
    stop(&driver);
    arena_free(&driver.faults.arena);
    pipeline_destroy(pipeline);
    return 0;
}
