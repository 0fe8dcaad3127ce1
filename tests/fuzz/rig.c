#include "tests/fuzz/rig.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/format.h"
#include "core/hash.h"
#include "core/json.h"
#include "ingest/formats/record.h"
#include "runtime/intake.h"

#define NOW INT64_C(1709510400000000) /* 2024-03-04 */

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "does not hold: %s\n", what);
    abort();
}

struct pipeline *pipeline_of(const char *sql)
{
    struct error error = {};
    struct pipeline *pipeline = pipeline_parse(text_of(sql), "fuzz.sql", NULL, &error);
    require(pipeline, error.message);
    for (size_t i = 0; i < pipeline->schema.table_count; i++) {
        struct table_schema *table = &pipeline->schema.tables[i];
        for (size_t column = 0; column < table->column_count; column++)
            table->columns[column].needed = true;
    }
    return pipeline;
}

void inspect_batch(const struct table_schema *table, const struct batch *batch)
{
    struct buffer shown = {0};
    require(batch->row_count <= BATCH_ROWS, "a batch is no longer than BATCH_ROWS");
    for (size_t i = 0; i < batch->column_count; i++) {
        if (i < table->column_count && !table->columns[i].needed)
            continue;
        const struct vector *column = &batch->columns[i];
        for (size_t row = 0; row < batch->row_count; row++) {
            require(column->has_missing || !column->missing[row], "has_missing covers each NULL");
            format_json(&shown, table_batch_type(table, i), vector_get(column, row));
        }
    }
    require(utf8_is_valid(buffer_text(&shown)), "text is UTF-8");
    buffer_free(&shown);
}

static const char RECORD_TABLES[] =
    "SET timezone = 'Europe/Berlin';"
    "CREATE TABLE flat (a INT, b BIGINT NOT NULL, c TEXT, d DOUBLE);"
    "CREATE TABLE wide (a TINYINT, b HUGEINT, c DECIMAL(9,2), d DECIMAL(38,10), e FLOAT,"
    "                   f BOOLEAN, g DATE, h TIME, i TIMESTAMP, j JSON);"
    "CREATE TABLE nested (a INT[], b MAP(TEXT, DOUBLE), c MAP(INT, TEXT[]), d JSON[], e DATE[][]);"
    "CREATE TABLE keyed (a INT, c TEXT, b TIMESTAMP, d TEXT, PRIMARY KEY (a, c))"
    "    WITH (mask = 'c', epoch = 'ms', \"null\" = 'NA');";

void fuzz_record(enum record_format format, struct text input)
{
    static struct pipeline *pipeline;
    if (!pipeline)
        pipeline = pipeline_of(RECORD_TABLES);
    uint8_t choice;
    if (!text_take_copy(&input, &choice, 1))
        return;
    struct table_schema *table = &pipeline->schema.tables[choice % 4];
    table->columns[3].needed = !(choice & 4);
    struct record record = {.value = input, .seal = choice & 8 ? text_of("c") : (struct text){0}};
    if (choice & 16)
        record = (struct record){.key = input, .is_tombstone = true};

    struct error error = {};
    struct record_decoder *decoder = record_decoder_create(table, format, &error);
    require(decoder, error.message);
    /* Twice, because a decoder remembers the shape of the last record. */
    bool is_good = record_decode(decoder, &record, &error);
    require(is_good || !record_decoder_has_rows(decoder), "a bad record leaves no rows");
    if (record_decoder_has_room(decoder))
        require(record_decode(decoder, &record, &error) == is_good, "a verdict does not change");
    for (const struct batch *batch; (batch = record_decoder_take(decoder));)
        inspect_batch(table, batch);
    record_decoder_destroy(decoder);

    if (is_good && !record.is_tombstone) {
        struct arena arena = {0};
        size_t count;
        record_split(format, input, &arena, &count);
        arena_free(&arena);
    }
}

static void make_up_value(struct buffer *out, struct type type, uint64_t seed)
{
    unsigned small = seed % 7, large = seed % 5000;
    if (type.id == TYPE_BOOLEAN) {
        buffer_append_string(out, small % 2 ? "true" : "false");
    } else if (type.id == TYPE_BIGINT || type.id == TYPE_DOUBLE) {
        buffer_printf(out, "%u", large);
    } else if (type.id == TYPE_DATE) {
        buffer_printf(out, "\"2024-03-0%u\"", 1 + small % 3);
    } else if (type.id == TYPE_TIME) {
        buffer_printf(out, "\"0%u:30:00\"", small);
    } else if (type.id == TYPE_TIMESTAMP) {
        buffer_printf(out, "\"2024-03-0%u 0%u:00:00\"", 1 + large % 3, small);
    } else if (type.id == TYPE_TEXT) {
        buffer_printf(out, "\"%u%s\"", small, small % 2 ? "" : ", and é: too long to be inline");
    } else if (type.id == TYPE_JSON) {
        buffer_printf(out, "{\"a\":[%u,\"b\"]}", small);
    } else if (type.id == TYPE_LIST) {
        buffer_append_byte(out, '[');
        make_up_value(out, *type.element, seed);
        buffer_append_string(out, ",null]");
    } else if (type.id == TYPE_MAP) {
        buffer_append_string(out, "{\"1\":");
        make_up_value(out, *type.element, seed);
        buffer_append_byte(out, '}');
    } else {
        buffer_printf(out, "%d", (int)small - 2);
    }
}

