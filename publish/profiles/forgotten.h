/* The file of a state directory that lists the forgotten users. Unlike a checkpoint, it is written
 * as soon as the list grows, and outlasts a fresh start. */
#ifndef PUBLISH_PROFILES_FORGOTTEN_H
#define PUBLISH_PROFILES_FORGOTTEN_H

#include "publish/profiles/retention.h"
#include "state/checkpoint/directory.h"

/* Adds the file's users, if there is a file. */
bool forgotten_load(const struct state_directory *directory, struct retention *retention,
                    struct error *error);

/* Replaces the file atomically, and syncs it. For the thread that changes the retention. */
bool forgotten_store(const struct state_directory *directory, const struct retention *retention,
                     struct error *error);

#endif
