#include <inttypes.h>
#include <sys/param.h>

#include "app/command.h"
#include "app/commands/replay.h"
#include "core/calendar.h"
#include "core/clock.h"
#include "core/fold.h"
#include "core/hash.h"
#include "core/log.h"
#include "ingest/formats/encode.h"
#include "ingest/formats/record.h"
#include "runtime/intake.h"
#include "runtime/signals.h"

/* Consumers see rows only when they are committed, but each commit drains the pipe to Kafka. */
static const double BULK_COMMIT_SECONDS = 1;
static const double PACED_COMMIT_SECONDS = 0.1;
static const double PAUSE_SECONDS = 0.005;

struct sender {
    struct replay *replay;
    struct file_input *input;
    struct progress progress;
    int64_t *sent_counts; /* per table, in this run */
    int64_t sent_count;
    double started, committed;
    bool has_uncommitted_rows;
    int64_t timestamp; /* never goes back, because it orders the rows of a keyed table */

    /* Event time `first_event` was sent at `first_event_sent`. Each table starts anew. */
    const struct table_schema *timed_table;
    double first_event, first_event_sent;

    struct shipment *shipment; /* the one being read */
    const struct table_schema *table;
    struct record_encoder *encoder;
    int64_t read_count;
};

static bool send_record(struct sender *sender, struct text key, struct error *error)
{
    struct outgoing_record record = {
        .topic = sender->table->topic,
        .key = key,
        .value = record_encoder_take(sender->encoder),
        .timestamp = sender->timestamp,
    };
    if (record.value.length == 0)
        return true;
    if (record.value.length > RECORD_BYTES_MAX)
        return error_set(error, "%s: a row takes %zu bytes, and the limit of a record is %d MiB",
                         sender->shipment->source.path, record.value.length,
                         RECORD_BYTES_MAX >> 20);
    struct text seal = record_encoder_seal(sender->encoder);
    if (seal.bytes) {
        record.headers = rd_kafka_headers_new(1);
        rd_kafka_header_add(record.headers, HEADER_SEAL, -1, seal.bytes, (ssize_t)seal.length);
    }
    return producer_send(sender->shipment->producer, &record, error);
}

static bool close_batch_record(struct sender *sender, struct error *error)
{
    return send_record(sender, (struct text){0}, error);
}

static bool commit(struct sender *sender, struct error *error)
{
    if (!sender->has_uncommitted_rows)
        return true;
    struct shipment *shipment = sender->shipment;
    sender->has_uncommitted_rows = false;
    bool is_committed = close_batch_record(sender, error) &&
                        (!shipment->is_resumable ||
                         replay_log_write(shipment->producer, &shipment->entry, error)) &&
                        producer_commit(shipment->producer, error);
    sender->committed = clock_seconds();
    return is_committed;
}

static bool commit_if_due(struct sender *sender, struct error *error)
{
    if (stop_requested())
        return commit(sender, error) &&
               error_set(error, "stopped after %" PRId64 " rows", sender->sent_count);
    bool is_paced = sender->replay->rate > 0 || sender->replay->speed > 0;
    double period = is_paced ? PACED_COMMIT_SECONDS : BULK_COMMIT_SECONDS;
    progress_update(&sender->progress, sender->input, (uint64_t)sender->sent_count);
    return clock_seconds() - sender->committed < period || commit(sender, error);
}

static int64_t hash_row(const struct table_schema *table, const struct batch *batch, size_t row)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < table->column_count; i++) {
        struct vector cell = vector_slice(batch->columns[i], row, 1);
        int64_t local;
        if (table->columns[i].type.id == TYPE_TIMESTAMP) {
            local = fold_local(cell.integers[0]);
            cell.integers = &local;
        }
        if (!table->columns[i].generated)
            hash_vector(&hash, &cell, 1);
    }
    return (int64_t)hash;
}

