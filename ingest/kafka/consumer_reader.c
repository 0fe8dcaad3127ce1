/* One worker's reader: takes messages from the consumer's queue, and decodes them into batches. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/thread.h"
#include "ingest/formats/record.h"
#include "ingest/kafka/consumer_parts.h"

enum { WAIT_MILLIS = 10, HELD_MESSAGES_MAX = BATCH_ROWS, HELD_BYTES_MAX = 256 << 10 };

/* A message, or one row of it, for one table. */
struct job {
    const rd_kafka_message_t *message;
    struct table_feed *feed;
    struct text value;
    int64_t timestamp;
    int64_t row; /* as in struct letter_origin */
};

struct topic_reader {
    struct reader reader;
    struct consumer *consumer;
    struct record_decoder **decoders; /* one per feed */
    struct table_feed *feed;          /* whose rows are being given out */

    /* Held until their rows have all been given, because one may yet be rejected. */
    rd_kafka_message_t *messages[HELD_MESSAGES_MAX];
    size_t message_count;
    struct job *jobs;
    size_t job_count, job_capacity, next_job;

    int64_t earliest_millis; /* of the timestamps of the jobs last decoded */

    struct arena pieces;
    const struct job *split_job; /* the batch record last cut into rows, or NULL */
    struct text *split_rows;
};

static struct record_decoder *decoder_of(const struct topic_reader *reader,
                                         const struct table_feed *feed)
{
    return reader->decoders[feed - reader->consumer->feeds];
}

static struct letter_origin origin_of(const struct job *job)
{
    struct letter_origin origin = feed_origin_of(job->feed, job->message);
    origin.row = job->row;
    return origin;
}

static inline void add_job(struct topic_reader *reader, struct job job)
{
    if (reader->job_count == reader->job_capacity)
        reader->jobs =
            memory_grow(reader->jobs, &reader->job_capacity, reader->job_count + 1, sizeof job);
    reader->jobs[reader->job_count++] = job;
}

/* Leaves out the record, or those of its rows, that its dead letters rule out. */
static void add_jobs_with_history(struct topic_reader *reader, struct job job,
                                  struct letter_index history)
{
    struct text *rows = NULL;
    size_t row_count = 0;
    for (size_t i = 0; i < history.count; i++) {
        struct letter_entry *entry = &history.entries[i];
        if (entry->origin.timestamp != job.timestamp ||
            feed_takes_original(reader->consumer, job.feed, entry))
            continue;
        if (entry->origin.row <= 0)
            return;
        if (!rows)
            rows = record_split(job.feed->table->format, job.value, &reader->pieces, &row_count);
        if ((size_t)entry->origin.row <= row_count)
            rows[entry->origin.row - 1].bytes = NULL;
    }
    if (!rows) {
        add_job(reader, job);
        return;
    }
    for (size_t i = 0; i < row_count; i++) {
        job.value = rows[i];
        job.row = (int64_t)i + 1;
        if (job.value.bytes)
            add_job(reader, job);
    }
}

static void advance(struct consumer *consumer, struct feed_partition *partition, int64_t next)
{
    if (partition->position.next < partition->goal && next >= partition->goal)
        consumer->behind_count--;
    partition->position.next = next;
}

static void accept_record(struct topic_reader *reader, struct table_feed *feed,
                          struct feed_partition *partition, const rd_kafka_message_t *message)
{
    struct partition_position *position = &partition->position;
    struct job job = {
        .message = message,
        .feed = feed,
        .value = kafka_value(message),
        .timestamp = rd_kafka_message_timestamp(message, NULL),
    };
    advance(reader->consumer, partition, message->offset + 1);
    position->taken_count++;
    position->newest_time = MAX(position->newest_time, job.timestamp);
    if (position->oldest == NO_WITNESS)
        witness_as_oldest(position, message);

    if (feed->letters.count > 0)
        add_jobs_with_history(
            reader, job,
            letter_index_of_record(feed->letters, message->partition, message->offset));
    else
        add_job(reader, job);
}

/* A batch's checksum does not cover its offset. */
static bool refuse_disorder(const struct table_feed *feed, const rd_kafka_message_t *message,
                            struct error *error)
{
    return error_set(error,
                     "topic %s, partition %d: offset %" PRId64 " follows offset %" PRId64
                     ", so the broker's log is damaged. Make a sound replica the leader, or "
                     "restore the segment, and nothing is lost",
                     feed->table->topic, message->partition, message->offset,
                     feed->partitions[message->partition].position.next - 1);
}

