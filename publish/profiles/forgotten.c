/* The file holds a checksum, and then the ids. */
#include "publish/profiles/forgotten.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/utf8.h"
#include "core/wire.h"

static const char NAME[] = "forgotten", UNFINISHED[] = "forgotten.unfinished";

static bool read_all(int descriptor, struct buffer *out)
{
    enum { BLOCK_BYTES = 64 << 10 };
    ssize_t count;
    while ((count = read(descriptor, buffer_reserve(out, BLOCK_BYTES), BLOCK_BYTES)) > 0)
        out->length += (size_t)count;
    return count == 0;
}

static bool write_all(int descriptor, struct text bytes)
{
    ssize_t count;
    while (bytes.length > 0 && (count = write(descriptor, bytes.bytes, bytes.length)) > 0)
        bytes = text_after(bytes, (size_t)count);
    return bytes.length == 0;
}

/* `serve` must be able to read what `sudo tally forget` wrote. */
static bool give_to_owner_of(int folder, int descriptor)
{
    struct stat status;
    if (fstat(folder, &status) != 0)
        return false;
    return geteuid() != 0 || status.st_uid == 0 ||
           fchown(descriptor, status.st_uid, status.st_gid) == 0;
}

static bool add_users(struct text in, struct retention *retention)
{
    uint64_t checksum;
    if (!wire_get_word(&in, &checksum) || checksum != hash_text(in, 0))
        return false;
    for (struct text user; wire_get_text(&in, &user);)
        retention_forget(retention, user);
    return true;
}

bool forgotten_load(const struct state_directory *directory, struct retention *retention,
                    struct error *error)
{
    int descriptor = openat(directory->descriptor, NAME, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
        return true;
    struct buffer bytes = {0};
    bool ok = (descriptor >= 0 && read_all(descriptor, &bytes)) ||
              error_set(error, "cannot read %s/%s: %s", directory->path, NAME, strerror(errno));
    if (ok && !add_users(buffer_text(&bytes), retention))
        ok = error_set(error,
                       "%s/%s is damaged; restore a copy, or delete it and repeat the latest "
                       "`tally forget` requests",
                       directory->path, NAME);
    if (descriptor >= 0)
        close(descriptor);
    buffer_free(&bytes);
    return ok;
}

bool forgotten_store(const struct state_directory *directory, const struct retention *retention,
                     struct error *error)
{
    struct buffer users = {0}, checksum = {0};
    size_t cursor = 0;
    for (const void *user; (user = dictionary_next(&retention->forgotten, &cursor));)
        wire_put_text(&users, dictionary_key(user));
    wire_put_word(&checksum, hash_text(buffer_text(&users), 0));

    int folder = directory->descriptor;
    (void)unlinkat(folder, UNFINISHED, 0); /* a crash may have left one */
    int descriptor = openat(folder, UNFINISHED, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = descriptor >= 0 && give_to_owner_of(folder, descriptor) &&
              write_all(descriptor, buffer_text(&checksum)) &&
              write_all(descriptor, buffer_text(&users)) && fsync(descriptor) == 0 &&
              renameat(folder, UNFINISHED, folder, NAME) == 0 && fsync(folder) == 0;
    if (!ok)
        error_set(error, "cannot write %s/%s: %s", directory->path, NAME, strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
    buffer_free(&users);
    buffer_free(&checksum);
    return ok;
}
