/* The topic `tally-PIPELINE-dead-letters`, where bad records are set aside.
 *
 * A letter is the record's own key, value and headers, with more headers for its origin and cause.
 * Later notes with the same origin say what became of it, so that the record counts exactly once:
 * either where it stood or as the copy that was sent again. */
#ifndef INGEST_KAFKA_DEAD_LETTERS_H
#define INGEST_KAFKA_DEAD_LETTERS_H

#include "core/arena.h"
#include "ingest/kafka/client.h"

/* On a record that was sent again: PIPELINE/TABLE. Every other reader has had the original.
 * Such a record always has a key, so that those without one need not be searched. */
#define HEADER_ONLY_FOR "tally-only-for"

struct letter_origin {
    const char *table, *topic;
    int64_t partition, offset;
    int64_t timestamp; /* tells apart the same offset of a recreated topic */
    int64_t row;       /* one row of a batch, from 1; or 0 for the whole record */
};

enum letter_fate {
    LETTER_WAITING,
    LETTER_RESENT,    /* a copy replaces the original, for good */
    LETTER_WITHDRAWN, /* the original is being read again; if it still fails, a letter follows */
};

struct ledger_entry {
    struct letter_origin origin;
    enum letter_fate fate;
    int64_t letter_offset; /* in the dead-letter topic */
};

/* Each origin once, in the order of their fields. */
struct ledger {
    struct ledger_entry *entries;
    size_t count;
};

/* The ledger lives in the arena. It is empty if the topic does not exist. */
bool ledger_read(struct kafka_client *client, const struct kafka_settings *settings,
                 const char *pipeline, struct arena *arena, struct ledger *out,
                 struct error *error);

/* The entries of one table and topic; and, of those, the entries of one record. */
struct ledger ledger_of_table(struct ledger ledger, const char *table, const char *topic);
struct ledger ledger_of_record(struct ledger ledger, int64_t partition, int64_t offset);

/* Holds letters until they are sent. Any thread may add, but not while another call runs. */
struct letter_box;

/* Borrows both. Connects only when there is something to send. */
struct letter_box *letter_box_create(const struct kafka_settings *settings, const char *pipeline);

/* Accepts NULL. */
void letter_box_destroy(struct letter_box *box);

/* Copies the message, with `value` in place of its own. */
void letter_box_add(struct letter_box *box, struct letter_origin origin,
                    const rd_kafka_message_t *message, struct text value, const char *cause);
void letter_box_withdraw(struct letter_box *box, struct letter_origin origin);

/* Whether adding should wait for letter_box_send(). */
bool letter_box_is_full(const struct letter_box *box);

/* Hands the letters to Kafka; letter_box_flush() also waits until it has them. */
bool letter_box_send(struct letter_box *box, struct error *error);
bool letter_box_flush(struct letter_box *box, struct error *error);

struct dead_letter {
    struct letter_origin origin;
    struct text cause, key, value; /* a missing key or value has NULL bytes */
};

struct letter_visit {
    const char *pipeline;
    const char *table; /* NULL for all */
    bool resend;       /* sends them back to their topics, all or none */
    void (*visit)(void *context, const struct dead_letter *letter);
    void *context;
};

/* Visits each waiting letter once, oldest first. */
bool dead_letters_visit(const struct kafka_settings *settings, struct letter_visit visit,
                        struct error *error);

#endif
