/* What makes a cluster one: its topics, and the record that its first instance writes.
 *
 * Every instance runs the plan in that record, so all have the same operators, and shards start
 * from its positions. */
#ifndef RUNTIME_CLUSTER_METADATA_H
#define RUNTIME_CLUSTER_METADATA_H

#include "runtime/cluster/membership.h"
#include "runtime/cluster/progress.h"
#include "runtime/options.h"
#include "sql/lineage.h"

/* It lives in the pipeline's arena. */
struct metadata {
    const char *group, *record_topic, *state_topic;
    const char *identity; /* before Redis */
    struct origin origin;
    struct lineage *lineage;
};

/* Joins the cluster, which is founded if need be, and plans the pipeline. An instance with another
 * pipeline fails without disturbing the others. */
bool metadata_open(struct metadata *metadata, struct membership *membership,
                   struct pipeline *pipeline, const struct runtime_options *options,
                   struct error *error);

#endif
