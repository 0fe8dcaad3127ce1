/* The inside of runtime/cluster/metadata.h, shared by its parts:
 *
 *     metadata.c        finding the record
 *     admission.c       checking that the instance fits it
 *     founding.c        writing the first one
 *     format_upgrade.c  replacing that of an earlier release */
#ifndef RUNTIME_CLUSTER_OPENING_H
#define RUNTIME_CLUSTER_OPENING_H

#include "runtime/cluster/metadata.h"

struct opening {
    struct metadata *metadata;
    const struct pipeline *file;
    struct lineage *lineage; /* of a copy of the file, once that is admitted; it owns the copy */
};

/* `awaits_writer` is for one who has just committed a record. */
bool opening_fetch_record(struct metadata *metadata, bool awaits_writer, struct error *error);

/* A copy to plan, since a pipeline can be planned only once. */
struct pipeline *opening_parse_file(const struct opening *opening, struct error *error);

/* Sets the lineage. */
bool admission_check(struct opening *opening, struct error *error);

/* Whether any instance has ever committed a tick. */
bool has_traffic(struct kafka_client *client, const struct metadata *metadata, bool *out,
                 struct error *error);

/* Returns once there is a record, which this member of the group may have to write. */
bool founding_await(struct opening *opening, struct membership *membership, struct error *error);

/* Brings the record, after admission, to this release's format, if it is older. */
bool format_upgrade(struct opening *opening, struct error *error);

#endif
