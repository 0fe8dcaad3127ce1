/* What makes a cluster one: its topics, and the record that its first instance writes.
 *
 * Every instance runs the plan in that record, so all have the same operators, and shards start
 * from its positions. */
#ifndef RUNTIME_CLUSTER_METADATA_H
#define RUNTIME_CLUSTER_METADATA_H

#include "runtime/cluster/membership.h"
#include "runtime/cluster/metadata_record.h"
#include "runtime/cluster/progress.h"
#include "runtime/options.h"

/* Starts zeroed. Callers only read it. */
struct metadata {
    const struct runtime_options *options;
    const char *name, *group, *record_topic, *state_topic;
    const char *identity; /* before Redis */
    struct arena arena;

    /* The instance's file, if that was the running pipeline when it joined, and that one's number.
     * It may differ from the record's SQL in what no state depends on. */
    struct text file_sql;
    uint64_t file_number;

    /* These last until a later record is fetched. */
    struct metadata_record record;
    struct origin origin;
    struct arena record_arena;

    struct kafka_client *client;
    int64_t known_end; /* of the record's topic */
};

/* Joins the cluster, which is founded if need be. An instance whose file is neither what it runs
 * nor the edit under way fails without disturbing the others. Whether or not it fails,
 * call metadata_close(). */
bool metadata_open(struct metadata *metadata, struct membership *membership,
                   const struct pipeline *file, const struct runtime_options *options,
                   struct error *error);

void metadata_close(struct metadata *metadata);

/* Plan the record's pipeline, or that of its proposed edit. Release it with edit_destroy(). */
struct lineage *metadata_plan_running(const struct metadata *metadata, struct error *error);
struct lineage *metadata_plan_proposal(const struct metadata *metadata, struct error *error);

/* Fetches the last record. It is quick if that is the one it has. */
bool metadata_refresh(struct metadata *metadata, double patience, struct error *error);

/* Commits a record that was made from the one it has, and then has that. Fails if it cannot tell
 * that it did. If another instance was quicker, it has that one's record instead. */
bool metadata_replace(struct metadata *metadata, const struct metadata_record *next,
                      struct error *error);

#endif
