/* A record bears on a letter in three ways, and has a name for each: by its place, by the bytes of
 * its key (all that compaction sees), and by its primary key (however that was spelt). One pass
 * over the topic notes the last word under each name that some letter has. */
#include "ingest/kafka/superseded.h"

#include <stdlib.h>

#include "core/fold.h"
#include "core/memory.h"
#include "core/ordered.h"
#include "ingest/formats/record.h"
#include "ingest/kafka/topics.h"

enum name_kind { BY_PLACE, BY_KEY_BYTES, BY_PRIMARY_KEY, NAME_KIND_COUNT };

struct status_sample {
    bool exists;
    int64_t partition, offset, timestamp;
};

/* What the topic holds under one name. */
struct history {
    struct text name; /* first, for text_compare_items() */
    struct status_sample row, tombstone;
    struct buffer version; /* of that row */
};

/* A record, as far as it could be read. Versions compare as bytes. */
struct profile {
    struct status_sample place;
    bool is_tombstone;
    struct text names[NAME_KIND_COUNT]; /* empty where it has none */
    struct text version;
};

struct supersession {
    const struct table_schema *table;
    struct version_source source;
    struct record_decoder *decoder;
    struct keyed_letter *letters;
    struct profile *profiles; /* per letter */
    size_t letter_count;
    struct history *histories; /* in the order of their names */
    size_t history_count;

    size_t partition_count;
    int64_t *lows, *ends; /* before the topic was read */
    struct buffer bytes;
    struct arena arena, scratch;
};

static struct text keep_bytes(struct supersession *search, struct arena *arena)
{
    struct text kept = arena_text(arena, buffer_text(&search->bytes));
    search->bytes.length = 0;
    return kept;
}

static struct text name_in_partition(struct supersession *search, enum name_kind kind,
                                     int64_t partition, struct text rest, struct arena *arena)
{
    buffer_append_byte(&search->bytes, kind);
    buffer_append(&search->bytes, &partition, sizeof partition);
    buffer_append_text(&search->bytes, rest);
    return keep_bytes(search, arena);
}

static void write_value(struct supersession *search, enum storage storage, struct value value)
{
    ordered_write(&search->bytes, storage, (struct direction){.nulls_first = true}, value);
}

/* As the table goes: by the local time in a key, and by the instant in a version. */
static void write_key_part(struct supersession *search, struct type type, struct value value)
{
    if (type.id == TYPE_TIMESTAMP)
        value.integer = fold_local(value.integer);
    write_value(search, type_storage(type), value);
}

static void write_version(struct supersession *search, struct type type, struct value value)
{
    if (type.id != TYPE_TIMESTAMP || value.is_null)
        write_value(search, type_storage(type), value);
    else
        write_value(search, STORAGE_WIDE,
                    (struct value){.wide = fold_order(search->table->timezone, value.integer)});
}

static void describe_row(struct supersession *search, const struct record *record,
                         struct profile *profile, struct arena *arena)
{
    const struct table_schema *table = search->table;
    struct error ignored;
    const struct batch *batch = record_decode(search->decoder, record, &ignored)
                                    ? record_decoder_take(search->decoder)
                                    : NULL;
    if (!batch)
        return;
    buffer_append_byte(&search->bytes, BY_PRIMARY_KEY);
    for (size_t i = 0; i < table->primary_key.count; i++) {
        size_t column = table->primary_key.indexes[i];
        write_key_part(search, table->columns[column].type, vector_get(&batch->columns[column], 0));
    }
    profile->names[BY_PRIMARY_KEY] = keep_bytes(search, arena);
    if (table->version_column == NO_COLUMN || record->is_tombstone)
        return;
    const struct vector *versions = search->source.versions(search->source.context, table, batch);
    write_version(search, table->columns[table->version_column].type, vector_get(versions, 0));
    profile->version = keep_bytes(search, arena);
}

/* The result lives in the arena. */
static struct profile describe(struct supersession *search, const struct record *record,
                               struct arena *arena)
{
    struct profile profile = {
        .place = {true, record->partition, record->offset, record->timestamp},
        .is_tombstone = record->is_tombstone,
    };
    struct text offset = {(const char *)&record->offset, sizeof record->offset};
    profile.names[BY_PLACE] = name_in_partition(search, BY_PLACE, record->partition, offset, arena);
    if (record->key.bytes)
        profile.names[BY_KEY_BYTES] =
            name_in_partition(search, BY_KEY_BYTES, record->partition, record->key, arena);
    describe_row(search, record, &profile, arena);
    return profile;
}

