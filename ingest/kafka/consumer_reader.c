/* One worker's reader: decodes the messages that it has fetched into batches. */
#include <inttypes.h>
#include <sys/param.h>

#include "core/clock.h"
#include "core/memory.h"
#include "ingest/formats/record.h"
#include "ingest/kafka/consumer_fetch.h"

struct topic_reader {
    struct reader reader;
    struct consumer *consumer;
    struct record_decoder **decoders; /* one per feed */
    struct table_feed *feed;          /* whose rows are being given out */

    struct fetch fetch;
    size_t next_job;

    int64_t earliest_millis; /* of the timestamps of the jobs last decoded */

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

static void set_aside(struct topic_reader *reader, const struct job *job, const char *cause)
{
    struct consumer *consumer = reader->consumer;
    feed_note_failure(consumer, job->feed, origin_of(job), cause);
    if (!consumer->is_rebuilding)
        letter_box_add(consumer->letter_box, origin_of(job), job->message, job->value, cause);
}

static void decode_job(struct topic_reader *reader, size_t index, struct record_decoder *decoder)
{
    const struct job *job = &reader->fetch.jobs[index];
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
    struct table_feed *feed = reader->fetch.jobs[reader->next_job].feed;
    struct record_decoder *decoder = decoder_of(reader, feed);
    size_t first = reader->next_job;
    reader->earliest_millis = clock_utc_micros() / 1000;
    while (reader->next_job < reader->fetch.job_count &&
           may_share_batch(&reader->fetch.jobs[first], &reader->fetch.jobs[reader->next_job]) &&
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
    return reader->next_job < reader->fetch.job_count || has_rows(reader);
}

static bool fetch_more(struct topic_reader *reader, struct error *error)
{
    reader->next_job = 0;
    reader->split_job = NULL;
    return fetch_next(&reader->fetch, error);
}

static enum read_result next(struct reader *base, size_t *table, struct batch **batch,
                             struct error *error)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    if (!has_pending(base) && !fetch_more(reader, error))
        return READ_FAILED;
    while (!has_rows(reader) && reader->next_job < reader->fetch.job_count)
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
    const rd_kafka_message_t *last = reader->fetch.jobs[reader->next_job - 1].message;
    struct feed_partition *partition = &reader->feed->partitions[last->partition];
    struct partition_position *position = &partition->position;
    pthread_mutex_lock(&reader->consumer->time_lock);
    position->event_time = MAX(position->event_time, newest);

    /* Another worker may have finished later records of the partition. */
    if (last->offset + position->shift >= partition->timed_offset) {
        partition->timed_offset = last->offset + position->shift;
        position->sent_time = rd_kafka_message_timestamp(last, NULL);
    }
    pthread_mutex_unlock(&reader->consumer->time_lock);
}

/* The other rows of a batch record count, so its letter is a batch of that row alone. */
static bool reject(struct reader *base, size_t row, const char *cause, struct error *error)
{
    (void)error;
    struct topic_reader *reader = (struct topic_reader *)base;
    struct record_place place = record_decoder_place(decoder_of(reader, reader->feed), row);
    const struct job *whole = &reader->fetch.jobs[place.tag];
    struct job job = *whole;
    if (place.row_count > 1) {
        size_t count;
        if (reader->split_job != whole)
            reader->split_rows =
                record_split(job.feed->table->format, job.value, &reader->fetch.pieces, &count);
        reader->split_job = whole;
        job.value = reader->split_rows[place.row];
        job.row = (int64_t)place.row + 1;
    }
    job.feed->rows--;
    set_aside(reader, &job, cause);
    return true;
}

/* A dead letter's copy has the original's timestamp, and was sent later. */
static int64_t sent_time(struct reader *base, size_t row)
{
    struct topic_reader *reader = (struct topic_reader *)base;
    struct record_place place = record_decoder_place(decoder_of(reader, reader->feed), row);
    const struct job *job = &reader->fetch.jobs[place.tag];
    bool is_copy = job->message->key && kafka_header(job->message, HEADER_ONLY_FOR).bytes;
    bool is_past = job->timestamp > 0 && job->timestamp <= clock_utc_micros() / 1000;
    return is_past && !is_copy ? job->timestamp * 1000 : NO_TIME;
}

struct reader *topic_reader_create(struct consumer *consumer, struct error *error)
{
    struct topic_reader *reader = memory_zeroed(1, sizeof *reader);
    reader->reader = (struct reader){next,      reject,    has_pending,
                                     note_time, sent_time, .is_rereading = consumer->is_rebuilding};
    reader->consumer = reader->fetch.consumer = consumer;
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
    fetch_free(&reader->fetch);
    for (size_t i = 0; i < reader->consumer->feed_count; i++)
        record_decoder_destroy(reader->decoders[i]);
    memory_free(reader->decoders);
    memory_free(reader);
}
