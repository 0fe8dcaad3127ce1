#include "state/checkpoint/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/memory.h"

static const char IDENTITY[] = "identity";

static bool fail(const struct state_directory *directory, const char *action, struct error *error)
{
    return error_set(error, "cannot %s the state directory %s: %s", action, directory->path,
                     strerror(errno));
}

static bool create_with_parents(const char *path)
{
    char *prefix = memory_copy(path, strlen(path) + 1);
    for (char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(prefix, 0777); /* a failure that matters shows below */
        *slash = '/';
    }
    memory_free(prefix);
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

static bool read_identity(struct state_directory *directory)
{
    size_t length = sizeof directory->identity - 1;
    return readlinkat(directory->descriptor, IDENTITY, directory->identity, length) > 0;
}

/* A symbolic link is written in one step, so the identity is never there in part. */
static bool load_identity(struct state_directory *directory)
{
    if (read_identity(directory))
        return true;
    unsigned char random[sizeof directory->identity / 2];
    if (errno != ENOENT || getentropy(random, sizeof random) != 0)
        return false;
    for (size_t i = 0; i < sizeof random; i++)
        snprintf(directory->identity + 2 * i, 3, "%02x", random[i]);
    return symlinkat(directory->identity, directory->descriptor, IDENTITY) == 0 &&
           fsync(directory->descriptor) == 0;
}

bool state_directory_open(struct state_directory *directory, const char *path, struct error *error)
{
    *directory = (struct state_directory){.path = path, .descriptor = -1};
    if (!create_with_parents(path))
        return fail(directory, "create", error);
    directory->descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    if (directory->descriptor < 0 || fstat(directory->descriptor, &status) != 0)
        return fail(directory, "open", error);
    if (status.st_mode & S_ISVTX)
        return error_set(error, "%s is shared by all users; give --state a directory of its own",
                         path);
    if ((status.st_mode & (S_IRWXG | S_IRWXO)) && fchmod(directory->descriptor, S_IRWXU) != 0)
        return fail(directory, "make private", error);
    if (flock(directory->descriptor, LOCK_EX | LOCK_NB) != 0)
        return errno == EWOULDBLOCK
                   ? error_set(error, "another tally is using the state directory %s", path)
                   : fail(directory, "lock", error);
    return load_identity(directory) || fail(directory, "write to", error);
}

bool state_directory_has_identity(const char *path, const char *identity)
{
    struct state_directory directory = {.descriptor =
                                            open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (directory.descriptor < 0)
        return false;
    bool has_one = read_identity(&directory);
    close(directory.descriptor);
    return has_one && strcmp(directory.identity, identity) == 0;
}

void state_directory_close(struct state_directory *directory)
{
    if (directory->path && directory->descriptor >= 0)
        close(directory->descriptor);
    *directory = (struct state_directory){0};
}
