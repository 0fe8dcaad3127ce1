#include "ingest/kafka/resend.h"

#include <inttypes.h>

#include "ingest/kafka/producer.h"
#include "ingest/kafka/topics.h"

enum { ATTEMPTS_MAX = 10 };

struct table_letters {
    struct attempt *attempt;
    const struct table_schema *schema;
    struct letter_index waiting;
    size_t partition_count; /* of its topic */

    /* A keyed table's letters wait here until all are known. */
    struct keyed_letter *letters;
    size_t count;
    struct supersession *search;
};

/* One transaction. */
struct attempt {
    const struct kafka_settings *settings;
    struct resend_request request;
    struct resend_report report;
    struct producer *producer;
    const char *letter_topic;
    struct cipher *cipher;        /* NULL until a letter needs it */
    struct table_letters *tables; /* those that have letters */
    size_t table_count;
    bool is_overtaken; /* a newer record has got in front of a copy */
    struct arena arena, scratch;
};

static bool send_note(struct attempt *attempt, struct letter_origin origin, enum letter_fate fate,
                      struct error *error)
{
    struct outgoing_record note = {
        .topic = attempt->letter_topic,
        .headers = letter_own_headers(NULL),
        .has_partition = true,
    };
    letter_write_origin(note.headers, origin, fate);
    return producer_send(attempt->producer, &note, error);
}

/* The copy follows its original in the same partition, and says which that was. A record with
 * neither key nor value gets no key, which would make it a tombstone. */
static bool send_copy(struct table_letters *table, struct letter_origin origin,
                      struct letter_contents contents, struct error *error)
{
    struct attempt *attempt = table->attempt;
    const char *reader =
        arena_printf(&attempt->scratch, "%s/%s", attempt->request.schema->name, origin.table);
    struct outgoing_record copy = {
        .topic = origin.topic,
        .key = contents.key.bytes || !contents.value.bytes ? contents.key : text_of(reader),
        .value = contents.value,
        .headers = rd_kafka_headers_copy(contents.headers),
        .timestamp = origin.timestamp > 0 ? origin.timestamp : 0,
        .has_partition = (size_t)origin.partition < table->partition_count,
        .partition = (int32_t)origin.partition,
    };
    letter_write_origin(copy.headers, origin, LETTER_RESENT);
    rd_kafka_header_add(copy.headers, HEADER_ONLY_FOR, -1, reader, -1);
    attempt->report.sent++;
    bool is_sent = producer_send(attempt->producer, &copy, error);
    arena_reset(&attempt->scratch);
    return is_sent;
}

static bool open_letter(struct attempt *attempt, const struct dead_letter *letter,
                        struct arena *arena, struct letter_contents *out, struct error *error)
{
    if (letter->is_encrypted && !attempt->cipher)
        attempt->cipher = cipher_from_environment(error);
    if ((attempt->cipher || !letter->is_encrypted) &&
        letter_open(letter->message, attempt->cipher, arena, out, error))
        return true;
    return error_prefix(error,
                        "cannot decrypt the letter from topic %s, partition %" PRId64
                        ", offset %" PRId64 ": ",
                        letter->origin.topic, letter->origin.partition, letter->origin.offset);
}

static bool resend_event(void *context, const struct dead_letter *letter, struct error *error)
{
    struct table_letters *table = context;
    struct attempt *attempt = table->attempt;
    struct letter_contents contents;
    return open_letter(attempt, letter, &attempt->scratch, &contents, error) &&
           send_copy(table, letter->origin, contents, error) &&
           send_note(attempt, letter->origin, LETTER_RESENT, error);
}

static bool collect_keyed(void *context, const struct dead_letter *letter, struct error *error)
{
    struct table_letters *table = context;
    struct arena *arena = &table->attempt->arena;
    table->letters = arena_extend(arena, table->letters, table->count, sizeof *table->letters);
    struct keyed_letter *kept = &table->letters[table->count++];
    *kept = (struct keyed_letter){.origin = letter->origin};
    return open_letter(table->attempt, letter, arena, &kept->contents, error);
}

static bool visit_table(struct table_letters *table, letter_visitor *visit, struct error *error)
{
    const struct attempt *attempt = table->attempt;
    return dead_letters_visit(attempt->settings, attempt->request.schema->name, table->waiting,
                              visit, table, error);
}

