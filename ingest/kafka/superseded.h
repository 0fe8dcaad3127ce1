/* Finds the dead letters of a keyed table whose rows have since been replaced or deleted. A copy of
 * one would stand last in the topic, where compaction would keep it and drop the newer record. */
#ifndef INGEST_KAFKA_SUPERSEDED_H
#define INGEST_KAFKA_SUPERSEDED_H

#include "core/schema.h"
#include "ingest/kafka/letter_format.h"

enum resend_decision {
    RESEND_DUE,
    RESEND_SUPERSEDED,
    RESEND_UNDECIDED, /* a later record has its key, and its own version still cannot be read */
};

struct keyed_letter {
    struct letter_origin origin;
    struct letter_contents contents;
    enum resend_decision decision;
    bool predates_topic; /* the topic was recreated, so the origin's offset means nothing in it */
};

/* Gives the version column for a batch of stored columns. It may have to be generated. */
struct version_source {
    const struct vector *(*versions)(void *context, const struct table_schema *table,
                                     const struct batch *batch);
    void *context;
};

struct supersession;

/* Borrows its arguments. All the table's columns must be `needed`. Fails as
 * record_decoder_create() does. */
struct supersession *supersession_create(const struct table_schema *table,
                                         struct version_source source, struct keyed_letter *letters,
                                         size_t count, struct error *error);

/* Accepts NULL. */
void supersession_destroy(struct supersession *search);

/* Reads the topic through, and gives each letter its decision. The client is a producer's. */
bool supersession_judge(struct supersession *search, struct kafka_client *client,
                        const struct kafka_settings *settings, struct error *error);

/* Reads what has come since, committed or not, and says whether every decision still stands. Once
 * the copies have their offsets, no newer record can get in front of them after this. */
bool supersession_confirm(struct supersession *search, const struct kafka_settings *settings,
                          bool *stands, struct error *error);

#endif
