/* The parts of `tally replay`: replay.c checks the files, replay_plan.c finds out from Kafka what
 * is left to send, and replay_send.c sends it. */
#ifndef APP_COMMANDS_REPLAY_H
#define APP_COMMANDS_REPLAY_H

#include "app/terminal/progress.h"
#include "ingest/files/files.h"
#include "ingest/kafka/replay_log.h"
#include "sql/pipeline.h"

/* One file on its way to its table's topic. */
struct shipment {
    struct file_source source;
    bool is_resumable; /* a regular file, with an entry in the replay log */
    bool was_interrupted;
    struct replay_entry entry;
    struct producer *producer;
};

struct replay {
    struct pipeline *pipeline;
    struct kafka_settings kafka;
    const char *rejects_path;
    double rate, speed; /* 0 for no limit */
    int64_t partition_count;
    bool again;

    struct shipment *shipments;
    size_t shipment_count;

    struct producer *plain_producer; /* creates topics, and sends what comes through pipes */
    struct producer **producers;     /* per table; tables of one topic use the first one's */
    struct arena arena;
};

/* Creates the topics, gives each shipment its producer and the point that it has reached, and
 * drops those that are finished. Fails if that leaves none. */
bool replay_plan(struct replay *replay, struct error *error);

bool replay_send(struct replay *replay, struct error *error);

#endif
