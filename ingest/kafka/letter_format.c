#include "ingest/kafka/letter_format.h"

#include <ctype.h>
#include <inttypes.h>

#include "core/buffer.h"
#include "core/memory.h"
#include "core/parse.h"

enum letter_header { TABLE, TOPIC, PARTITION, OFFSET, TIMESTAMP, ROW, FATE };

static const char *const HEADER_NAMES[] = {
    [TABLE] = "tally-table",   [TOPIC] = "tally-topic",         [PARTITION] = "tally-partition",
    [OFFSET] = "tally-offset", [TIMESTAMP] = "tally-timestamp", [ROW] = "tally-row",
    [FATE] = "tally-fate",
};

static const char *const FATE_NAMES[] = {
    [LETTER_WAITING] = "waiting",
    [LETTER_RESENT] = "resent",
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
