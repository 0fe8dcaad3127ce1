/* What makes a cluster one: its topics, and the record that its first instance writes.
 *
 * Every instance runs the plan in that record, so all have the same operators, and shards start
 * from its positions. */
#ifndef RUNTIME_CLUSTER_METADATA_H
#define RUNTIME_CLUSTER_METADATA_H

#include "aggregators/remote_exchange.h"
#include "runtime/cluster/cluster.h"
#include "runtime/cluster/membership.h"
#include "runtime/cluster/progress.h"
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
                   struct pipeline *pipeline, const struct cluster_options *options,
                   struct error *error);

/* A shard's checkpoint. `publisher` is what publisher_save() wrote, and goes with VIEW_SHARD. */
void shard_image_write(struct buffer *out, const struct remote_exchange *remote, size_t shard,
                       struct text publisher);

/* Appends the publisher's part to `publisher`. Returns false if the image is malformed. */
bool shard_image_load(struct remote_exchange *remote, size_t shard, struct text image,
                      struct buffer *publisher);

#endif
