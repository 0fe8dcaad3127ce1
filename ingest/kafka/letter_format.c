#include "ingest/kafka/letter_format.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/buffer.h"
#include "core/memory.h"
#include "core/parse.h"
#include "ingest/formats/pack.h"
#include "ingest/formats/unpack.h"

#define HEADER_ENCRYPTED "tally-encrypted"

enum letter_header { TABLE, TOPIC, PARTITION, OFFSET, TIMESTAMP, ROW, FATE };

static const char *const HEADER_NAMES[] = {
    [TABLE] = "tally-table",   [TOPIC] = "tally-topic",         [PARTITION] = "tally-partition",
    [OFFSET] = "tally-offset", [TIMESTAMP] = "tally-timestamp", [ROW] = "tally-row",
    [FATE] = "tally-fate",
};

static const char *const FATE_NAMES[] = {
    [LETTER_WAITING] = "waiting",
    [LETTER_RESENT] = "resent",
    [LETTER_SUPERSEDED] = "superseded",
    [LETTER_WITHDRAWN] = "withdrawn",
};

const char *letter_topic(struct arena *arena, const char *pipeline)
{
    struct buffer name = {0};
    for (const unsigned char *at = (const unsigned char *)pipeline; *at; at++) {
        bool is_legal = isalnum(*at) || strchr("._-", *at);
        buffer_printf(&name, is_legal ? "%c" : "_%02x", *at);
    }
    const char *topic = arena_printf(arena, "tally-%s-dead-letters", buffer_string(&name));
    buffer_free(&name);
    return topic;
}

rd_kafka_headers_t *letter_own_headers(const rd_kafka_message_t *message)
{
    rd_kafka_headers_t *all;
    if (!message || rd_kafka_message_headers(message, &all))
        return rd_kafka_headers_new(COUNT_OF(HEADER_NAMES) + 1);
    rd_kafka_headers_t *own = rd_kafka_headers_copy(all);
    for (size_t i = 0; i < COUNT_OF(HEADER_NAMES); i++)
        rd_kafka_header_remove(own, HEADER_NAMES[i]);
    rd_kafka_header_remove(own, HEADER_CAUSE);
    rd_kafka_header_remove(own, HEADER_ENCRYPTED);
    rd_kafka_header_remove(own, HEADER_ONLY_FOR);
    return own;
}

static void write_number(rd_kafka_headers_t *headers, enum letter_header header, int64_t number)
{
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRId64, number);
    rd_kafka_header_add(headers, HEADER_NAMES[header], -1, digits, -1);
}

void letter_write_origin(rd_kafka_headers_t *headers, struct letter_origin origin,
                         enum letter_fate fate)
{
    rd_kafka_header_add(headers, HEADER_NAMES[TABLE], -1, origin.table, -1);
    rd_kafka_header_add(headers, HEADER_NAMES[TOPIC], -1, origin.topic, -1);
    write_number(headers, PARTITION, origin.partition);
    write_number(headers, OFFSET, origin.offset);
    write_number(headers, TIMESTAMP, origin.timestamp);
    write_number(headers, ROW, origin.row);
    rd_kafka_header_add(headers, HEADER_NAMES[FATE], -1, FATE_NAMES[fate], -1);
}

static bool read_number(const rd_kafka_message_t *message, enum letter_header header, int64_t *out)
{
    struct text digits = kafka_header(message, HEADER_NAMES[header]);
    struct value value = {0};
    if (!digits.bytes || parse_value(digits, type_of(TYPE_BIGINT), NULL, &value) != PARSE_OK)
        return false;
    *out = value.integer;
    return true;
}

static bool read_fate(const rd_kafka_message_t *message, enum letter_fate *out)
{
    struct text name = kafka_header(message, HEADER_NAMES[FATE]);
    for (size_t i = 0; i < COUNT_OF(FATE_NAMES); i++) {
        if (text_equal(name, text_of(FATE_NAMES[i]))) {
            *out = (enum letter_fate)i;
            return true;
        }
    }
    return false;
}

