#include "ingest/files/stream.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <locale.h>
#include <poll.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "core/memory.h"

enum { STORED_BLOCK_BYTES = 64 << 10 };

struct stream {
    const char *path;
    int descriptor;
    bool is_regular;
    struct extent rest; /* of a regular file, as long as it was when opened */
    uint64_t read, reported;
    size_t members;

    /* At most one is set. libarchive reads gzip too, but does not verify its checksum. */
    struct archive *archive;
    gzFile gzip;

    bool converts;
    iconv_t converter;
    struct buffer unconverted;
};

static bool has_suffix(const char *path, const char *suffix)
{
    const size_t length = strlen(path), suffix_length = strlen(suffix);
    return length >= suffix_length && strcasecmp(path + length - suffix_length, suffix) == 0;
}

static bool archive_failure(const struct stream *stream, struct error *error)
{
    const char *cause = archive_error_string(stream->archive);
    return error_set(error, "cannot decompress it: %s", cause ? cause : "it is damaged");
}

static bool open_archive(struct stream *stream, bool is_zip, struct error *error)
{
    stream->archive = archive_read_new();
    if (!stream->archive)
        return error_set(error, "out of memory");
    if (is_zip) {
        archive_read_support_format_zip(stream->archive);
    } else {
        archive_read_support_filter_zstd(stream->archive);
        archive_read_support_format_raw(stream->archive);
        archive_read_support_format_empty(stream->archive);
    }
    if (archive_read_open_fd(stream->archive, stream->descriptor, STORED_BLOCK_BYTES) != ARCHIVE_OK)
        return archive_failure(stream, error);
    return true;
}

static bool open_decompressor(struct stream *stream, struct error *error)
{
    const bool is_zip = has_suffix(stream->path, ".zip");
    if (is_zip || has_suffix(stream->path, ".zst"))
        return open_archive(stream, is_zip, error);
    if (!has_suffix(stream->path, ".gz"))
        return true;
    stream->gzip = gzdopen(stream->descriptor, "r");
    if (!stream->gzip)
        return error_set(error, "out of memory");
    stream->descriptor = -1; /* zlib closes it */
    gzbuffer(stream->gzip, STORED_BLOCK_BYTES);
    return true;
}

static bool open_converter(struct stream *stream, const char *encoding, struct error *error)
{
    if (!encoding || strcasecmp(encoding, "utf-8") == 0 || strcasecmp(encoding, "utf8") == 0)
        return true;
    stream->converter = iconv_open("UTF-8", encoding);
    stream->converts = (intptr_t)stream->converter != -1;
    return stream->converts ||
           error_set(error, "encoding '%s' is unknown; `iconv -l` lists the names", encoding);
}

bool stream_check_encoding(const char *encoding, struct error *error)
{
    struct stream trial = {0};
    bool known = open_converter(&trial, encoding, error);
    if (trial.converts)
        iconv_close(trial.converter);
    return known;
}

