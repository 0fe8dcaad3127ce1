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
    const struct letter_entry *a = left;
    const struct letter_entry *b = right;
    return compare_numbers(a->letter_offset, b->letter_offset);
}

static int compare_by_origin(const void *left, const void *right)
{
    const struct letter_entry *a = left;
    const struct letter_entry *b = right;
    int order = compare_origins(&a->origin, &b->origin);
    return order ? order : compare_by_age(a, b);
}

void letter_index_append(struct arena *arena, struct letter_index *index, struct letter_entry entry)
{
    index->entries = arena_extend(arena, index->entries, index->count, sizeof entry);
    index->entries[index->count++] = entry;
}

struct letter_index_builder {
    struct letter_index index;
    struct arena *arena;
};

static bool add_to_letter_index(void *context, const rd_kafka_message_t *message)
{
    struct letter_index_builder *builder = context;
    struct letter_index *index = &builder->index;
    struct letter_entry entry = {.letter_offset = message->offset};
    if (!letter_read_origin(message, &entry.origin, &entry.fate))
        return true;
    const struct letter_origin *last =
        index->count ? &index->entries[index->count - 1].origin : NULL;
    bool shares_names = last && compare_tables(last, &entry.origin) == 0;
    entry.origin.table =
        shares_names ? last->table : arena_string(builder->arena, text_of(entry.origin.table));
    entry.origin.topic =
        shares_names ? last->topic : arena_string(builder->arena, text_of(entry.origin.topic));
    letter_index_append(builder->arena, index, entry);
    return true;
}

/* The last word on an origin stands, except that nothing undoes sending it again. */
static void merge_entries(struct letter_entry *kept, const struct letter_entry *later)
{
    bool was_resent = kept->fate == LETTER_RESENT || later->fate == LETTER_RESENT;
    const struct letter_entry *last_try =
        later->fate == LETTER_RESENT && !later->has_passed ? kept : later;
    bool has_passed = last_try->fate == LETTER_WITHDRAWN || last_try->has_passed;
    *kept = *later;
    if (was_resent) {
        kept->fate = LETTER_RESENT;
        kept->has_passed = has_passed;
    }
}

void letter_index_settle(struct letter_index *index)
{
    if (index->count == 0)
        return;
    qsort(index->entries, index->count, sizeof *index->entries, compare_by_origin);
    struct letter_entry *kept = index->entries;
    for (size_t i = 1; i < index->count; i++) {
        const struct letter_entry *entry = &index->entries[i];
        if (compare_origins(&kept->origin, &entry->origin) != 0)
            *++kept = *entry;
        else
            merge_entries(kept, entry);
    }
    index->count = (size_t)(kept - index->entries) + 1;
}

bool letter_index_read(struct kafka_client *client, const struct kafka_settings *settings,
                       const char *pipeline, struct arena *arena, struct letter_index *out,
                       struct error *error)
{
    struct letter_index_builder builder = {.arena = arena};
    struct topic_scan scan = {
        .topic = letter_topic(arena, pipeline),
        .starts = &(int64_t){RD_KAFKA_OFFSET_BEGINNING},
        .partition_count = 1,
        .awaits_transactions = true,
        .visit = add_to_letter_index,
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
    letter_index_settle(&builder.index);
    *out = builder.index;
    out->is_trimmed = low > 0;
    return true;
}

static struct letter_index equal_range(struct letter_index index, struct letter_origin wanted,
                                       int (*compare)(const struct letter_origin *,
                                                      const struct letter_origin *))
{
    size_t first = 0;
    for (size_t end = index.count; first < end;) {
        size_t middle = first + (end - first) / 2;
        if (compare(&index.entries[middle].origin, &wanted) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    size_t end = first;
    while (end < index.count && compare(&index.entries[end].origin, &wanted) == 0)
        end++;
    if (end == first)
        return (struct letter_index){0};
    return (struct letter_index){.entries = index.entries + first, .count = end - first};
}

struct letter_index letter_index_of_table(struct letter_index index, const char *table,
                                          const char *topic)
{
    return equal_range(index, (struct letter_origin){.table = table, .topic = topic},
                       compare_tables);
}

struct letter_index letter_index_of_record(struct letter_index index, int64_t partition,
                                           int64_t offset)
{
    return equal_range(index, (struct letter_origin){.partition = partition, .offset = offset},
                       compare_records);
}

struct letter_entry *letter_index_find(struct letter_index index, struct letter_origin origin)
{
    struct letter_index history = letter_index_of_record(index, origin.partition, origin.offset);
    for (size_t i = 0; i < history.count; i++) {
        struct letter_entry *entry = &history.entries[i];
        if (entry->origin.timestamp == origin.timestamp && entry->origin.row == origin.row)
            return entry;
    }
    return NULL;
}

void letter_index_keep_waiting(struct letter_index *index, const char *table)
{
    size_t count = 0;
    for (size_t i = 0; i < index->count; i++) {
        struct letter_entry entry = index->entries[i];
        if (entry.fate == LETTER_WAITING && (!table || strcmp(entry.origin.table, table) == 0))
            index->entries[count++] = entry;
    }
    index->count = count;
}

struct round {
    letter_visitor *visit;
    void *context;
    const struct letter_entry *next, *end; /* oldest first */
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
                        struct letter_index waiting, letter_visitor *visit, void *context,
                        struct error *error)
{
    if (waiting.count == 0)
        return true;
    struct arena arena = {0};
    struct letter_entry *entries =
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
