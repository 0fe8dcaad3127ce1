/* What the reader and the writer of state/checkpoint/checkpoint.h agree on. */
#ifndef STATE_CHECKPOINT_FORMAT_H
#define STATE_CHECKPOINT_FORMAT_H

#include "core/hash.h"

#define CHECKPOINT_MAGIC UINT64_C(0x706b63796c6c6174) /* "tallyckp" */
#define CHECKPOINT_NEWEST "checkpoint"
#define CHECKPOINT_PREVIOUS "checkpoint.previous"

struct file_header {
    uint64_t magic, version, section_count, checksum;
};

struct section_header {
    uint64_t checksum, number, length, stored_length;
};

static inline uint64_t file_checksum(struct file_header header)
{
    return hash_combine(hash_combine(header.magic, header.version), header.section_count);
}

static inline uint64_t section_checksum(struct section_header header, const char *frame)
{
    header.checksum = 0;
    uint64_t seed = hash_text((struct text){(const char *)&header, sizeof header}, 0);
    return hash_text((struct text){frame, header.stored_length}, seed);
}

#endif
