/* The least that a consumer can do: fetch a topic with librdkafka, and discard its records.
 *
 *   discard BROKERS TOPIC RECORDS
 *
 * It fails unless the topic holds that many records. */
#include <err.h>
#include <librdkafka/rdkafka.h>
#include <stdlib.h>

enum { PATIENCE_MS = 30000, POLL_MS = 1 };

/* The queue must never fill: librdkafka would then stop fetching for up to a second. */
static const char *const PROPERTIES[][2] = {
    {"enable.partition.eof", "true"},          {"fetch.wait.max.ms", "10"},
    {"max.partition.fetch.bytes", "2097152"},  {"queued.min.messages", "10000000"},
    {"queued.max.messages.kbytes", "1048576"}, {"socket.nagle.disable", "true"},
};

struct progress {
    long records;
    int partitions_left;
};

static void discard(rd_kafka_message_t *message, void *context)
{
    struct progress *progress = context;
    if (!message->err)
        progress->records++;
    else if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF)
        progress->partitions_left--;
    else
        errx(1, "%s", rd_kafka_message_errstr(message));
}

static rd_kafka_t *open_consumer(const char *brokers)
{
    char cause[512];
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set(conf, "bootstrap.servers", brokers, NULL, 0);
    for (size_t i = 0; i < sizeof PROPERTIES / sizeof *PROPERTIES; i++) {
        if (rd_kafka_conf_set(conf, PROPERTIES[i][0], PROPERTIES[i][1], cause, sizeof cause))
            errx(1, "%s", cause);
    }
    rd_kafka_t *consumer = rd_kafka_new(RD_KAFKA_CONSUMER, conf, cause, sizeof cause);
    if (!consumer)
        errx(1, "%s", cause);
    return consumer;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: discard BROKERS TOPIC RECORDS");
    rd_kafka_t *consumer = open_consumer(argv[1]);
    rd_kafka_topic_t *topic = rd_kafka_topic_new(consumer, argv[2], NULL);
    const rd_kafka_metadata_t *metadata;
    rd_kafka_resp_err_t failure = rd_kafka_metadata(consumer, 0, topic, &metadata, PATIENCE_MS);
    if (failure)
        errx(1, "%s", rd_kafka_err2str(failure));

    struct progress progress = {.partitions_left = metadata->topics[0].partition_cnt};
    rd_kafka_queue_t *queue = rd_kafka_queue_new(consumer);
    for (int partition = 0; partition < progress.partitions_left; partition++)
        rd_kafka_consume_start_queue(topic, partition, RD_KAFKA_OFFSET_BEGINNING, queue);
    while (progress.partitions_left > 0)
        rd_kafka_consume_callback_queue(queue, POLL_MS, discard, &progress);

    if (progress.records != strtol(argv[3], NULL, 10))
        errx(1, "%s holds %ld records, not %s", argv[2], progress.records, argv[3]);
    return 0; /* without librdkafka's slow shutdown */
}