static void make_up_record(struct buffer *out, const struct table_schema *table, size_t number)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < table->column_count; i++) {
        uint64_t seed = hash_combine(number + 1, i);
        if (table->columns[i].generated || seed % 11 == 0)
            continue;
        if (out->length > 1)
            buffer_append_byte(out, ',');
        format_json_string(out, text_of(table->columns[i].name));
        buffer_append_byte(out, ':');
        make_up_value(out, table->columns[i].type, seed);
    }
    buffer_append_byte(out, '}');
}

/* A reader of made-up rows. It passes over those that the table refuses. */
struct source {
    struct reader reader;
    const struct schema *schema;
    size_t table, next, end;
    struct record_decoder *decoder;
};

static enum read_result next_rows(struct reader *reader, size_t *table, struct batch **batch,
                                  struct error *error)
{
    struct source *source = (struct source *)reader;
    *table = source->table;
    while (!(*batch = record_decoder_take(source->decoder))) {
        if (source->next == source->end)
            return READ_END;
        for (; source->next < source->end && record_decoder_has_room(source->decoder);
             source->next++) {
            struct buffer json = {0};
            make_up_record(&json, &source->schema->tables[*table], source->next);
            struct record record = {.value = buffer_text(&json), .offset = (int64_t)source->next};
            record_decode(source->decoder, &record, error);
            buffer_free(&json);
        }
    }
    return READ_BATCH;
}

static bool drop_row(struct reader *reader, size_t row, const char *cause, struct error *error)
{
    (void)reader, (void)row, (void)cause, (void)error;
    return true;
}

struct rig rig_create(const struct plan *plan)
{
    struct pool *pool = pool_create(1);
    return (struct rig){plan, pool, engine_create(plan, NULL, pool)};
}

void rig_destroy(struct rig *rig)
{
    engine_destroy(rig->engine);
    pool_destroy(rig->pool);
}

void rig_feed(struct rig *rig, size_t first, size_t count)
{
    const struct schema *schema = rig->plan->schema;
    for (size_t table = 0; table < schema->table_count; table++) {
        struct error error;
        struct source source = {{.next = next_rows, .reject = drop_row},
                                schema,
                                table,
                                first,
                                first + count,
                                record_decoder_create(&schema->tables[table], RECORD_JSON, &error)};
        if (!source.decoder)
            continue;
        struct strays *strays = strays_create(rig->plan, (struct file_list){0});
        struct intake *intake = intake_create(rig->plan, &source.reader, strays);
        const struct batch *batch;
        for (size_t index; intake_next(intake, &index, &batch, &error) == READ_BATCH;)
            engine_push(rig->engine, 0, (struct engine_table){.index = index}, batch, NULL);
        intake_destroy(intake);
        strays_destroy(strays);
        record_decoder_destroy(source.decoder);
    }
    engine_tick(rig->engine, NOW);
}

static uint64_t hash_rows(const struct view_schema *view, const struct batch *batch)
{
    uint64_t sum = 0;
    struct buffer shown = {0};
    for (size_t row = 0; row < batch->row_count; row++) {
        shown.length = 0;
        for (size_t i = 0; i < view->visible_count; i++) {
            if (view->columns[i].type.id != TYPE_DECAYED)
                format_json(&shown, view->columns[i].type, vector_get(&batch->columns[i], row));
        }
        require(batch->weights[row] > 0, "a view's rows have positive weights");
        sum += hash_text(buffer_text(&shown), 0) * (uint64_t)batch->weights[row];
    }
    buffer_free(&shown);
    return sum;
}

uint64_t rig_read(struct rig *rig)
{
    const struct schema *schema = rig->plan->schema;
    uint64_t sum = 0;
    for (size_t view = 0; view < schema->view_count; view++) {
        if (!schema->views[view].publish)
            continue;
        struct rowset rows = {0};
        engine_read_view(rig->engine, view, &rows);
        for (size_t i = 0; i < rows.batch_count; i++)
            sum += hash_rows(&schema->views[view], &rows.batches[i]);
        rowset_free(&rows);
    }
    return sum;
}
