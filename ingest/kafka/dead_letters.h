/* The topic `tally-PIPELINE-dead-letters`, where bad records are set aside.
 *
 * A letter is the record's own key, value and headers, with more headers for its origin and cause.
 * If its topic feeds a masked column, the record's three parts are encrypted into the value.
 * Later notes with the same origin say what became of it, so that the record counts exactly once:
 * either where it stood or as the copy that was sent again. */
#ifndef INGEST_KAFKA_DEAD_LETTERS_H
#define INGEST_KAFKA_DEAD_LETTERS_H

#include <stdatomic.h>

#include "core/arena.h"
#include "core/schema.h"
#include "ingest/kafka/client.h"

/* On a record that was sent again: PIPELINE/TABLE. Every other reader has had the original.
 * Such a record always has a key, so that those without one need not be searched. It also has the
 * headers of the note that it was sent. */
#define HEADER_ONLY_FOR "tally-only-for"

struct letter_origin {
    const char *table, *topic;
    int64_t partition, offset;
    int64_t timestamp; /* tells apart the same offset of a recreated topic */
    int64_t row;       /* one row of a batch, from 1; or 0 for the whole record */
};

enum letter_fate {
    LETTER_WAITING,
    LETTER_RESENT,     /* a copy replaces the original, for good */
    LETTER_SUPERSEDED, /* a newer record of its key replaces it, or it is a needless copy */
    LETTER_WITHDRAWN,  /* the original is being read again; if it still fails, a letter follows */
};

struct letter_entry {
    struct letter_origin origin;
    enum letter_fate fate;
    int64_t letter_offset; /* in the dead-letter topic */

    /* A consumer has tried the original again, with no failure so far. If the letter was sent in
     * that very moment, the original counts and the copy does not. */
    atomic_bool has_passed;
};

/* Each origin once, in the order of their fields. */
struct letter_index {
    struct letter_entry *entries;
    size_t count;
    bool is_trimmed; /* Kafka has deleted the oldest letters and notes */
};

/* The index lives in the arena. It is empty if the topic does not exist. */
bool letter_index_read(struct kafka_client *client, const struct kafka_settings *settings,
                       const char *pipeline, struct arena *arena, struct letter_index *out,
                       struct error *error);

/* To build one: add entries in any order, always in the same arena, and then settle it. */
void letter_index_append(struct arena *arena, struct letter_index *index,
                         struct letter_entry entry);
void letter_index_settle(struct letter_index *index);

/* Drops all but the waiting letters of the table, or of every table if it is NULL. */
void letter_index_keep_waiting(struct letter_index *index, const char *table);

/* The entries of one table and topic; and, of those, the entries of one record. */
struct letter_index letter_index_of_table(struct letter_index index, const char *table,
                                          const char *topic);
struct letter_index letter_index_of_record(struct letter_index index, int64_t partition,
                                           int64_t offset);

/* Among the entries of one table and topic. NULL if it has none. */
struct letter_entry *letter_index_find(struct letter_index index, struct letter_origin origin);

/* Whether the topic's records may hold raw values of a masked column, of whichever table. */
bool topic_feeds_mask(const struct schema *schema, const char *topic);

/* Holds letters until they are sent. Any thread may add, but not while another call runs. */
struct letter_box;

/* Borrows both. Connects only when there is something to send. */
struct letter_box *letter_box_create(const struct kafka_settings *settings,
                                     const struct schema *schema);

/* Accepts NULL. */
void letter_box_destroy(struct letter_box *box);

/* Reads TALLY_MASK_KEY if a column is masked. Due before the first letter is added. */
bool letter_box_load_key(struct letter_box *box, struct error *error);

/* Copies the message, with `value` in place of its own. */
void letter_box_add(struct letter_box *box, struct letter_origin origin,
                    const rd_kafka_message_t *message, struct text value, const char *cause);
void letter_box_add_note(struct letter_box *box, struct letter_origin origin,
                         enum letter_fate fate);

/* Whether adding should wait for letter_box_send(). */
bool letter_box_is_full(const struct letter_box *box);

/* Hands the letters to Kafka; letter_box_flush() also waits until it has them. */
bool letter_box_send(struct letter_box *box, struct error *error);
bool letter_box_flush(struct letter_box *box, struct error *error);

struct dead_letter {
    struct letter_origin origin;
    struct text cause;
    bool is_encrypted;
    const rd_kafka_message_t *message;
};

/* The letter's origin lasts as long as the index, and the rest only for the call. */
typedef bool letter_visitor(void *context, const struct dead_letter *letter, struct error *error);

/* Visits the letters of an index that holds only waiting ones, oldest first. */
bool dead_letters_visit(const struct kafka_settings *settings, const char *pipeline,
                        struct letter_index waiting, letter_visitor *visit, void *context,
                        struct error *error);

#endif
