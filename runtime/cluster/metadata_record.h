/* The record in a cluster's own topic: the manifest of a checkpoint, perhaps of an empty one.
 *
 *     version | founded at | has checkpoints | settings | manifest | table count | edit
 *
 * The version is that of a checkpoint, and covers the messages and the shards' images too. Only the
 * last record counts, and each step of an edit appends one. So does an upgrade, which also deletes
 * the first: that is all that releases of format 1 look at, so they can no longer join. */
#ifndef RUNTIME_CLUSTER_METADATA_RECORD_H
#define RUNTIME_CLUSTER_METADATA_RECORD_H

#include "ingest/kafka/producer.h"
#include "runtime/manifest.h"

/* See runtime/cluster/rollout.h. */
enum edit_phase { EDIT_NONE, EDIT_PROPOSED, EDIT_COMMITTED, EDIT_PHASE_COUNT };

/* The last edit. Format 1 has none, and it is then zeroed. */
struct cluster_edit {
    uint64_t number;         /* from 1, in the order in which they were proposed */
    uint64_t running_number; /* of the one that made the record's own manifest; or 0 */
    enum edit_phase phase;
    uint64_t first_generation; /* of the nodes that it adds */
    uint64_t generation_count; /* that there have been, those of abandoned edits too */
    bool accepts_partial, is_partial;
    struct text failure; /* why the last attempt was refused; or empty */

    /* The edited pipeline, while it is EDIT_PROPOSED. It has no positions. */
    uint64_t settings;
    struct manifest manifest;
};

struct metadata_record {
    uint64_t version; /* 0 while there is no record */
    int64_t founded_micros;
    bool has_checkpoints;
    uint64_t settings;             /* see runtime/cluster/settings.h */
    struct manifest manifest;      /* its positions are the origin's */
    uint64_t founding_table_count; /* not in format 1 */
    struct cluster_edit edit;

    int64_t offset;
    bool follows_older_format;
};

/* Replaces the record, which may be zeroed, if a later one has been committed. That then takes the
 * place of all that is in the arena. `client` is from topic_scan_connect(). Fails on a record that
 * this release cannot read. */
bool metadata_record_fetch(struct kafka_client *client, const char *topic, bool awaits_writer,
                           struct arena *arena, struct metadata_record *record,
                           struct error *error);

/* Those who write the record share a transactional id. So of those that open a writer and then
 * fetch the record, only the last can commit another. With `uploads_state`, its transaction may
 * take as long as brokers allow. */
struct producer *metadata_record_open_writer(const struct kafka_settings *kafka, const char *topic,
                                             bool uploads_state, struct error *error);

/* Sends it in this release's format, and commits it with whatever the writer has sent before. */
bool metadata_record_commit(struct producer *writer, const char *topic,
                            const struct metadata_record *record, struct error *error);

/* Deletes the records before this one. */
bool metadata_record_trim(struct kafka_client *client, const char *topic,
                          const struct metadata_record *record, struct error *error);

#endif
