/* Sends dead letters back to their topics, all or none. */
#ifndef INGEST_KAFKA_RESEND_H
#define INGEST_KAFKA_RESEND_H

#include "ingest/kafka/superseded.h"

struct resend_request {
    const struct schema *schema; /* all its columns must be `needed` */
    const char *table;           /* NULL for all */
    struct version_source versions;
};

struct resend_report {
    size_t sent;
    size_t superseded; /* taken off the list unsent */
    size_t undecided;  /* left waiting: see RESEND_UNDECIDED */
    size_t orphaned;   /* left waiting: the pipeline no longer has their table and topic */
};

/* Reads TALLY_MASK_KEY if a letter is encrypted. */
bool dead_letters_resend(const struct kafka_settings *settings, struct resend_request request,
                         struct resend_report *report, struct error *error);

#endif
