/* Redis commands, written in the wire protocol into one buffer to be sent together.
 * A zeroed struct is empty and ready. */
#ifndef PUBLISH_REDIS_COMMANDS_H
#define PUBLISH_REDIS_COMMANDS_H

#include <stdint.h>

#include "core/buffer.h"

struct commands {
    struct buffer bytes;
    size_t count;
    struct buffer digits; /* scratch */

    /* The last command, which can take more arguments. */
    size_t start;
    size_t argument_count; /* 0 once it is closed */
    const char *verb;      /* NULL unless commands_extend() began it */
    size_t key_start, key_length;
};

void commands_begin(struct commands *commands, const char *verb);

/* The same, with a first argument. */
void commands_on(struct commands *commands, const char *verb, struct text key);

/* For a command that takes any number of items, called before each item. Goes on with the last
 * command if that has the same verb and key and is not too long; otherwise begins another. The verb
 * is a literal. An empty key is left out. */
void commands_extend(struct commands *commands, const char *verb, struct text key);

/* Arguments of the last command. */
void commands_text(struct commands *commands, struct text text);
void commands_string(struct commands *commands, const char *string);
void commands_integer(struct commands *commands, int64_t integer);

/* Deletes a key, sharing one command with its neighbours. */
void commands_unlink(struct commands *commands, struct text key);

/* Closes the last command and returns all the bytes, valid until the next change. */
struct text commands_finish(struct commands *commands);

void commands_clear(struct commands *commands);
void commands_free(struct commands *commands);

#endif
