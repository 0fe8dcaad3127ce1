/* The inside of runtime/cluster/metadata.h, shared by its parts:
 *
 *     metadata.c        finding the record, and checking that the instance fits it
 *     founding.c        writing the first one
 *     format_upgrade.c  replacing that of an earlier release */
#ifndef RUNTIME_CLUSTER_OPENING_H
#define RUNTIME_CLUSTER_OPENING_H

#include "runtime/cluster/metadata.h"
#include "runtime/cluster/metadata_record.h"

struct opening {
    struct metadata *metadata;
    struct pipeline *pipeline;
    const struct runtime_options *options;
    struct metadata_record record;
};

bool opening_fetch_record(struct opening *opening, struct error *error);

/* Whether any instance has ever committed a tick. */
bool has_traffic(struct kafka_client *client, const struct metadata *metadata, bool *out,
                 struct error *error);

/* Returns once there is a record, which this member of the group may have to write. */
bool founding_await(struct opening *opening, struct membership *membership, struct error *error);

/* Brings an adopted record to this release's format, if it is older. */
bool format_upgrade(struct opening *opening, struct error *error);

#endif
