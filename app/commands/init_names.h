/* The names that `init` gives to tables, columns and views. Results live in the arena. */
#ifndef APP_COMMANDS_INIT_NAMES_H
#define APP_COMMANDS_INIT_NAMES_H

#include "ingest/files/inference/sample.h"

enum { NAME_BYTES_MAX = 63 }; /* the SQL grammar cuts off the rest */

/* Lower case, with one underscore for each run of punctuation. */
const char *snake_case(struct arena *arena, struct text text);

/* Between quotes, with those inside doubled. */
const char *enclose(struct arena *arena, struct text text, char quote);

/* Quotes the name unless it is plain. */
const char *identifier(struct arena *arena, const char *name);

const char *table_stem(struct arena *arena, const char *path);

/* The name under which a table finds this column and no other, or NULL. */
const char *column_name(struct arena *arena, const struct sample *sample, size_t index);

struct name_list {
    const char **names;
    size_t count;
};

void name_list_add(struct arena *arena, struct name_list *list, const char *name);

/* The wish, shortened and numbered as needed to be new to the list, which then has it. */
const char *unused_name(struct arena *arena, struct name_list *used, const char *wish);

#endif