/* Takes records of one partition, or the news of its end. They come in order, so an offset that is
 * skipped held nothing: a transaction's marker, or a record that was aborted or compacted away. */
static bool accept_run(struct topic_reader *reader, struct table_feed *feed,
                       rd_kafka_message_t *const *run, size_t count, struct error *error)
{
    struct consumer *consumer = reader->consumer;
    const rd_kafka_message_t *last = run[count - 1];
    struct feed_partition *partition = &feed->partitions[last->partition];
    if (partition->broker == NO_BROKER)
        partition->broker = rd_kafka_message_broker_id(run[0]);
    if (partition->broker != rd_kafka_message_broker_id(last)) {
        consumer->needs_review = true;
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        const rd_kafka_message_t *message = run[i];
        if (message->offset > partition->position.next)
            compaction_note_gap(consumer, partition, message->offset);
        if (message->offset < partition->position.next) {
            /* Another table of the same topic may be further behind. */
            if (!message->err && partition->position.next > partition->fetched_from)
                return refuse_disorder(feed, message, error);
        } else if (message->err ||
                   (consumer->is_rebuilding && message->offset >= partition->goal)) {
            advance(consumer, partition, message->offset);
        } else {
            accept_record(reader, feed, partition, message);
        }
    }
    if (!last->err && !consumer->is_rebuilding && last->offset + 1 == partition->position.next)
        witness_as_last(&partition->position, last);
    return true;
}

static bool is_for_feed(const rd_kafka_message_t *message, const struct table_feed *feed)
{
    return feed->topic == message->rkt && (size_t)message->partition < feed->partition_count;
}

static bool heed_error(struct consumer *consumer, const rd_kafka_message_t *message,
                       struct error *error)
{
    if (kafka_is_damage(message->err)) {
        for (size_t i = 0; i < consumer->feed_count; i++) {
            if (is_for_feed(message, &consumer->feeds[i]))
                consumer->feeds[i].partitions[message->partition].has_met_damage = true;
        }
        consumer->needs_review = true;
        return true;
    }
    const char *topic = message->rkt ? rd_kafka_topic_name(message->rkt) : "(none)";
    switch (message->err) {
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC:
    case RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION:
        consumer->needs_review = true;
        return true;
    /* After these, librdkafka would skip records, or try for ever. */
    case RD_KAFKA_RESP_ERR__FATAL:
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        consumer->needs_review = true;
        return kafka_fail(consumer->client, message->err, error, "read topic %s, partition %d",
                          topic, message->partition);
    default:
        log_warning("Kafka: %s", rd_kafka_message_errstr(message));
        return true;
    }
}

/* How many messages, from the first on, are records of one partition. Any other stands alone. */
static size_t measure_run(rd_kafka_message_t *const *messages, size_t count)
{
    const rd_kafka_message_t *first = messages[0];
    size_t length = 1;
    while (!first->err && length < count && !messages[length]->err &&
           messages[length]->rkt == first->rkt && messages[length]->partition == first->partition)
        length++;
    return length;
}

/* Once a review is due, the rest is dropped: the review fetches it again if it still counts. */
static bool accept_messages(struct topic_reader *reader, struct error *error)
{
    struct consumer *consumer = reader->consumer;
    if (reader->message_count > 0 && consumer_was_interrupted(consumer))
        consumer->needs_review = true;
    bool is_good = true;
    for (size_t i = 0, length; is_good && i < reader->message_count && !consumer->needs_review;
         i += length) {
        rd_kafka_message_t *const *run = reader->messages + i;
        length = measure_run(run, reader->message_count - i);
        if (run[0]->err && run[0]->err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
            is_good = heed_error(consumer, run[0], error);
            continue;
        }
        for (size_t j = 0; is_good && j < consumer->feed_count; j++) {
            if (is_for_feed(run[0], &consumer->feeds[j]))
                is_good = accept_run(reader, &consumer->feeds[j], run, length, error);
        }
    }
    return is_good;
}

/* librdkafka waits for as many messages as it is asked for, so only the first is waited for. The
 * steps then double, which keeps a take small when its records turn out large. */