static bool open_descriptor(struct stream *stream, struct error *error)
{
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer. */
    const bool is_stdin = strcmp(stream->path, "-") == 0;
    stream->descriptor = is_stdin ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                  : open(stream->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (stream->descriptor < 0 || fstat(stream->descriptor, &status) != 0)
        return error_set(error, "%s", strerror(errno));

    /* Files that the kernel makes up claim to be empty. */
    stream->is_regular = S_ISREG(status.st_mode) && status.st_size > 0;
    if (stream->is_regular) {
        const off_t start = lseek(stream->descriptor, 0, SEEK_CUR);
        stream->rest.end = (uint64_t)status.st_size;
        stream->rest.start = start < status.st_size ? (uint64_t)start : stream->rest.end;
    }
    return true;
}

struct stream *stream_open(const char *path, const char *encoding, struct error *error)
{
    struct stream *stream = memory_zeroed(1, sizeof *stream);
    stream->path = path;
    if (open_descriptor(stream, error) && open_converter(stream, encoding, error) &&
        open_decompressor(stream, error))
        return stream;
    stream_close(stream);
    return NULL;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    archive_read_free(stream->archive);
    if (stream->gzip)
        gzclose(stream->gzip);
    if (stream->converts)
        iconv_close(stream->converter);
    if (stream->descriptor >= 0)
        close(stream->descriptor);
    buffer_free(&stream->unconverted);
    memory_free(stream);
}

/* Folders, hidden files and what macOS and Windows leave behind hold no rows. */
static bool is_data(struct archive_entry *entry, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return archive_entry_filetype(entry) == AE_IFREG && name[0] != '.' &&
           strcmp(name, "Icon\r") != 0 && strcasecmp(name, "Thumbs.db") != 0 &&
           strcasecmp(name, "desktop.ini") != 0;
}

/* libarchive spells names for the thread's locale, and drops those that it cannot. */
static int read_entry(struct archive *archive, struct archive_entry **entry, const char **path)
{
    const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    const locale_t before = uselocale(utf8);
    const int status = archive_read_next_header(archive, entry);
    *path = status == ARCHIVE_OK || status == ARCHIVE_WARN ? archive_entry_pathname(*entry) : NULL;
    if (!*path)
        *path = "?";
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return status;
}

static enum stream_result next_archive_member(struct stream *stream, struct buffer *name,
                                              struct error *error)
{
    for (;;) {
        struct archive_entry *entry;
        const char *member;
        const int status = read_entry(stream->archive, &entry, &member);
        if (status == ARCHIVE_EOF)
            return STREAM_END;
        /* A warning means a name that is not the UTF-8 that it claims to be. */
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
            archive_failure(stream, error);
            return STREAM_FAILED;
        }
        if (archive_format(stream->archive) == ARCHIVE_FORMAT_RAW)
            return STREAM_READY;
        if (is_data(entry, member)) {
            buffer_printf(name, "/%s", member);
            return STREAM_READY;
        }
    }
}

enum stream_result stream_next_member(struct stream *stream, struct buffer *name,
                                      struct error *error)
{
    buffer_append_string(name, strcmp(stream->path, "-") == 0 ? "standard input" : stream->path);
    if (stream->converts)
        iconv(stream->converter, NULL, NULL, NULL, NULL);
    if (stream->archive)
        return next_archive_member(stream, name, error);
    return stream->members++ == 0 ? STREAM_READY : STREAM_END;
}

bool stream_read_at(const struct stream *stream, struct extent extent, char *out,
                    struct error *error)
{
    while (extent.start < extent.end) {
        const ssize_t count =
            pread(stream->descriptor, out, extent.end - extent.start, (off_t)extent.start);
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return error_set(error, "%s", count ? strerror(errno) : "it shrank while being read");
        out += count;
        extent.start += (uint64_t)count;
    }
    return true;
}

static enum stream_result read_regular(struct stream *stream, struct buffer *out, size_t size,
                                       struct error *error)
{
    struct extent *rest = &stream->rest;
    if (size > rest->end - rest->start)
        size = rest->end - rest->start;
    const struct extent wanted = {rest->start, rest->start + size};
    if (!stream_read_at(stream, wanted, buffer_reserve(out, size), error))
        return STREAM_FAILED;
    rest->start += size;
    stream->read += size;
    out->length += size;
    return size ? STREAM_READY : STREAM_END;
}

static enum stream_result read_pipe(struct stream *stream, struct buffer *out, size_t size,
                                    int patience_ms, struct error *error)
{
    struct pollfd request = {.fd = stream->descriptor, .events = POLLIN};
    if (poll(&request, 1, patience_ms) <= 0)
        return STREAM_WAIT;
    const ssize_t count = read(stream->descriptor, buffer_reserve(out, size), size);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return STREAM_WAIT;
    if (count < 0) {
        error_set(error, "%s", strerror(errno));
        return STREAM_FAILED;
    }
    stream->read += (uint64_t)count;
    out->length += (size_t)count;
    return count ? STREAM_READY : STREAM_END;
}

