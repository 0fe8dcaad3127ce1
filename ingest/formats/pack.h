/* msgpack-c's writer, over a buffer. */
#ifndef INGEST_FORMATS_PACK_H
#define INGEST_FORMATS_PACK_H

#include <msgpack.h>

#include "core/buffer.h"

static inline int packer_append(void *buffer, const char *bytes, size_t size)
{
    buffer_append(buffer, bytes, size);
    return 0;
}

static inline msgpack_packer packer_into(struct buffer *out)
{
    return (msgpack_packer){out, packer_append};
}

#endif