/* librdkafka ends every header's value with a NUL. */
bool letter_read_origin(const rd_kafka_message_t *message, struct letter_origin *origin,
                        enum letter_fate *fate)
{
    origin->table = kafka_header(message, HEADER_NAMES[TABLE]).bytes;
    origin->topic = kafka_header(message, HEADER_NAMES[TOPIC]).bytes;
    return origin->table && origin->topic && read_number(message, PARTITION, &origin->partition) &&
           read_number(message, OFFSET, &origin->offset) &&
           read_number(message, TIMESTAMP, &origin->timestamp) &&
           read_number(message, ROW, &origin->row) && read_fate(message, fate);
}

static void pack_bytes(msgpack_packer *packer, struct text bytes)
{
    if (bytes.bytes)
        msgpack_pack_bin_with_body(packer, bytes.bytes, bytes.length);
    else
        msgpack_pack_nil(packer);
}

/* What is encrypted is a run of MessagePack values: the key, the value, and each header's name and
 * value. */
rd_kafka_headers_t *letter_encrypt(struct buffer *out, const struct cipher *cipher,
                                   struct letter_contents contents)
{
    struct buffer plain = {0};
    msgpack_packer packer = packer_into(&plain);
    pack_bytes(&packer, contents.key);
    pack_bytes(&packer, contents.value);
    const char *name;
    const void *value;
    size_t length;
    for (size_t i = 0; !rd_kafka_header_get_all(contents.headers, i, &name, &value, &length); i++) {
        pack_bytes(&packer, text_of(name));
        pack_bytes(&packer, (struct text){value, length});
    }
    cipher_encrypt(out, cipher, buffer_text(&plain));
    buffer_free(&plain);

    rd_kafka_headers_t *headers = letter_own_headers(NULL);
    rd_kafka_header_add(headers, HEADER_ENCRYPTED, -1, "aes-256-gcm", -1);
    return headers;
}

bool letter_is_encrypted(const rd_kafka_message_t *message)
{
    return kafka_header(message, HEADER_ENCRYPTED).bytes != NULL;
}

static bool unpack_bytes(struct unpacker *in, struct text *out)
{
    struct item item;
    if (!unpack_item(in, &item) || (item.kind != ITEM_BINARY && item.kind != ITEM_NIL))
        return false;
    *out = item.kind == ITEM_BINARY ? item.bytes : (struct text){0};
    return true;
}

static bool unpack_headers(struct unpacker *in, rd_kafka_headers_t *headers)
{
    while (unpacker_left(in) > 0) {
        struct text name;
        struct text value;
        if (!unpack_bytes(in, &name) || !name.bytes || !unpack_bytes(in, &value))
            return false;
        rd_kafka_header_add(headers, name.bytes, (ssize_t)name.length, value.bytes,
                            (ssize_t)value.length);
    }
    return true;
}

struct text letter_copy_bytes(struct arena *arena, struct text bytes)
{
    return bytes.bytes ? (struct text){arena_string(arena, bytes), bytes.length} : bytes;
}

static void release_headers(void *headers)
{
    rd_kafka_headers_destroy(headers);
}

bool letter_open(const rd_kafka_message_t *message, const struct cipher *cipher,
                 struct arena *arena, struct letter_contents *out, struct error *error)
{
    rd_kafka_headers_t *headers = letter_own_headers(message);
    arena_defer(arena, release_headers, headers);
    out->headers = headers;
    if (!letter_is_encrypted(message)) {
        out->key = letter_copy_bytes(arena, kafka_key(message));
        out->value = letter_copy_bytes(arena, kafka_value(message));
        return true;
    }
    struct buffer plain = {0};
    bool is_authentic = cipher_decrypt(&plain, cipher, kafka_value(message));
    struct unpacker in = unpacker_of(arena_text(arena, buffer_text(&plain)));
    buffer_free(&plain);
    return (is_authentic && unpack_bytes(&in, &out->key) && unpack_bytes(&in, &out->value) &&
            unpack_headers(&in, headers)) ||
           error_set(error, "it was encrypted under another TALLY_MASK_KEY, or is damaged");
}
