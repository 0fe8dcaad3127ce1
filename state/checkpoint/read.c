#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "core/log.h"
#include "state/checkpoint/checkpoint.h"
#include "state/checkpoint/format.h"

/* No zstd frame expands by more than this. */
enum { EXPANSION_MAX = 1 << 16 };

enum condition { INTACT, ABSENT, DAMAGED, UNUSABLE };

struct section {
    struct text frame;
    size_t length;
};

struct checkpoint {
    struct arena arena;
    const char *path;
    uint64_t version;
    bool is_fallback;
    struct text file; /* mapped */
    struct section *sections;
};

static enum condition report(enum condition condition, const struct checkpoint *checkpoint,
                             const char *cause, struct error *error)
{
    error_set(error, "%s: %s", checkpoint->path, cause);
    return condition;
}

static enum condition map_file(struct checkpoint *checkpoint, struct error *error)
{
    int descriptor = open(checkpoint->path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return report(errno == ENOENT ? ABSENT : UNUSABLE, checkpoint, strerror(errno), error);

    enum condition condition = INTACT;
    struct stat status;
    if (fstat(descriptor, &status) != 0) {
        condition = report(UNUSABLE, checkpoint, strerror(errno), error);
    } else if (status.st_size > 0) {
        size_t size = (size_t)status.st_size;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
        if (bytes == MAP_FAILED)
            condition = report(UNUSABLE, checkpoint, strerror(errno), error);
        else
            checkpoint->file = (struct text){bytes, size};
    }
    close(descriptor);
    return condition;
}

static enum condition index_sections(struct checkpoint *checkpoint, size_t count,
                                     struct error *error)
{
    struct text rest = checkpoint->file;
    struct file_header file;
    if (!text_take_copy(&rest, &file, sizeof file) || file.magic != CHECKPOINT_MAGIC ||
        file.checksum != file_checksum(file))
        return report(DAMAGED, checkpoint, "it does not begin as a checkpoint does", error);
    if (file.version == 0 || file.version > CHECKPOINT_VERSION || file.section_count != count) {
        error_set(error,
                  "%s has format %" PRIu64 ", and this tally reads format %d; run a later release",
                  checkpoint->path, file.version, CHECKPOINT_VERSION);
        return UNUSABLE;
    }

    checkpoint->version = file.version;
    checkpoint->sections = arena_array(&checkpoint->arena, count, sizeof *checkpoint->sections);
    for (size_t i = 0; i < count; i++) {
        struct section_header header;
        struct text frame;
        if (!text_take_copy(&rest, &header, sizeof header) ||
            !text_take(&rest, header.stored_length, &frame))
            return report(DAMAGED, checkpoint, "it is cut short", error);
        if (header.checksum != section_checksum(header, frame.bytes) || header.number >= count ||
            checkpoint->sections[header.number].frame.bytes ||
            header.length / EXPANSION_MAX > frame.length)
            return report(DAMAGED, checkpoint, "a checksum does not match", error);
        checkpoint->sections[header.number] = (struct section){frame, header.length};
    }
    return INTACT;
}

static enum condition open_file(const char *directory, const char *name, size_t section_count,
                                struct checkpoint **out, struct error *error)
{
    struct checkpoint *checkpoint = memory_zeroed(1, sizeof *checkpoint);
    checkpoint->path = arena_printf(&checkpoint->arena, "%s/%s", directory, name);
    enum condition condition = map_file(checkpoint, error);
    if (condition == INTACT)
        condition = index_sections(checkpoint, section_count, error);
    if (condition == INTACT)
        *out = checkpoint;
    else
        checkpoint_close(checkpoint);
    return condition;
}

bool checkpoint_open(const char *directory, size_t section_count, struct checkpoint **out,
                     struct error *error)
{
    *out = NULL;
    struct error first;
    enum condition newest = open_file(directory, CHECKPOINT_NEWEST, section_count, out, &first);
    if (newest == INTACT || newest == UNUSABLE)
        return newest == INTACT || error_set(error, "%s", first.message);

    /* A crash between the two renames leaves only the previous one. */
    enum condition previous = open_file(directory, CHECKPOINT_PREVIOUS, section_count, out, error);
    if (previous == INTACT) {
        (*out)->is_fallback = true;
        if (newest == DAMAGED)
            log_warning("%s; going back to the checkpoint before it", first.message);
        return true;
    }
    return (newest == ABSENT && previous == ABSENT) ||
           error_set(error,
                     "no checkpoint can be read (%s; %s). Restore one from a backup, or delete "
                     "them to rebuild every view from the topics",
                     first.message, error->message);
}

void checkpoint_close(struct checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    if (checkpoint->file.length > 0)
        munmap((void *)checkpoint->file.bytes, checkpoint->file.length);
    arena_free(&checkpoint->arena);
    memory_free(checkpoint);
}

const char *checkpoint_path(const struct checkpoint *checkpoint)
{
    return checkpoint->path;
}

uint64_t checkpoint_version(const struct checkpoint *checkpoint)
{
    return checkpoint->version;
}

bool checkpoint_is_fallback(const struct checkpoint *checkpoint)
{
    return checkpoint->is_fallback;
}

bool checkpoint_read(const struct checkpoint *checkpoint, size_t number, struct buffer *out)
{
    const struct section *section = &checkpoint->sections[number];
    out->length = 0;
    size_t length = ZSTD_decompress(buffer_reserve(out, section->length), section->length,
                                    section->frame.bytes, section->frame.length);
    if (length == section->length)
        out->length = length;
    return length == section->length;
}
