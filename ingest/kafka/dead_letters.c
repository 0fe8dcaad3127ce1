/* Reading dead letters back. */
#include "ingest/kafka/dead_letters.h"

#include <stdlib.h>

#include "ingest/kafka/letter_format.h"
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

void ledger_append(struct arena *arena, struct ledger *ledger, struct ledger_entry entry)
{
    ledger->entries = arena_extend(arena, ledger->entries, ledger->count, sizeof entry);
    ledger->entries[ledger->count++] = entry;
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
    ledger_append(builder->arena, ledger, entry);
    return true;
}

/* The last word on an origin stands, except that nothing undoes sending it again. */
void ledger_settle(struct ledger *ledger)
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
    int64_t low = 0;
    if (!topic_count_partitions(client, scan.topic, KAFKA_PATIENCE_SECONDS, &partitions, error))
        return false;
    if (partitions > 0 && (!topic_scan(settings, scan, error) ||
                           !topic_find_offsets(client, scan.topic, RD_KAFKA_OFFSET_BEGINNING,
                                               KAFKA_PATIENCE_SECONDS, &low, 1, error)))
        return false;
    ledger_settle(&builder.ledger);
    *out = builder.ledger;
    out->is_trimmed = low > 0;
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
    if (end == first)
        return (struct ledger){0};
    return (struct ledger){.entries = ledger.entries + first, .count = end - first};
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

void ledger_keep_waiting(struct ledger *ledger, const char *table)
{
    size_t count = 0;
    for (size_t i = 0; i < ledger->count; i++) {
        struct ledger_entry entry = ledger->entries[i];
        if (entry.fate == LETTER_WAITING && (!table || strcmp(entry.origin.table, table) == 0))
            ledger->entries[count++] = entry;
    }
    ledger->count = count;
}

struct round {
    letter_visitor *visit;
    void *context;
    const struct ledger_entry *next, *end; /* oldest first */
    bool has_failed;
    struct error *error;
};

static bool visit_if_waiting(void *context, const rd_kafka_message_t *message)
{
    struct round *round = context;
    if (message->offset != round->next->letter_offset)
        return true;
    struct dead_letter letter = {
        .origin = round->next->origin,
        .cause = kafka_header(message, HEADER_CAUSE),
        .is_encrypted = letter_is_encrypted(message),
        .message = message,
    };
    round->has_failed = !round->visit(round->context, &letter, round->error);
    return !round->has_failed && ++round->next < round->end;
}

bool dead_letters_visit(const struct kafka_settings *settings, const char *pipeline,
                        struct ledger waiting, letter_visitor *visit, void *context,
                        struct error *error)
{
    if (waiting.count == 0)
        return true;
    struct arena arena = {0};
    struct ledger_entry *entries =
        arena_copy(&arena, waiting.entries, waiting.count * sizeof *entries);
    qsort(entries, waiting.count, sizeof *entries, compare_by_age);
    struct round round = {visit, context, entries, entries + waiting.count, .error = error};
    struct topic_scan scan = {
        .topic = letter_topic(&arena, pipeline),
        .starts = &entries[0].letter_offset,
        .partition_count = 1,
        .visit = visit_if_waiting,
        .context = &round,
    };
    bool is_done = topic_scan(settings, scan, error) && !round.has_failed;
    arena_free(&arena);
    return is_done;
}
