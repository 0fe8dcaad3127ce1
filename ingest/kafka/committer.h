/* Commits offsets to a consumer group, only so that lag tools see them. A commit that fails is
 * therefore no more than a warning.
 *
 * It has a connection of its own, because librdkafka starts no fetch for a consumer whose commit is
 * unanswered, and after a broker restarts that can last a minute. */
#ifndef INGEST_KAFKA_COMMITTER_H
#define INGEST_KAFKA_COMMITTER_H

#include "ingest/kafka/client.h"

struct committer;

struct committer *committer_open(const struct kafka_settings *settings, const char *group,
                                 struct error *error);

/* Accepts NULL. Waits briefly for the last commit. */
void committer_close(struct committer *committer);

/* Takes the list, in place of any that is still unsent. Does not wait. */
void committer_offer(struct committer *committer, rd_kafka_topic_partition_list_t *offsets);

/* Sends what has waited for the commit before it. Accepts NULL. */
void committer_poll(struct committer *committer);

#endif