static struct record record_of_letter(const struct keyed_letter *letter)
{
    struct record record = {
        .key = letter->contents.key,
        .value = letter->contents.value,
        .is_tombstone = !letter->contents.value.bytes,
        .timestamp = letter->origin.timestamp,
        .partition = letter->origin.partition,
        .offset = letter->origin.offset,
    };
    const void *seal;
    if (!rd_kafka_header_get_last(letter->contents.headers, HEADER_SEAL, &seal,
                                  &record.seal.length))
        record.seal.bytes = seal ? seal : "";
    return record;
}

static void index_names(struct supersession *search)
{
    struct history *histories =
        arena_array(&search->arena, search->letter_count * NAME_KIND_COUNT, sizeof *histories);
    size_t count = 0;
    for (size_t i = 0; i < search->letter_count; i++) {
        for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++) {
            if (search->profiles[i].names[kind].length > 0)
                histories[count++].name = search->profiles[i].names[kind];
        }
    }
    qsort(histories, count, sizeof *histories, text_compare_items);
    search->histories = histories;
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || !text_equal(histories[i].name, histories[i - 1].name))
            histories[search->history_count++] = histories[i];
    }
}

struct supersession *supersession_create(const struct table_schema *table,
                                         struct version_source source, struct keyed_letter *letters,
                                         size_t count, struct error *error)
{
    struct record_decoder *decoder = record_decoder_create(table, table->format, error);
    if (!decoder)
        return NULL;
    struct supersession *search = memory_alloc(sizeof *search);
    *search = (struct supersession){
        .table = table,
        .source = source,
        .decoder = decoder,
        .letters = letters,
        .letter_count = count,
    };
    search->profiles = arena_array(&search->arena, count, sizeof *search->profiles);
    for (size_t i = 0; i < count; i++) {
        struct record record = record_of_letter(&letters[i]);
        search->profiles[i] = describe(search, &record, &search->arena);
    }
    index_names(search);
    return search;
}

void supersession_destroy(struct supersession *search)
{
    if (!search)
        return;
    for (size_t i = 0; i < search->history_count; i++)
        buffer_free(&search->histories[i].version);
    record_decoder_destroy(search->decoder);
    buffer_free(&search->bytes);
    arena_free(&search->scratch);
    arena_free(&search->arena);
    memory_free(search);
}

/* NULL if no letter has the name. */
static struct history *history_of(const struct supersession *search, struct text name)
{
    return bsearch(&name, search->histories, search->history_count, sizeof *search->histories,
                   text_compare_items);
}

static bool is_later(struct status_sample a, struct status_sample b)
{
    if (!a.exists || !b.exists)
        return a.exists;
    if (a.partition == b.partition)
        return a.offset > b.offset;
    return a.timestamp != b.timestamp ? a.timestamp > b.timestamp : a.partition > b.partition;
}

static void note(struct history *history, struct status_sample place, bool is_tombstone,
                 struct text version)
{
    if (is_tombstone) {
        if (is_later(place, history->tombstone))
            history->tombstone = place;
        return;
    }
    int order = text_compare(version, buffer_text(&history->version));
    if (order > 0 || (order == 0 && is_later(place, history->row))) {
        history->row = place;
        history->version.length = 0;
        buffer_append_text(&history->version, version);
    }
}

/* A copy is no newer than its original, which speaks for it. */
static bool note_message(void *context, const rd_kafka_message_t *message)
{
    struct supersession *search = context;
    struct record record = {
        .key = kafka_key(message),
        .value = kafka_value(message),
        .is_tombstone = !message->payload,
        .seal = kafka_header(message, HEADER_SEAL),
        .timestamp = rd_kafka_message_timestamp(message, NULL),
        .partition = message->partition,
        .offset = message->offset,
    };
    struct profile profile = describe(search, &record, &search->scratch);
    bool is_copy = kafka_header(message, HEADER_ONLY_FOR).bytes;
    for (size_t kind = 0; kind < NAME_KIND_COUNT; kind++) {
        struct history *history = history_of(search, profile.names[kind]);
        if (history && (kind == BY_PLACE || !is_copy))
            note(history, profile.place, profile.is_tombstone,
                 kind == BY_PRIMARY_KEY ? profile.version : (struct text){0});
    }
    arena_reset(&search->scratch);
    return true;
}

