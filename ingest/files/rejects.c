#include "ingest/files/rejects.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/buffer.h"
#include "core/format.h"
#include "core/json.h"

struct rejects {
    const char *path;
    FILE *file;
};

enum {
    OPEN_FLAGS = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
    PRIVATE_MODE = S_IRUSR | S_IWUSR,
    SHARED_MODES = S_IRWXG | S_IRWXO,
};

static bool is_shared_file(const struct stat *status)
{
    return S_ISREG(status->st_mode) && (status->st_mode & SHARED_MODES);
}

/* Whoever could read the old file may still have it open, so it is replaced if it can be. One
 * behind a link or a mount can only have its mode changed. */
static int open_private(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && is_shared_file(&status) && access(path, W_OK) == 0)
        unlink(path);
    const int descriptor = open(path, OPEN_FLAGS, PRIVATE_MODE);
    if (descriptor < 0 || (fstat(descriptor, &status) == 0 &&
                           (!is_shared_file(&status) || fchmod(descriptor, PRIVATE_MODE) == 0)))
        return descriptor;
    const int cause = errno;
    close(descriptor);
    errno = cause;
    return -1;
}

struct rejects *rejects_open(const char *path, bool holds_secrets, struct error *error)
{
    const int descriptor =
        holds_secrets ? open_private(path) : open(path, OPEN_FLAGS, PRIVATE_MODE);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    if (!file) {
        error_set(error, "cannot write rejects to %s%s: %s", path,
                  holds_secrets ? " and keep other users out of it" : "", strerror(errno));
        if (descriptor >= 0)
            close(descriptor);
        return NULL;
    }
    setvbuf(file, NULL, _IONBF, 0);
    return memory_copy(&(struct rejects){path, file}, sizeof(struct rejects));
}

void rejects_close(struct rejects *rejects)
{
    if (rejects)
        fclose(rejects->file);
    memory_free(rejects);
}

static void append_member(struct buffer *out, const char *name, struct text value)
{
    const bool is_text = utf8_is_valid(value);
    buffer_printf(out, "\"%s%s\":", name, is_text ? "" : "_hex");
    if (is_text) {
        format_json_string(out, value);
        return;
    }
    buffer_append_byte(out, '"');
    for (size_t i = 0; i < value.length; i++)
        buffer_printf(out, "%02x", (unsigned char)value.bytes[i]);
    buffer_append_byte(out, '"');
}

bool rejects_write(struct rejects *rejects, const struct rejected_row *row, struct error *error)
{
    struct buffer line = {0};
    buffer_append_byte(&line, '{');
    append_member(&line, "table", text_of(row->table));
    buffer_append_byte(&line, ',');
    append_member(&line, "file", text_of(row->file));
    buffer_printf(&line, ",\"line\":%" PRIu64 ",", row->line);
    append_member(&line, "cause", text_of(row->cause));
    buffer_append_byte(&line, ',');
    append_member(&line, "row", row->bytes);
    buffer_append_string(&line, "}\n");

    /* One call, because stdio locks the file for each. */
    const bool ok =
        fwrite(line.bytes, line.length, 1, rejects->file) == 1 ||
        error_set(error, "cannot write rejects to %s: %s", rejects->path, strerror(errno));
    buffer_free(&line);
    return ok;
}
