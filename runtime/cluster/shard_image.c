#include "runtime/cluster/shard_image.h"

#include "core/wire.h"

void shard_image_write(struct buffer *out, const struct engine *engine, size_t shard,
                       struct text publisher)
{
    wire_put_text(out, shard == VIEW_SHARD ? publisher : (struct text){});
    shard_save(engine_ops(engine), shard, out);
}

bool shard_image_load(struct engine *engine, size_t shard, struct text image,
                      struct buffer *publisher)
{
    struct text saved;
    if (!wire_get_text(&image, &saved))
        return false;
    if (shard == VIEW_SHARD)
        buffer_append_text(publisher, saved);
    return shard_load(engine_ops(engine), shard, image);
}
