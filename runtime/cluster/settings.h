/* What instances must agree on, beyond the plan: all that only readers or the publisher act on. */
#ifndef RUNTIME_CLUSTER_SETTINGS_H
#define RUNTIME_CLUSTER_SETTINGS_H

#include "runtime/manifest.h"

/* Of a pipeline that has been planned. The layout of its file and the order of its views do not
 * count. */
uint64_t settings_digest(const struct schema *schema);

/* Fails unless TALLY_MASK_KEY masks the schema's columns as it did for the manifest's writer. */
bool settings_check_mask_key(struct manifest manifest, const struct schema *schema,
                             struct error *error);

#endif
