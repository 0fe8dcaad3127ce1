#include "ingest/kafka/tombstones.h"

#include <inttypes.h>
#include <pthread.h>

#include "core/memory.h"
#include "ingest/formats/encode.h"
#include "ingest/formats/pack.h"
#include "ingest/formats/record_key.h"
#include "ingest/formats/unpack.h"
#include "ingest/kafka/producer.h"
#include "ingest/kafka/topics.h"

enum { KEY_FIELDS = 3, VALUE_FIELDS = 2, OUTAGE_SECONDS = 300 };

struct tombstone_store {
    const struct kafka_settings *settings;
    const struct table_schema *table;
    const char *topic;
    struct text seal;
    struct producer *producer; /* NULL until the first copy */
    struct arena arena;

    pthread_mutex_t lock;
    struct tombstone_list unsent;
};

static void append(struct tombstone_list *list, struct tombstone tombstone)
{
    /* As strings, so that empty ones still have bytes. */
    tombstone.key.bytes = arena_string(&list->arena, tombstone.key);
    tombstone.seal.bytes = arena_string(&list->arena, tombstone.seal);
    list->items = memory_grow(list->items, &list->capacity, list->count + 1, sizeof tombstone);
    list->items[list->count++] = tombstone;
}

void tombstone_list_free(struct tombstone_list *list)
{
    memory_free(list->items);
    arena_free(&list->arena);
    *list = (struct tombstone_list){0};
}

struct tombstone_store *tombstone_store_create(const struct kafka_settings *settings,
                                               const struct table_schema *table)
{
    struct tombstone_store *store = memory_zeroed(1, sizeof *store);
    store->settings = settings;
    store->table = table;
    store->topic = arena_printf(&store->arena, "tally-tombstones-%s", table->topic);
    struct record_encoder *encoder = record_encoder_create(table);
    store->seal = arena_text(&store->arena, record_encoder_seal(encoder));
    record_encoder_destroy(encoder);
    pthread_mutex_init(&store->lock, NULL);
    return store;
}

void tombstone_store_destroy(struct tombstone_store *store)
{
    if (!store)
        return;
    producer_close(store->producer);
    tombstone_list_free(&store->unsent);
    pthread_mutex_destroy(&store->lock);
    arena_free(&store->arena);
    memory_free(store);
}

void tombstone_store_add(struct tombstone_store *store, const struct batch *batch,
                         struct tombstone_list *list)
{
    const struct vector *keyed = &batch->columns[store->table->column_count];
    struct buffer key = {0};
    for (size_t row = 0; row < batch->row_count; row++) {
        if (!keyed[KEYED_DELETED].integers[row])
            continue;
        key.length = 0;
        record_key_write(&key, store->table, batch->columns, row);
        struct tombstone tombstone = {
            .timestamp = keyed[KEYED_TIMESTAMP].integers[row],
            .partition = keyed[KEYED_PARTITION].integers[row],
            .offset = keyed[KEYED_OFFSET].integers[row],
            .key = buffer_text(&key),
            .seal = store->seal,
        };
        pthread_mutex_lock(&store->lock);
        append(&store->unsent, tombstone);
        pthread_mutex_unlock(&store->lock);
        if (list)
            append(list, tombstone);
    }
    buffer_free(&key);
}

static bool open_topic(struct tombstone_store *store, struct error *error)
{
    struct kafka_settings patient = *store->settings;
    patient.outage_seconds = OUTAGE_SECONDS;
    store->producer = producer_open(&patient, NULL, error);
    struct topic_design design = {.name = store->topic, .partition_count = 1, .is_compacted = true};
    size_t partition_count;
    return store->producer && topic_ensure(producer_client(store->producer), design, OUTAGE_SECONDS,
                                           &partition_count, error);
}

static void write_copy(const struct tombstone *tombstone, struct buffer *key, struct buffer *value)
{
    key->length = value->length = 0;
    msgpack_packer packer = packer_into(key);
    msgpack_pack_array(&packer, KEY_FIELDS);
    msgpack_pack_int64(&packer, tombstone->partition);
    msgpack_pack_int64(&packer, tombstone->offset);
    msgpack_pack_str_with_body(&packer, tombstone->key.bytes, tombstone->key.length);

    packer = packer_into(value);
    msgpack_pack_array(&packer, VALUE_FIELDS);
    msgpack_pack_int64(&packer, tombstone->timestamp);
    msgpack_pack_str_with_body(&packer, tombstone->seal.bytes, tombstone->seal.length);
}

bool tombstone_store_send(struct tombstone_store *store, struct error *error)
{
    if (store->unsent.count > 0 && !store->producer && !open_topic(store, error))
        return false;
    struct buffer key = {0}, value = {0};
    bool is_good = true;
    for (size_t i = 0; is_good && i < store->unsent.count; i++) {
        write_copy(&store->unsent.items[i], &key, &value);
        struct outgoing_record record = {store->topic, buffer_text(&key), buffer_text(&value),
                                         .has_partition = true};
        is_good = producer_send(store->producer, &record, error);
    }
    buffer_free(&key);
    buffer_free(&value);
    tombstone_list_free(&store->unsent);
    return is_good &&
           (!store->producer || kafka_check_deliveries(producer_client(store->producer), error));
}

bool tombstone_store_flush(struct tombstone_store *store, struct error *error)
{
    return tombstone_store_send(store, error) &&
           (!store->producer || producer_commit(store->producer, error));
}

bool tombstone_store_exists(const struct tombstone_store *store, struct kafka_client *client,
                            bool *exists, struct error *error)
{
    size_t count = 0;
    bool is_good =
        topic_count_partitions(client, store->topic, KAFKA_PATIENCE_SECONDS, &count, error);
    *exists = count > 0;
    return is_good;
}

struct reading {
    struct tombstone_list *list;
    int64_t foreign_offset; /* of a record that is no copy, or -1 */
};

static bool read_copy(void *context, const rd_kafka_message_t *message)
{
    struct reading *reading = context;
    struct unpacker key = unpacker_of(kafka_key(message));
    struct unpacker value = unpacker_of(kafka_value(message));
    struct tombstone copy = {.kept_at = rd_kafka_message_timestamp(message, NULL)};
    bool is_copy = unpack_short_array(&key, KEY_FIELDS) && unpack_int64(&key, &copy.partition) &&
                   unpack_int64(&key, &copy.offset) && unpack_string(&key, &copy.key) &&
                   unpack_short_array(&value, VALUE_FIELDS) &&
                   unpack_int64(&value, &copy.timestamp) && unpack_string(&value, &copy.seal);
    if (is_copy)
        append(reading->list, copy);
    else
        reading->foreign_offset = message->offset;
    return is_copy;
}

bool tombstone_store_read(const struct tombstone_store *store, struct kafka_client *client,
                          struct tombstone_list *list, struct error *error)
{
    struct reading reading = {list, -1};
    struct topic_scan scan = {
        .topic = store->topic,
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .visit = read_copy,
        .context = &reading,
    };
    bool exists;
    if (!tombstone_store_exists(store, client, &exists, error) ||
        (exists && !topic_scan(store->settings, scan, error)))
        return false;
    return reading.foreign_offset < 0 ||
           error_set(error, "topic %s, offset %" PRId64 ": tally did not write this", store->topic,
                     reading.foreign_offset);
}