/* The last record under a name that has no versions. */
static struct status_sample last_sample(const struct supersession *search, struct text name)
{
    const struct history *history = history_of(search, name);
    if (!history)
        return (struct status_sample){0};
    return is_later(history->row, history->tombstone) ? history->row : history->tombstone;
}

static bool is_outranked(const struct history *history, const struct profile *letter,
                         struct status_sample place)
{
    int order =
        letter->is_tombstone ? 0 : text_compare(buffer_text(&history->version), letter->version);
    return order > 0 || (order == 0 && is_later(history->row, place)) ||
           is_later(history->tombstone, place);
}

static bool predates_topic(const struct supersession *search, const struct profile *letter)
{
    struct status_sample place = letter->place;
    struct status_sample there = last_sample(search, letter->names[BY_PLACE]);
    return (size_t)place.partition >= search->partition_count ||
           place.offset >= search->ends[place.partition] ||
           (there.exists && there.timestamp != place.timestamp);
}

/* Compaction removes a row only for a later record, which may be a tombstone that is gone too. */
static bool was_compacted(const struct supersession *search, const struct profile *letter)
{
    return !letter->is_tombstone && letter->place.offset >= search->lows[letter->place.partition] &&
           !last_sample(search, letter->names[BY_PLACE]).exists;
}

static enum resend_decision judge(const struct supersession *search, const struct profile *letter)
{
    struct status_sample place = letter->place;
    place.exists = !predates_topic(search, letter);
    const struct history *row = history_of(search, letter->names[BY_PRIMARY_KEY]);
    if ((place.exists && was_compacted(search, letter)) ||
        (row && is_outranked(row, letter, place)))
        return RESEND_SUPERSEDED;
    if (!is_later(last_sample(search, letter->names[BY_KEY_BYTES]), place))
        return RESEND_DUE;
    if (search->table->version_column == NO_COLUMN)
        return RESEND_SUPERSEDED;
    return row ? RESEND_DUE : RESEND_UNDECIDED;
}

static struct topic_scan scan_from(struct supersession *search, const int64_t *starts)
{
    return (struct topic_scan){
        .topic = search->table->topic,
        .starts = starts,
        .partition_count = search->partition_count,
        .visit = note_message,
        .context = search,
    };
}

static bool find_offsets(struct supersession *search, struct kafka_client *client, int64_t when,
                         int64_t **out, struct error *error)
{
    *out = arena_array(&search->arena, search->partition_count, sizeof **out);
    return topic_find_offsets(client, search->table->topic, when, KAFKA_PATIENCE_SECONDS, *out,
                              search->partition_count, error);
}

bool supersession_judge(struct supersession *search, struct kafka_client *client,
                        const struct kafka_settings *settings, struct error *error)
{
    if (!topic_count_partitions(client, search->table->topic, KAFKA_PATIENCE_SECONDS,
                                &search->partition_count, error) ||
        !find_offsets(search, client, RD_KAFKA_OFFSET_BEGINNING, &search->lows, error) ||
        !find_offsets(search, client, RD_KAFKA_OFFSET_END, &search->ends, error))
        return false;
    struct topic_scan scan = scan_from(search, search->lows);
    scan.awaits_transactions = true;
    if (!topic_scan(settings, scan, error))
        return false;
    for (size_t i = 0; i < search->letter_count; i++) {
        search->letters[i].decision = judge(search, &search->profiles[i]);
        search->letters[i].predates_topic = predates_topic(search, &search->profiles[i]);
    }
    return true;
}

bool supersession_confirm(struct supersession *search, const struct kafka_settings *settings,
                          bool *stands, struct error *error)
{
    struct topic_scan scan = scan_from(search, search->ends);
    scan.sees_uncommitted = true;
    if (!topic_scan(settings, scan, error))
        return false;
    *stands = true;
    for (size_t i = 0; i < search->letter_count; i++) {
        if (search->letters[i].decision == RESEND_DUE)
            *stands &= judge(search, &search->profiles[i]) == RESEND_DUE;
    }
    return true;
}
