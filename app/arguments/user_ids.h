/* The user ids that a command is given: its operands, or for "-" the lines of standard input. */
#ifndef APP_ARGUMENTS_USER_IDS_H
#define APP_ARGUMENTS_USER_IDS_H

#include "app/command.h"
#include "core/buffer.h"
#include "publish/profiles/reader.h"

struct user_ids {
    const struct arguments *arguments;
    struct text ids[PROFILES_PER_READ]; /* the batch in hand */
    size_t count;

    size_t taken; /* operands, or bytes of the input */
    struct buffer input;
    bool at_end;
};

/* Replaces the batch; an empty one is the end. Waits for input only while it has no id at all, so
 * that a program on the other end of a pipe gets each answer before it asks again. */
bool user_ids_next(struct user_ids *users, struct error *error);

void user_ids_free(struct user_ids *users);

#endif
