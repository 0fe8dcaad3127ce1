/* The cheapest commands that carry an edit of a board over to a Redis list. */
#ifndef PUBLISH_REDIS_LIST_H
#define PUBLISH_REDIS_LIST_H

#include "publish/board.h"
#include "publish/redis/commands.h"

struct list {
    struct text key;
    size_t count; /* after the edit */

    /* The element that belongs at a position after the edit. Never empty. */
    struct text (*element)(void *context, size_t position);
    void *context;
};

/* May join the edit's hunks. */
void list_write_edit(struct commands *out, const struct list *list, struct board_edit *edit);

#endif
