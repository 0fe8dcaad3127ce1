/* A state directory: private to its owner, and used by one process at a time. */
#ifndef STATE_CHECKPOINT_DIRECTORY_H
#define STATE_CHECKPOINT_DIRECTORY_H

#include "core/error.h"

struct state_directory {
    const char *path;
    int descriptor;    /* holds the lock */
    char identity[33]; /* random, and the same for as long as the directory lasts */
};

/* Creates the directory if need be, and locks it. Borrows the path. Whether or not it fails, the
 * caller must call state_directory_close(). */
bool state_directory_open(struct state_directory *directory, const char *path, struct error *error);

/* Whether that is the directory with this identity. Changes nothing. */
bool state_directory_has_identity(const char *path, const char *identity);

/* Accepts a zeroed one. */
void state_directory_close(struct state_directory *directory);

#endif