static bool send_rows(struct sender *sender, const struct batch *batch, size_t first, size_t end,
                      struct error *error)
{
    int64_t now = clock_utc_micros() / 1000;
    sender->timestamp = MAX(now, sender->timestamp);
    for (size_t row = first; row < end;) {
        size_t next = record_encoder_add(sender->encoder, row, end);
        if (record_encoder_is_full(sender->encoder) &&
            !send_record(sender, record_encoder_key(sender->encoder, row), error))
            return false;
        row = next;
    }
    struct shipment *shipment = sender->shipment;
    int64_t count = (int64_t)(end - first);
    shipment->entry.rows_sent += count;
    shipment->entry.last_row_hash = hash_row(sender->table, batch, end - 1);
    sender->sent_counts[shipment->source.table] += count;
    sender->sent_count += count;
    sender->has_uncommitted_rows = true;
    return true;
}

/* The end of the rows from `first` on whose event time has come. */
static size_t pace_by_time(struct sender *sender, const struct batch *batch, size_t first,
                           size_t end, double now)
{
    const struct table_schema *table = sender->table;
    const struct vector *times = &batch->columns[table->time_column];
    for (size_t row = first; row < end; row++) {
        if (times->missing[row])
            continue;
        double event = (double)table_time(table, times->integers[row]) / MICROS_PER_SECOND;
        if (sender->timed_table != table) {
            sender->timed_table = table;
            sender->first_event = event;
            sender->first_event_sent = now;
        }
        if (event - sender->first_event > (now - sender->first_event_sent) * sender->replay->speed)
            return row;
    }
    return end;
}

/* The end of the rows from `first` on that may go now. */
static size_t pace(struct sender *sender, const struct batch *batch, size_t first)
{
    const struct replay *replay = sender->replay;
    double now = clock_seconds();
    size_t end = batch->row_count;
    if (sender->sent_count == 0)
        sender->started = now;
    if (replay->rate > 0) {
        double allowed = (now - sender->started) * replay->rate + 1 - (double)sender->sent_count;
        if (allowed < (double)(end - first))
            end = first + (allowed > 0 ? (size_t)allowed : 0);
    }
    if (replay->speed > 0 && sender->table->time_column != NO_COLUMN)
        end = pace_by_time(sender, batch, first, end, now);
    return end;
}

static bool fail_to_resume(const struct sender *sender, struct error *error)
{
    return error_set(error,
                     "%s no longer reads as the %" PRId64 " rows that were sent of it: go on with "
                     "the table, mask key and --rejects that its replay began with",
                     sender->shipment->source.path, sender->shipment->entry.rows_sent);
}

static bool send_batch(struct sender *sender, const struct batch *batch, struct error *error)
{
    const struct replay_entry *entry = &sender->shipment->entry;
    size_t row = (size_t)(entry->rows_sent - sender->read_count); /* those before were sent */
    sender->read_count += (int64_t)batch->row_count;
    if (row > 0 && row <= batch->row_count &&
        hash_row(sender->table, batch, row - 1) != entry->last_row_hash)
        return fail_to_resume(sender, error);

    record_encoder_use(sender->encoder, batch);
    while (row < batch->row_count) {
        size_t end = pace(sender, batch, row);
        if ((end > row && !send_rows(sender, batch, row, end, error)) ||
            !commit_if_due(sender, error))
            return false;
        if (end < batch->row_count)
            clock_sleep(PAUSE_SECONDS);
        row = end;
    }
    /* A pipe may now fall silent for long. */
    return sender->shipment->is_resumable || close_batch_record(sender, error);
}

static bool leave_shipment(struct sender *sender, struct error *error)
{
    if (sender->shipment && sender->read_count < sender->shipment->entry.rows_sent)
        return fail_to_resume(sender, error);
    return commit(sender, error);
}

static void enter_shipment(struct sender *sender, struct shipment *shipment)
{
    const struct table_schema *table =
        &sender->replay->pipeline->schema.tables[shipment->source.table];
    record_encoder_destroy(sender->encoder);
    sender->encoder = record_encoder_create(table);
    sender->shipment = shipment;
    sender->table = table;
    sender->read_count = 0;
}

