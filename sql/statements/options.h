/* The WITH (name = value, ...) of a table or a view. */
#ifndef SQL_STATEMENTS_OPTIONS_H
#define SQL_STATEMENTS_OPTIONS_H

#include "sql/binder/binder.h"

struct option {
    const char *name;
    const char *value; /* as text, however it was written; NULL if the option was not given */
    int location;      /* of the value */
};

/* Fills options[i] for each of the `count` known names. Fails on any other name, and on one that
 * is given twice. `owner` is "table" or "view". */
bool options_read(struct binder *binder, PgQuery__Node *const *given, size_t given_count,
                  const char *owner, const char *const *names, struct option *options,
                  size_t count);

/* Each of these leaves `*out` alone if the option was not given. */
bool option_boolean(struct binder *binder, struct option option, bool *out);
bool option_integer(struct binder *binder, struct option option, size_t least, size_t most,
                    size_t *out);

/* The index of the value among `choices`, which end with NULL. */
bool option_choice(struct binder *binder, struct option option, const char *const *choices,
                   size_t *out);

/* An interval that is not negative, such as '30 days'. A month counts as 30 days. */
bool option_micros(struct binder *binder, struct option option, int64_t *out);

/* Column names between commas, and exactly one name. */
bool option_columns(struct binder *binder, struct option option, const struct column *columns,
                    size_t column_count, struct column_list *out);
bool option_column(struct binder *binder, struct option option, const struct column *columns,
                   size_t column_count, size_t *out);

/* The index of a column, or NO_COLUMN. */
size_t columns_find(const struct column *columns, size_t count, const char *name);

/* Adds the index unless it is there. */
void column_list_add(struct binder *binder, struct column_list *list, size_t column);

#endif
