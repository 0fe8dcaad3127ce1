#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zstd.h>

#include "core/log.h"
#include "core/thread.h"
#include "state/checkpoint/checkpoint.h"
#include "state/checkpoint/format.h"

enum {
    QUEUED_BYTES_MAX = 256 << 20,
    COMPRESSION_LEVEL = 1,
};

static const char UNFINISHED[] = "checkpoint.unfinished";

struct queued {
    size_t number;
    struct buffer bytes;
};

struct checkpoint_writer {
    const struct state_directory *directory;
    bool keep_previous;
    size_t section_count;
    int descriptor;
    pthread_t thread;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t changed;
    struct queued *queue;
    size_t queue_length, queued_bytes;
    size_t sections_written;
    uint64_t file_bytes;
    int failure; /* the first errno */
    bool is_written;
};

static void note_failure(struct checkpoint_writer *writer)
{
    int cause = errno;
    pthread_mutex_lock(&writer->lock);
    if (!writer->failure)
        writer->failure = cause;
    pthread_mutex_unlock(&writer->lock);
}

/* Claims its place in the file first, so that several threads can write at once. */
static void append(struct checkpoint_writer *writer, struct text bytes)
{
    pthread_mutex_lock(&writer->lock);
    off_t at = (off_t)writer->file_bytes;
    writer->file_bytes += bytes.length;
    pthread_mutex_unlock(&writer->lock);

    while (bytes.length > 0) {
        ssize_t written = pwrite(writer->descriptor, bytes.bytes, bytes.length, at);
        if (written < 0) {
            note_failure(writer);
            return;
        }
        bytes = (struct text){bytes.bytes + written, bytes.length - (size_t)written};
        at += written;
    }
}

static void write_section(struct checkpoint_writer *writer, struct queued section)
{
    struct section_header header = {.number = section.number, .length = section.bytes.length};
    size_t room = ZSTD_compressBound(header.length);
    char *stored = memory_alloc(sizeof header + room);
    char *frame = stored + sizeof header;
    header.stored_length =
        ZSTD_compress(frame, room, section.bytes.bytes, header.length, COMPRESSION_LEVEL);
    if (ZSTD_isError(header.stored_length))
        log_fatal("cannot compress a checkpoint: %s", ZSTD_getErrorName(header.stored_length));
    header.checksum = section_checksum(header, frame);
    memcpy(stored, &header, sizeof header);
    append(writer, (struct text){stored, sizeof header + header.stored_length});
    memory_free(stored);
    buffer_free(&section.bytes);

    pthread_mutex_lock(&writer->lock);
    writer->sections_written++;
    pthread_cond_signal(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

/* False once every section is in the file. */
static bool take_section(struct checkpoint_writer *writer, struct queued *out)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->queue_length == 0 && writer->sections_written < writer->section_count)
        pthread_cond_wait(&writer->changed, &writer->lock);
    bool any = writer->queue_length > 0;
    if (any) {
        *out = writer->queue[--writer->queue_length];
        writer->queued_bytes -= out->bytes.length;
    }
    pthread_mutex_unlock(&writer->lock);
    return any;
}

static bool install(const struct checkpoint_writer *writer)
{
    int directory = writer->directory->descriptor;
    return fsync(writer->descriptor) == 0 &&
           (writer->keep_previous ||
            renameat(directory, CHECKPOINT_NEWEST, directory, CHECKPOINT_PREVIOUS) == 0 ||
            errno == ENOENT) &&
           renameat(directory, UNFINISHED, directory, CHECKPOINT_NEWEST) == 0 &&
           fsync(directory) == 0;
}

static void *write_all(void *argument)
{
    struct checkpoint_writer *writer = argument;
    for (struct queued section; take_section(writer, &section);)
        write_section(writer, section);

    if (!writer->failure && !install(writer))
        note_failure(writer);
    if (writer->failure)
        unlinkat(writer->directory->descriptor, UNFINISHED, 0);
    if (writer->descriptor >= 0)
        close(writer->descriptor);

    pthread_mutex_lock(&writer->lock);
    writer->is_written = true;
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct checkpoint_writer *checkpoint_begin(const struct state_directory *directory,
                                           size_t section_count, bool keep_previous)
{
    struct checkpoint_writer *writer = memory_zeroed(1, sizeof *writer);
    writer->directory = directory;
    writer->keep_previous = keep_previous;
    writer->section_count = section_count;
    writer->queue = memory_zeroed(section_count, sizeof *writer->queue);
    pthread_mutex_init(&writer->lock, NULL);
    pthread_cond_init(&writer->changed, NULL);

    writer->descriptor =
        openat(directory->descriptor, UNFINISHED, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (writer->descriptor < 0)
        note_failure(writer);
    struct file_header header = {CHECKPOINT_MAGIC, CHECKPOINT_VERSION, section_count, 0};
    header.checksum = file_checksum(header);
    append(writer, (struct text){(const char *)&header, sizeof header});

    writer->thread = thread_start(write_all, writer);
    return writer;
}

void checkpoint_add(struct checkpoint_writer *writer, size_t section, struct buffer *bytes)
{
    struct queued queued = {section, *bytes};
    *bytes = (struct buffer){0};

    pthread_mutex_lock(&writer->lock);
    bool has_room = writer->queued_bytes < QUEUED_BYTES_MAX;
    if (has_room) {
        writer->queue[writer->queue_length++] = queued;
        writer->queued_bytes += queued.bytes.length;
        pthread_cond_signal(&writer->changed);
    }
    pthread_mutex_unlock(&writer->lock);
    if (!has_room)
        write_section(writer, queued);
}

bool checkpoint_is_written(struct checkpoint_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    bool is_written = writer->is_written;
    pthread_mutex_unlock(&writer->lock);
    return is_written;
}

bool checkpoint_finish(struct checkpoint_writer *writer, uint64_t *file_bytes, struct error *error)
{
    pthread_join(writer->thread, NULL);
    bool ok = !writer->failure || error_set(error, "cannot write a checkpoint in %s: %s",
                                            writer->directory->path, strerror(writer->failure));
    if (ok)
        *file_bytes = writer->file_bytes;
    pthread_cond_destroy(&writer->changed);
    pthread_mutex_destroy(&writer->lock);
    memory_free(writer->queue);
    memory_free(writer);
    return ok;
}