static bool send_all(struct sender *sender, struct intake *intake, struct error *error)
{
    for (;;) {
        size_t table;
        const struct batch *batch;
        enum read_result result = intake_next(intake, &table, &batch, error);
        if (result == READ_END)
            return leave_shipment(sender, error);
        if (result == READ_FAILED) {
            /* A pipe cannot be read again, so keep what came before the bad row. */
            struct error ignored;
            commit(sender, &ignored);
            return false;
        }
        if (result == READ_BATCH) {
            struct shipment *shipment =
                &sender->replay->shipments[file_input_source(sender->input, 0)];
            if (shipment != sender->shipment) {
                if (!leave_shipment(sender, error))
                    return false;
                enter_shipment(sender, shipment);
            }
            if (!send_batch(sender, batch, error))
                return false;
        }
        if (!commit_if_due(sender, error))
            return false;
    }
}

/* In transactions of their own. Kafka begins one only when consumers can see all of the one
 * before, so once replay has ended, every row is there to read. */
static bool mark_finished(struct replay *replay, struct error *error)
{
    for (size_t i = 0; i < replay->shipment_count; i++) {
        struct shipment *shipment = &replay->shipments[i];
        shipment->entry.is_finished = true;
        if (shipment->is_resumable &&
            !replay_log_write(shipment->producer, &shipment->entry, error))
            return false;
    }
    for (size_t i = 0; i < replay->pipeline->schema.table_count; i++) {
        if (replay->producers[i] && !producer_commit(replay->producers[i], error))
            return false;
    }
    return true;
}

static void report(const struct sender *sender)
{
    const struct replay *replay = sender->replay;
    const struct schema *schema = &replay->pipeline->schema;
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table_schema *table = &schema->tables[i];
        struct file_counts counts = file_input_counts(sender->input, i);
        if (counts.bytes > 0 || sender->sent_counts[i] > 0)
            log_info("%s: sent %" PRId64 " rows to topic %s", table->name, sender->sent_counts[i],
                     table->topic);
        if (counts.rejects > 0)
            log_warning("%s: set %" PRIu64 " bad rows aside in %s", table->name, counts.rejects,
                        replay->rejects_path);
    }
}

bool replay_send(struct replay *replay, struct error *error)
{
    const struct schema *schema = &replay->pipeline->schema;
    struct file_list files = {
        .sources = arena_array(&replay->arena, replay->shipment_count, sizeof *files.sources),
        .count = replay->shipment_count,
    };
    for (size_t i = 0; i < files.count; i++)
        files.sources[i] = replay->shipments[i].source;
    struct file_options options = {.reader_count = 1, .rejects_path = replay->rejects_path};
    struct sender sender = {
        .replay = replay,
        .input = file_input_open(schema, files, options, error),
        .progress = progress_start(),
        .sent_counts = arena_array(&replay->arena, schema->table_count, sizeof(int64_t)),
        .committed = clock_seconds(),
    };
    if (!sender.input)
        return false;
    if (file_list_is_regular(files))
        stop_on_signal();

    struct strays *strays = strays_create(&replay->pipeline->plan, files);
    struct intake *intake =
        intake_create(&replay->pipeline->plan, file_input_reader(sender.input, 0), strays);
    bool is_sent = send_all(&sender, intake, error) && mark_finished(replay, error);
    progress_finish(&sender.progress);
    if (is_sent)
        report(&sender);
    else if (sender.shipment && sender.shipment->is_resumable)
        log_info("to go on, run the same command again: no row is sent twice");
    else if (sender.shipment)
        log_info("%" PRId64 " rows of %s were handed to Kafka", sender.shipment->entry.rows_sent,
                 sender.shipment->source.path);
    intake_destroy(intake);
    strays_destroy(strays);
    record_encoder_destroy(sender.encoder);
    file_input_destroy(sender.input);
    return is_sent;
}
