/* The rows of a pipeline's tag views, gathered by user, with the totals that IDF needs.
 *
 * A tag is a view with an id, a name and a type. A user who has several rows with one tag has it
 * once, with their counts and weights summed. Rows with no user are left out. */
#ifndef PUBLISH_PROFILES_TAG_TABLE_H
#define PUBLISH_PROFILES_TAG_TABLE_H

#include "core/rowset.h"
#include "core/schema.h"
#include "publish/profiles/profile.h"
#include "state/tables/dictionary.h"

/* Its key in the table is its label: see profile_tag_label(). */
struct tag {
    struct text field; /* names it in a profile: its id, a colon, and a digest of its label */
    size_t view;       /* among the tag views */
    int64_t rows;
    int64_t hidden_rows; /* of those, the ones of hidden users */
    double total;
    bool is_touched;
};

/* Equal rows of one user. */
struct holding {
    int128 weight; /* as the engine gave it */
    struct tag *tag;
    double count;   /* NaN for none */
    int64_t copies; /* negative for a retraction */
};

/* Its key in the table is the user's id. */
struct tagged_user {
    struct holding *holdings;
    size_t count, capacity;
    bool is_touched;
    bool is_hidden; /* counts in the totals, but has no profile */
};

struct touched {
    void **values;
    size_t count, capacity;
};

struct tag_table {
    struct tag_views views;
    const struct view_schema **schemas; /* per tag view */
    struct dictionary tags, fields, users;
    struct touched touched_tags, touched_users; /* since tag_table_settle() */
    struct buffer text;
    struct arena arena;
};

/* Covers the schema's published tag views. Borrows the schema. */
struct tag_table *tag_table_create(const struct schema *schema);

/* Accepts NULL. */
void tag_table_destroy(struct tag_table *table);

/* Takes in rows, or changes, of the view `schemas[view]`, and its clock. */
void tag_table_add(struct tag_table *table, size_t view, const struct rowset *rows,
                   const int64_t *stream_times);

/* After adding: merges each touched user's equal rows, and puts those of one tag together. */
void tag_table_consolidate(struct tag_table *table);

/* If that is a change, it touches the user and the user's tags. */
void tag_table_set_hidden(struct tag_table *table, struct tagged_user *user, bool is_hidden);

/* Whether some profile has it. */
static inline bool tag_is_shown(const struct tag *tag)
{
    return tag->rows != tag->hidden_rows;
}

/* Drops tags and users that have no rows left, or all users, and leaves nothing touched. */
void tag_table_settle(struct tag_table *table, bool keep_users);

/* How many of a user's holdings from `start` on are of one tag. */
size_t tagged_user_run(const struct tagged_user *user, size_t start);

/* The sum over such a run. Retractions in it count for nothing. */
struct measure tag_table_measure(const struct tag_table *table, const struct holding *run,
                                 size_t count);

/* A finished profile, and all the tags with no measures. They borrow from the table and arena. */
struct profile tag_table_profile(const struct tag_table *table, struct text user,
                                 struct arena *arena);
struct profile tag_table_all_tags(const struct tag_table *table, struct arena *arena);

#endif