static void dequeue(struct topic_reader *reader, int wait_millis)
{
    rd_kafka_queue_t *queue = reader->consumer->queue;
    size_t byte_count = 0;
    while (reader->message_count < HELD_MESSAGES_MAX && byte_count < HELD_BYTES_MAX) {
        size_t held = reader->message_count;
        rd_kafka_message_t **into = reader->messages + held;
        size_t wanted = held ? held : 1;
        ssize_t got = rd_kafka_consume_batch_queue(queue, held ? 0 : wait_millis, into, wanted);
        for (ssize_t i = 0; i < got; i++, reader->message_count++)
            byte_count += into[i]->len;
        if (got < (ssize_t)wanted)
            return;
    }
    reader->consumer->has_backlog = true;
}

static void release_messages(struct topic_reader *reader)
{
    for (size_t i = 0; i < reader->message_count; i++)
        rd_kafka_message_destroy(reader->messages[i]);
    reader->message_count = reader->job_count = reader->next_job = 0;
    reader->split_job = NULL;
    arena_reset(&reader->pieces);
}

static bool take_messages(struct topic_reader *reader, struct error *error)
{
    struct consumer *consumer = reader->consumer;
    release_messages(reader);
    if (consumer->needs_review || letter_box_is_full(consumer->letter_box)) {
        clock_sleep(WAIT_MILLIS / 1000.0);
        return true;
    }
    int64_t deadline = clock_utc_micros() + WAIT_MILLIS * INT64_C(1000);
    if (!thread_lock_by(&consumer->lock, deadline))
        return true;
    int64_t left = (deadline - clock_utc_micros()) / 1000;
    if (!consumer->needs_review)
        dequeue(reader, left < 0 || left > WAIT_MILLIS ? 0 : (int)left);
    bool is_good = accept_messages(reader, error);
    pthread_mutex_unlock(&consumer->lock);
    return is_good;
}

static void set_aside(struct topic_reader *reader, const struct job *job, const char *cause)
{
    struct consumer *consumer = reader->consumer;
    feed_note_failure(consumer, job->feed, origin_of(job), cause);
    if (!consumer->is_rebuilding)
        letter_box_add(consumer->letter_box, origin_of(job), job->message, job->value, cause);
}

static void decode_job(struct topic_reader *reader, size_t index, struct record_decoder *decoder)
{
    const struct job *job = &reader->jobs[index];
    const rd_kafka_message_t *message = job->message;
    struct record record = {
        .value = job->value,
        .key = kafka_key(message),
        .is_tombstone = !message->payload,
        .timestamp = job->timestamp,
        .partition = message->partition,
        .offset = message->offset,
        .tag = index,
    };
    /* Looking for a header costs more than decoding a small record, so it is done only where
     * there can be one that matters. */
    struct text only_for = message->key ? kafka_header(message, HEADER_ONLY_FOR) : (struct text){0};
    if (only_for.bytes && !feed_takes_copy(reader->consumer, job->feed, message, only_for, &record))
        return;
    if (record.offset != message->offset)
        compaction_note_copy(reader->consumer, &job->feed->partitions[message->partition],
                             record.offset);
    if (job->timestamp > 0 && job->timestamp < reader->earliest_millis)
        reader->earliest_millis = job->timestamp;
    if (job->feed->reads_seals)
        record.seal = kafka_header(message, HEADER_SEAL);
    struct error cause;
    if (!record_decode(decoder, &record, &cause))
        set_aside(reader, job, cause.message);
}

/* A low watermark needs to know which partition a batch's times are from. */
static bool may_share_batch(const struct job *first, const struct job *job)
{
    return job->feed == first->feed &&
           (!first->feed->low_watermark || job->message->partition == first->message->partition);
}

/* Decodes the next jobs of one table, up to about a batch. */
static void decode_run(struct topic_reader *reader)
{
    struct table_feed *feed = reader->jobs[reader->next_job].feed;
    struct record_decoder *decoder = decoder_of(reader, feed);
    size_t first = reader->next_job;
    reader->earliest_millis = clock_utc_micros() / 1000;
    while (reader->next_job < reader->job_count &&
           may_share_batch(&reader->jobs[first], &reader->jobs[reader->next_job]) &&
           record_decoder_has_room(decoder))
        decode_job(reader, reader->next_job++, decoder);
    feed->records += (int64_t)(reader->next_job - first);
    reader->feed = feed;
    reader->reader.earliest_sent_time = reader->earliest_millis * 1000;
}

