/* The record in a cluster's own topic: the manifest of a checkpoint, perhaps of an empty one.
 *
 *     version | founded at | has checkpoints | settings | manifest
 *
 * The version is that of a checkpoint, and covers the messages and the shards' images too. Only the
 * last record counts. An upgrade appends one and deletes the first, which is all that releases of
 * format 1 look at, so that they can no longer join. */
#ifndef RUNTIME_CLUSTER_METADATA_RECORD_H
#define RUNTIME_CLUSTER_METADATA_RECORD_H

#include "ingest/kafka/producer.h"
#include "runtime/manifest.h"

struct metadata_record {
    uint64_t version; /* 0 while there is no record */
    int64_t founded_micros;
    bool has_checkpoints;
    uint64_t settings; /* see runtime/cluster/settings.h */
    struct manifest manifest;

    int64_t offset;
    bool has_predecessor;
};

/* The record lives in the arena. Fails on one that this release cannot read. */
bool metadata_record_fetch(const struct kafka_settings *kafka, const char *topic,
                           struct arena *arena, struct metadata_record *record,
                           struct error *error);

/* Those who write the record share a transactional id. So of those that open a writer and then
 * fetch the record, only the last can commit another. */
struct producer *metadata_record_open_writer(const struct kafka_settings *kafka, const char *topic,
                                             struct error *error);

/* Sends it in this release's format, and commits it with whatever the writer has sent before. */
bool metadata_record_commit(struct producer *writer, const char *topic,
                            const struct metadata_record *record, struct error *error);

/* Deletes the records before this one. */
bool metadata_record_trim(struct kafka_client *client, const char *topic,
                          const struct metadata_record *record, struct error *error);

#endif
