/* Reading dead letters back, and sending them again. */
#include "ingest/kafka/dead_letters.h"

#include <stdlib.h>

#include "core/memory.h"
#include "ingest/kafka/letter_format.h"
#include "ingest/kafka/producer.h"
#include "ingest/kafka/topics.h"

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_tables(const struct letter_origin *a, const struct letter_origin *b)
{
    int order = strcmp(a->table, b->table);
    return order ? order : strcmp(a->topic, b->topic);
}

static int compare_records(const struct letter_origin *a, const struct letter_origin *b)
{
    int order = compare_numbers(a->partition, b->partition);
    return order ? order : compare_numbers(a->offset, b->offset);
}

static int compare_origins(const struct letter_origin *a, const struct letter_origin *b)
{
    int order = compare_tables(a, b);
    order = order ? order : compare_records(a, b);
    order = order ? order : compare_numbers(a->timestamp, b->timestamp);
    return order ? order : compare_numbers(a->row, b->row);
}

static int compare_by_age(const void *left, const void *right)
{
    const struct ledger_entry *a = left;
    const struct ledger_entry *b = right;
    return compare_numbers(a->letter_offset, b->letter_offset);
}

static int compare_by_origin(const void *left, const void *right)
{
    const struct ledger_entry *a = left;
    const struct ledger_entry *b = right;
    int order = compare_origins(&a->origin, &b->origin);
    return order ? order : compare_by_age(a, b);
}

struct ledger_builder {
    struct ledger ledger;
    struct arena *arena;
};

static bool add_to_ledger(void *context, const rd_kafka_message_t *message)
{
    struct ledger_builder *builder = context;
    struct ledger *ledger = &builder->ledger;
    struct ledger_entry entry = {.letter_offset = message->offset};
    if (!letter_read_origin(message, &entry.origin, &entry.fate))
        return true;
    const struct letter_origin *last =
        ledger->count ? &ledger->entries[ledger->count - 1].origin : NULL;
    bool shares_names = last && compare_tables(last, &entry.origin) == 0;
    entry.origin.table =
        shares_names ? last->table : arena_string(builder->arena, text_of(entry.origin.table));
    entry.origin.topic =
        shares_names ? last->topic : arena_string(builder->arena, text_of(entry.origin.topic));
    ledger->entries = arena_extend(builder->arena, ledger->entries, ledger->count, sizeof entry);
    ledger->entries[ledger->count++] = entry;
    return true;
}

/* The last word on an origin stands, except that nothing undoes sending it again. */
static void keep_last_words(struct ledger *ledger)
{
    if (ledger->count == 0)
        return;
    qsort(ledger->entries, ledger->count, sizeof *ledger->entries, compare_by_origin);
    struct ledger_entry *kept = ledger->entries;
    for (size_t i = 1; i < ledger->count; i++) {
        const struct ledger_entry *entry = &ledger->entries[i];
        if (compare_origins(&kept->origin, &entry->origin) != 0)
            *++kept = *entry;
        else if (kept->fate != LETTER_RESENT)
            *kept = *entry;
    }
    ledger->count = (size_t)(kept - ledger->entries) + 1;
}

bool ledger_read(struct kafka_client *client, const struct kafka_settings *settings,
                 const char *pipeline, struct arena *arena, struct ledger *out, struct error *error)
{
    struct ledger_builder builder = {.arena = arena};
    struct topic_scan scan = {
        .topic = letter_topic(arena, pipeline),
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .awaits_transactions = true,
        .visit = add_to_ledger,
        .context = &builder,
    };
    size_t partitions;
    if (!topic_count_partitions(client, scan.topic, KAFKA_PATIENCE_SECONDS, &partitions, error) ||
        (partitions > 0 && !topic_scan(settings, scan, error)))
        return false;
    keep_last_words(&builder.ledger);
    *out = builder.ledger;
    return true;
}

