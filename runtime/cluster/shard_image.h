/* A shard's checkpoint in the state topic:
 *
 *     | the publisher's state, which only VIEW_SHARD has | the shard's sections | */
#ifndef RUNTIME_CLUSTER_SHARD_IMAGE_H
#define RUNTIME_CLUSTER_SHARD_IMAGE_H

#include "aggregators/engine.h"

/* `publisher` is what publisher_save() wrote. */
void shard_image_write(struct buffer *out, const struct engine *engine, size_t shard,
                       struct text publisher);

/* Appends the publisher's part to `publisher`. Returns false if the image is malformed. */
bool shard_image_load(struct engine *engine, size_t shard, struct text image,
                      struct buffer *publisher);

#endif