static enum stream_result read_archive(struct stream *stream, struct buffer *out, size_t size,
                                       struct error *error)
{
    const la_ssize_t count = archive_read_data(stream->archive, buffer_reserve(out, size), size);
    if (count < 0) {
        archive_failure(stream, error);
        return STREAM_FAILED;
    }
    const la_int64_t position = archive_filter_bytes(stream->archive, -1);
    if (position > (la_int64_t)stream->read)
        stream->read = (uint64_t)position;
    out->length += (size_t)count;
    return count ? STREAM_READY : STREAM_END;
}

static enum stream_result read_gzip(struct stream *stream, struct buffer *out, size_t size,
                                    struct error *error)
{
    const int count = gzread(stream->gzip, buffer_reserve(out, size), (unsigned)size);
    int status;
    gzerror(stream->gzip, &status);
    if (status != Z_OK) {
        const char *cause = status == Z_BUF_ERROR ? "it is cut short" : "it is damaged";
        error_set(error, "cannot decompress it: %s", status == Z_ERRNO ? strerror(errno) : cause);
        return STREAM_FAILED;
    }
    const z_off_t position = gzoffset(stream->gzip);
    if (position > (z_off_t)stream->read)
        stream->read = (uint64_t)position;
    out->length += (size_t)count;
    return count ? STREAM_READY : STREAM_END;
}

static enum stream_result read_unconverted(struct stream *stream, struct buffer *out, size_t size,
                                           int patience_ms, struct error *error)
{
    if (stream->gzip)
        return read_gzip(stream, out, size, error);
    if (stream->archive)
        return read_archive(stream, out, size, error);
    if (stream->is_regular)
        return read_regular(stream, out, size, error);
    return read_pipe(stream, out, size, patience_ms, error);
}

/* A byte that is not of the encoding is kept, behind one that is never UTF-8. So only its row is
 * refused. A character that is cut short waits for the next call, unless this is the last. */
static void convert(struct stream *stream, struct buffer *out, size_t size, bool is_last)
{
    char *from = stream->unconverted.bytes;
    size_t left = stream->unconverted.length;
    char *to = buffer_reserve(out, size);
    while (left > 0 && iconv(stream->converter, &from, &left, &to, &size) == (size_t)-1) {
        if (errno == E2BIG || (errno == EINVAL && !is_last) || size < 2)
            break;
        *to++ = '\xff';
        *to++ = *from++;
        size -= 2;
        left--;
    }
    out->length = (size_t)(to - out->bytes);
    memmove(stream->unconverted.bytes, from, left);
    stream->unconverted.length = left;
}

/* Vietnamese and Hebrew converters hold each letter back, in case an accent follows. */
static void flush_converter(struct stream *stream, struct buffer *out, size_t size)
{
    char *to = buffer_reserve(out, size);
    iconv(stream->converter, NULL, NULL, &to, &size);
    out->length = (size_t)(to - out->bytes);
}

enum stream_result stream_read(struct stream *stream, struct buffer *out, size_t size,
                               int patience_ms, struct error *error)
{
    if (!stream->converts)
        return read_unconverted(stream, out, size, patience_ms, error);

    const size_t before = out->length;
    if (stream->unconverted.length > 0)
        convert(stream, out, size, false);
    if (out->length > before)
        return STREAM_READY;

    const enum stream_result result =
        read_unconverted(stream, &stream->unconverted, size / 2, patience_ms, error);
    if (result == STREAM_FAILED)
        return result;
    if (stream->unconverted.length > 0)
        convert(stream, out, size, result == STREAM_END);
    if (result == STREAM_END && out->length == before)
        flush_converter(stream, out, size);
    return out->length > before ? STREAM_READY : result;
}

uint64_t stream_take_progress(struct stream *stream)
{
    const uint64_t progress = stream->read - stream->reported;
    stream->reported = stream->read;
    return progress;
}

struct extent stream_take_rest(struct stream *stream)
{
    if (stream->archive || stream->gzip || stream->converts)
        return (struct extent){0};
    const struct extent rest = stream->rest;
    stream->rest.start = rest.end;
    return rest;
}