static bool judge_keyed(struct table_letters *table, struct error *error)
{
    struct attempt *attempt = table->attempt;
    if (!visit_table(table, collect_keyed, error))
        return false;
    table->search = supersession_create(table->schema, attempt->request.versions, table->letters,
                                        table->count, error);
    return table->search && supersession_judge(table->search, producer_client(attempt->producer),
                                               attempt->settings, error);
}

static bool follow_decision(struct table_letters *table, const struct keyed_letter *letter,
                            struct error *error)
{
    struct attempt *attempt = table->attempt;
    if (letter->decision == RESEND_UNDECIDED) {
        attempt->report.undecided++;
        return true;
    }
    if (letter->decision == RESEND_SUPERSEDED) {
        attempt->report.superseded++;
        return send_note(attempt, letter->origin, LETTER_SUPERSEDED, error);
    }
    struct letter_origin place = letter->origin;
    if (letter->predates_topic)
        place.offset = 0;
    return send_copy(table, place, letter->contents, error) &&
           send_note(attempt, letter->origin, LETTER_RESENT, error);
}

static bool resend_keyed(struct table_letters *table, struct error *error)
{
    struct attempt *attempt = table->attempt;
    for (size_t i = 0; i < table->count; i++) {
        if (!follow_decision(table, &table->letters[i], error))
            return false;
    }
    bool stands;
    if (!producer_flush(attempt->producer, error) ||
        !supersession_confirm(table->search, attempt->settings, &stands, error))
        return false;
    attempt->is_overtaken |= !stands;
    return true;
}

static bool find_letters(struct attempt *attempt, struct error *error)
{
    const struct schema *schema = attempt->request.schema;
    struct letter_index index;
    if (!letter_index_read(producer_client(attempt->producer), attempt->settings, schema->name,
                           &attempt->arena, &index, error))
        return false;
    letter_index_keep_waiting(&index, attempt->request.table);
    attempt->report.orphaned = index.count;
    attempt->tables = arena_array(&attempt->arena, schema->table_count, sizeof *attempt->tables);
    for (size_t i = 0; i < schema->table_count; i++) {
        const struct table_schema *table = &schema->tables[i];
        struct letter_index waiting = letter_index_of_table(index, table->name, table->topic);
        attempt->report.orphaned -= waiting.count;
        if (waiting.count > 0)
            attempt->tables[attempt->table_count++] =
                (struct table_letters){.attempt = attempt, .schema = table, .waiting = waiting};
    }
    return true;
}

/* Judging comes first, because it waits for open transactions, and would for this one. */
static bool send_letters(struct attempt *attempt, struct error *error)
{
    for (size_t i = 0; i < attempt->table_count; i++) {
        struct table_letters *table = &attempt->tables[i];
        if (!topic_count_partitions(producer_client(attempt->producer), table->schema->topic,
                                    KAFKA_PATIENCE_SECONDS, &table->partition_count, error) ||
            (table->schema->primary_key.count > 0 && !judge_keyed(table, error)))
            return false;
    }
    for (size_t i = 0; i < attempt->table_count; i++) {
        struct table_letters *table = &attempt->tables[i];
        if (table->search ? !resend_keyed(table, error) : !visit_table(table, resend_event, error))
            return false;
    }
    return attempt->is_overtaken || producer_commit(attempt->producer, error);
}

static bool make_attempt(struct attempt *attempt, struct error *error)
{
    attempt->letter_topic = letter_topic(&attempt->arena, attempt->request.schema->name);
    attempt->producer = producer_open(attempt->settings, attempt->letter_topic, error);
    bool is_good =
        attempt->producer && find_letters(attempt, error) && send_letters(attempt, error);
    producer_close(attempt->producer);
    for (size_t i = 0; i < attempt->table_count; i++)
        supersession_destroy(attempt->tables[i].search);
    cipher_destroy(attempt->cipher);
    arena_free(&attempt->scratch);
    arena_free(&attempt->arena);
    return is_good;
}

bool dead_letters_resend(const struct kafka_settings *settings, struct resend_request request,
                         struct resend_report *report, struct error *error)
{
    for (int i = 0; i < ATTEMPTS_MAX; i++) {
        struct attempt attempt = {.settings = settings, .request = request};
        if (!make_attempt(&attempt, error))
            return false;
        *report = attempt.report;
        if (!attempt.is_overtaken)
            return true;
    }
    return error_set(error, "nothing was sent, because newer rows with the letters' keys kept "
                            "arriving; try again when the topics are quieter");
}
