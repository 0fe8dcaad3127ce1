/* A record's key is the MessagePack of an entry's first four fields in turn, and its value of the
 * other four. */
#include "ingest/kafka/replay_log.h"

#include <errno.h>

#include "core/hash.h"
#include "core/memory.h"
#include "ingest/formats/pack.h"
#include "ingest/formats/unpack.h"
#include "ingest/kafka/topics.h"

enum { DIGEST_CHUNK_BYTES = 256 << 10 };

static const char LOG_TOPIC[] = "tally-replays";

bool replay_digest(const char *path, int64_t size, int64_t *digest, struct error *error)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_set(error, "%s: %s", path, strerror(errno));
    char *chunk = memory_alloc(DIGEST_CHUNK_BYTES);
    uint64_t hash = 0;
    bool is_good = true;
    for (int64_t left = size; is_good && left > 0; left -= DIGEST_CHUNK_BYTES) {
        size_t length = left < DIGEST_CHUNK_BYTES ? (size_t)left : DIGEST_CHUNK_BYTES;
        is_good = fread(chunk, 1, length, file) == length;
        if (is_good)
            hash = hash_text((struct text){chunk, length}, hash);
        else
            error_set(error, "%s: %s", path,
                      ferror(file) ? strerror(errno) : "it shrank while it was read");
    }
    memory_free(chunk);
    fclose(file);
    *digest = (int64_t)hash;
    return is_good;
}

bool replay_entry_equal(const struct replay_entry *a, const struct replay_entry *b)
{
    return a->digest == b->digest && a->size == b->size && a->occurrence == b->occurrence &&
           strcmp(a->topic, b->topic) == 0;
}

struct log_reader {
    struct replay_log log;
    struct arena *arena;
    struct arena scratch;
};

static bool read_name(struct unpacker *in, struct arena *arena, const char **out)
{
    struct text name;
    if (!unpack_string(in, &name))
        return false;
    *out = arena_string(arena, name);
    return true;
}

static bool read_key(struct text key, struct arena *arena, struct replay_entry *out)
{
    struct unpacker in = unpacker_of(key);
    return read_name(&in, arena, &out->topic) && unpack_int64(&in, &out->size) &&
           unpack_int64(&in, &out->digest) && unpack_int64(&in, &out->occurrence);
}

static bool read_value(struct text value, struct arena *arena, struct replay_entry *out)
{
    struct unpacker in = unpacker_of(value);
    int64_t is_finished;
    if (!read_name(&in, arena, &out->path) || !unpack_int64(&in, &out->rows_sent) ||
        !unpack_int64(&in, &out->last_row_hash) || !unpack_int64(&in, &is_finished))
        return false;
    out->is_finished = is_finished != 0;
    return true;
}

/* Most records update the entry that came last, so the search starts there. */
static struct replay_entry *find_entry(struct replay_log log, const struct replay_entry *wanted)
{
    for (size_t i = log.count; i > 0; i--) {
        if (replay_entry_equal(&log.entries[i - 1], wanted))
            return &log.entries[i - 1];
    }
    return NULL;
}

static bool apply_record(void *context, const rd_kafka_message_t *message)
{
    struct log_reader *reader = context;
    struct replay_log *log = &reader->log;
    struct replay_entry entry = {0};
    arena_reset(&reader->scratch);
    if (!read_key(kafka_key(message), &reader->scratch, &entry))
        return true;
    struct replay_entry *known = find_entry(*log, &entry);
    if (!read_value(kafka_value(message), &reader->scratch, &entry)) {
        if (known)
            *known = log->entries[--log->count];
        return true;
    }
    entry.topic = known ? known->topic : arena_string(reader->arena, text_of(entry.topic));
    bool has_moved = !known || strcmp(known->path, entry.path) != 0;
    entry.path = has_moved ? arena_string(reader->arena, text_of(entry.path)) : known->path;
    if (!known) {
        log->entries = arena_extend(reader->arena, log->entries, log->count, sizeof entry);
        known = &log->entries[log->count++];
    }
    *known = entry;
    return true;
}

bool replay_log_read(struct kafka_client *client, const struct kafka_settings *settings,
                     struct arena *arena, struct replay_log *out, struct error *error)
{
    struct log_reader reader = {.arena = arena};
    struct topic_design design = {.name = LOG_TOPIC, .partition_count = 1, .is_compacted = true};
    struct topic_scan scan = {
        .topic = LOG_TOPIC,
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .awaits_transactions = true,
        .visit = apply_record,
        .context = &reader,
    };
    size_t partition_count;
    bool is_read = topic_ensure(client, design, KAFKA_PATIENCE_SECONDS, &partition_count, error) &&
                   topic_scan(settings, scan, error);
    arena_free(&reader.scratch);
    *out = reader.log;
    return is_read;
}

static bool send_entry(struct producer *producer, const struct replay_entry *entry, bool has_value,
                       struct error *error)
{
    struct buffer bytes = {0};
    msgpack_packer packer = packer_into(&bytes);
    msgpack_pack_str_with_body(&packer, entry->topic, strlen(entry->topic));
    msgpack_pack_int64(&packer, entry->size);
    msgpack_pack_int64(&packer, entry->digest);
    msgpack_pack_int64(&packer, entry->occurrence);
    size_t key_length = bytes.length;
    msgpack_pack_str_with_body(&packer, entry->path, strlen(entry->path));
    msgpack_pack_int64(&packer, entry->rows_sent);
    msgpack_pack_int64(&packer, entry->last_row_hash);
    msgpack_pack_int64(&packer, entry->is_finished);

    struct outgoing_record record = {
        .topic = LOG_TOPIC,
        .key = {bytes.bytes, key_length},
        .has_partition = true,
    };
    if (has_value)
        record.value = (struct text){bytes.bytes + key_length, bytes.length - key_length};
    bool is_sent = producer_send(producer, &record, error);
    buffer_free(&bytes);
    return is_sent;
}

bool replay_log_write(struct producer *producer, const struct replay_entry *entry,
                      struct error *error)
{
    return send_entry(producer, entry, true, error);
}

bool replay_log_erase(struct producer *producer, const struct replay_entry *entry,
                      struct error *error)
{
    return send_entry(producer, entry, false, error);
}