static bool has_rows(const struct topic_reader *reader)
{
    return reader->feed && record_decoder_has_rows(decoder_of(reader, reader->feed));
}

static bool has_pending(const struct reader *base)
{
    const struct topic_reader *reader = (const struct topic_reader *)base;
    return reader->next_job < reader->job_count || has_rows(reader);
}

static enum read_result next(struct reader *base, size_t *table, struct batch **batch,
                             struct error *error)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    if (!has_pending(base) && !take_messages(reader, error))
        return READ_FAILED;
    while (!has_rows(reader) && reader->next_job < reader->job_count)
        decode_run(reader);
    if (!has_rows(reader))
        return READ_IDLE;
    *batch = record_decoder_take(decoder_of(reader, reader->feed));
    *table = reader->feed->table_index;
    reader->feed->rows += (int64_t)(*batch)->row_count;
    if (reader->feed->compaction.tombstones)
        compaction_note_batch(reader->consumer, reader->feed, *batch);
    return READ_BATCH;
}

static void note_time(struct reader *base, int64_t newest)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    const rd_kafka_message_t *last = reader->jobs[reader->next_job - 1].message;
    struct partition_position *position = &reader->feed->partitions[last->partition].position;
    pthread_mutex_lock(&reader->consumer->time_lock);
    position->event_time = MAX(position->event_time, newest);
    position->sent_time = rd_kafka_message_timestamp(last, NULL);
    pthread_mutex_unlock(&reader->consumer->time_lock);
}

/* The other rows of a batch record count, so its letter is a batch of that row alone. */
static bool reject(struct reader *base, size_t row, const char *cause, struct error *error)
{
    (void)error;
    struct topic_reader *reader = (struct topic_reader *)base;
    struct record_place place = record_decoder_place(decoder_of(reader, reader->feed), row);
    const struct job *whole = &reader->jobs[place.tag];
    struct job job = *whole;
    if (place.row_count > 1) {
        size_t count;
        if (reader->split_job != whole)
            reader->split_rows =
                record_split(job.feed->table->format, job.value, &reader->pieces, &count);
        reader->split_job = whole;
        job.value = reader->split_rows[place.row];
        job.row = (int64_t)place.row + 1;
    }
    job.feed->rows--;
    set_aside(reader, &job, cause);
    return true;
}

static void locate(struct reader *base, size_t row, struct buffer *out)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    struct record_place place = record_decoder_place(decoder_of(reader, reader->feed), row);
    buffer_printf(out, "topic %s, partition %" PRId64 ", offset %" PRId64,
                  reader->feed->table->topic, place.partition, place.offset);
    if (place.row_count > 1)
        buffer_printf(out, ", row %zu", place.row + 1);
}

/* A dead letter's copy has the original's timestamp, and was sent later. */
static int64_t sent_time(struct reader *base, size_t row)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    struct record_place place = record_decoder_place(decoder_of(reader, reader->feed), row);
    const struct job *job = &reader->jobs[place.tag];
    bool is_copy = job->message->key && kafka_header(job->message, HEADER_ONLY_FOR).bytes;
    bool is_past = job->timestamp > 0 && job->timestamp <= clock_utc_micros() / 1000;
    return is_past && !is_copy ? job->timestamp * 1000 : NO_TIME;
}

struct reader *topic_reader_create(struct consumer *consumer, struct error *error)
{
    struct topic_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->reader = (struct reader){next,
                                     reject,
                                     locate,
                                     has_pending,
                                     note_time,
                                     sent_time,
                                     .is_rereading = consumer->is_rebuilding};
    reader->consumer = consumer;
    reader->decoders = memory_zeroed(consumer->feed_count + 1, sizeof(struct record_decoder *));
    for (size_t i = 0; i < consumer->feed_count; i++) {
        const struct table_schema *table = consumer->feeds[i].table;
        reader->decoders[i] = record_decoder_create(table, table->format, error);
        if (!reader->decoders[i]) {
            topic_reader_destroy(&reader->reader);
            return NULL;
        }
    }
    return &reader->reader;
}

void topic_reader_destroy(struct reader *base)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    if (!reader)
        return;
    release_messages(reader);
    for (size_t i = 0; i < reader->consumer->feed_count; i++)
        record_decoder_destroy(reader->decoders[i]);
    memory_free(reader->decoders);
    memory_free(reader->jobs);
    arena_free(&reader->pieces);
    memory_free(reader);
}
