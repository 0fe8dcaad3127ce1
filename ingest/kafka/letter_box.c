/* Setting dead letters aside. Readers only copy them, and so never wait for Kafka. */
#include <pthread.h>
#include <stdatomic.h>

#include "core/memory.h"
#include "ingest/kafka/letter_format.h"
#include "ingest/kafka/producer.h"
#include "ingest/kafka/topics.h"

enum { BOX_BYTES_MAX = 32 << 20, LETTER_OVERHEAD_BYTES = 1024, OUTAGE_SECONDS = 300 };

struct letter_box {
    const struct kafka_settings *settings;
    const struct schema *schema;
    const char *topic;
    struct cipher *cipher;     /* NULL if nothing is masked */
    struct producer *producer; /* NULL until the first letter */
    struct arena arena;

    pthread_mutex_t lock;
    struct outgoing_record *letters;
    size_t count, capacity;
    atomic_size_t byte_count;
    struct arena copies;
};

bool topic_feeds_mask(const struct schema *schema, const char *topic)
{
    for (size_t i = 0; i < schema->table_count; i++) {
        if (strcmp(schema->tables[i].topic, topic) == 0 && table_has_mask(&schema->tables[i]))
            return true;
    }
    return false;
}

struct letter_box *letter_box_create(const struct kafka_settings *settings,
                                     const struct schema *schema)
{
    struct letter_box *box = memory_zeroed(1, sizeof *box);
    box->settings = settings;
    box->schema = schema;
    box->topic = letter_topic(&box->arena, schema->name);
    pthread_mutex_init(&box->lock, NULL);
    return box;
}

static void discard_letters(struct letter_box *box, size_t first)
{
    for (size_t i = first; i < box->count; i++)
        rd_kafka_headers_destroy(box->letters[i].headers);
    box->count = 0;
    box->byte_count = 0;
    arena_reset(&box->copies);
}

void letter_box_destroy(struct letter_box *box)
{
    if (!box)
        return;
    discard_letters(box, 0);
    producer_close(box->producer);
    cipher_destroy(box->cipher);
    pthread_mutex_destroy(&box->lock);
    memory_free(box->letters);
    arena_free(&box->copies);
    arena_free(&box->arena);
    memory_free(box);
}

static void add(struct letter_box *box, rd_kafka_headers_t *headers, struct text key,
                struct text value)
{
    pthread_mutex_lock(&box->lock);
    box->letters = memory_grow(box->letters, &box->capacity, box->count + 1, sizeof *box->letters);
    box->letters[box->count++] = (struct outgoing_record){
        .topic = box->topic,
        .key = letter_copy_bytes(&box->copies, key),
        .value = letter_copy_bytes(&box->copies, value),
        .headers = headers,
        .has_partition = true,
    };
    box->byte_count += key.length + value.length + LETTER_OVERHEAD_BYTES;
    pthread_mutex_unlock(&box->lock);
}

bool letter_box_load_key(struct letter_box *box, struct error *error)
{
    for (size_t i = 0; i < box->schema->table_count; i++) {
        const struct table_schema *table = &box->schema->tables[i];
        if (table_has_mask(table)) {
            box->cipher = cipher_from_environment(error);
            return box->cipher || error_prefix(error, "table %s masks a column; ", table->name);
        }
    }
    return true;
}

void letter_box_add(struct letter_box *box, struct letter_origin origin,
                    const rd_kafka_message_t *message, struct text value, const char *cause)
{
    rd_kafka_headers_t *headers = letter_own_headers(message);
    struct text key = kafka_key(message);
    struct buffer encrypted = {0};
    if (topic_feeds_mask(box->schema, origin.topic)) {
        rd_kafka_headers_t *own = headers;
        headers =
            letter_encrypt(&encrypted, box->cipher, (struct letter_contents){key, value, own});
        rd_kafka_headers_destroy(own);
        key = (struct text){0};
        value = buffer_text(&encrypted);
    }
    letter_write_origin(headers, origin, LETTER_WAITING);
    rd_kafka_header_add(headers, HEADER_CAUSE, -1, cause, -1);
    add(box, headers, key, value);
    buffer_free(&encrypted);
}

void letter_box_add_note(struct letter_box *box, struct letter_origin origin, enum letter_fate fate)
{
    rd_kafka_headers_t *headers = letter_own_headers(NULL);
    letter_write_origin(headers, origin, fate);
    add(box, headers, (struct text){0}, (struct text){0});
}

bool letter_box_is_full(const struct letter_box *box)
{
    return box->byte_count >= BOX_BYTES_MAX;
}

static bool open_topic(struct letter_box *box, struct error *error)
{
    struct kafka_settings patient = *box->settings;
    patient.outage_seconds = OUTAGE_SECONDS;
    box->producer = producer_open(&patient, NULL, error);
    struct topic_design design = {.name = box->topic, .partition_count = 1};
    size_t partition_count;
    return box->producer && topic_ensure(producer_client(box->producer), design, OUTAGE_SECONDS,
                                         &partition_count, error);
}

bool letter_box_send(struct letter_box *box, struct error *error)
{
    if (box->count > 0 && !box->producer && !open_topic(box, error))
        return false;
    bool is_good = true;
    size_t handed_count = 0;
    while (is_good && handed_count < box->count)
        is_good = producer_send(box->producer, &box->letters[handed_count++], error);
    discard_letters(box, handed_count);
    return is_good &&
           (!box->producer || kafka_check_deliveries(producer_client(box->producer), error));
}

bool letter_box_flush(struct letter_box *box, struct error *error)
{
    return letter_box_send(box, error) && (!box->producer || producer_commit(box->producer, error));
}