static struct ledger equal_range(struct ledger ledger, struct letter_origin wanted,
                                 int (*compare)(const struct letter_origin *,
                                                const struct letter_origin *))
{
    size_t first = 0;
    for (size_t end = ledger.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare(&ledger.entries[middle].origin, &wanted) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t end = first;
    while (end < ledger.count && compare(&ledger.entries[end].origin, &wanted) == 0)
        end++;
    return end > first ? (struct ledger){ledger.entries + first, end - first} : (struct ledger){0};
}

struct ledger ledger_of_table(struct ledger ledger, const char *table, const char *topic)
{
    return equal_range(ledger, (struct letter_origin){.table = table, .topic = topic},
                       compare_tables);
}

struct ledger ledger_of_record(struct ledger ledger, int64_t partition, int64_t offset)
{
    return equal_range(ledger, (struct letter_origin){.partition = partition, .offset = offset},
                       compare_records);
}

struct round {
    struct letter_visit visit;
    struct producer *producer;
    const char *topic;
    struct ledger waiting; /* oldest first */
    size_t next;
    bool has_failed;
    struct error *error;
    struct arena arena;
};

/* The copy keeps the original's timestamp, so that it cannot override a newer row of its key. A
 * record with neither key nor value gets no key, which would make it a tombstone. */
static bool resend(struct round *round, const struct dead_letter *letter,
                   const rd_kafka_message_t *message)
{
    char reader[1024];
    snprintf(reader, sizeof reader, "%s/%s", round->visit.pipeline, letter->origin.table);
    struct outgoing_record copy = {
        .topic = letter->origin.topic,
        .key = letter->key.bytes || !letter->value.bytes ? letter->key : text_of(reader),
        .value = letter->value,
        .headers = letter_own_headers(message),
        .timestamp = letter->origin.timestamp > 0 ? letter->origin.timestamp : 0,
    };
    rd_kafka_header_add(copy.headers, HEADER_ONLY_FOR, -1, reader, -1);
    if (!producer_send(round->producer, &copy, round->error))
        return false;

    struct outgoing_record note = {
        .topic = round->topic,
        .headers = letter_own_headers(NULL),
        .has_partition = true,
    };
    letter_write_origin(note.headers, letter->origin, LETTER_RESENT);
    return producer_send(round->producer, &note, round->error);
}

static bool visit_if_waiting(void *context, const rd_kafka_message_t *message)
{
    struct round *round = context;
    const struct ledger_entry *entry = &round->waiting.entries[round->next];
    if (message->offset != entry->letter_offset)
        return true;
    struct dead_letter letter = {
        .origin = entry->origin,
        .cause = kafka_header(message, HEADER_CAUSE),
        .key = kafka_key(message),
        .value = kafka_value(message),
    };
    round->visit.visit(round->visit.context, &letter);
    round->has_failed = round->visit.resend && !resend(round, &letter, message);
    return !round->has_failed && ++round->next < round->waiting.count;
}

static void keep_waiting(struct ledger *ledger, const char *table)
{
    size_t count = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_entry entry = ledger->entries[i];
        if (entry.fate == LETTER_WAITING && (!table || strcmp(entry.origin.table, table) == 0))
            ledger->entries[count++] = entry;
    }
    ledger->count = count;
    if (count > 0)
        qsort(ledger->entries, count, sizeof *ledger->entries, compare_by_age);
}

static bool make_round(struct round *round, const struct kafka_settings *settings,
                       struct error *error)
{
    if (!ledger_read(producer_client(round->producer), settings, round->visit.pipeline,
                     &round->arena, &round->waiting, error))
        return false;
    keep_waiting(&round->waiting, round->visit.table);
    if (round->waiting.count == 0)
        return true;
    struct topic_scan scan = {
        .topic = round->topic,
        .starts = &round->waiting.entries[0].letter_offset,
        .partition_count = 1,
        .visit = visit_if_waiting,
        .context = round,
    };
    return topic_scan(settings, scan, error) && !round->has_failed &&
           producer_commit(round->producer, error);
}

bool dead_letters_visit(const struct kafka_settings *settings, struct letter_visit visit,
                        struct error *error)
{
    struct round round = {.visit = visit, .error = error};
    round.topic = letter_topic(&round.arena, visit.pipeline);
    round.producer = producer_open(settings, visit.resend ? round.topic : NULL, error);
    bool is_done = round.producer && make_round(&round, settings, error);
    producer_close(round.producer);
    arena_free(&round.arena);
    return is_done;
}
