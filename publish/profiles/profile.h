/* A user's tags, and the arithmetic that finishes their weights.
 *
 * Decay and IDF change for every user with every event. So a profile is kept as ingredients that
 * change only with the user's own rows, and whoever reads it, from Redis or straight from the
 * engine, calls profile_finish(). docs/profiles.md gives the stored forms for other clients. */
#ifndef PUBLISH_PROFILES_PROFILE_H
#define PUBLISH_PROFILES_PROFILE_H

#include <stdint.h>

#include "core/arena.h"
#include "core/buffer.h"
#include "core/value.h"

/* What all the tags of one view share. */
struct tag_view {
    struct text name;
    double total; /* of the counts, over all users */
    bool tfidf;
    double rate_per_day; /* 0 if weights do not decay */
    int64_t now;         /* the stream's time, a TIMESTAMP */
    bool is_measured;    /* it has a count or a weight */
    bool has_numeric_users;
};

struct tag_views {
    struct tag_view *views;
    size_t count;
};

/* One user's share of a tag. NaN stands for none. */
struct measure {
    double count, weight;
    int64_t at_seconds; /* the stream time at which the weight was worth that */
};

struct profile_tag {
    const struct tag_view *view;
    struct value id, name, type; /* TEXT */
    double total;                /* of this tag's counts, over all users */
    struct measure measure;
};

struct profile {
    struct text user;
    struct profile_tag *tags;
    size_t tag_count; /* 0 for an unknown user */
};

/* Turns each weight into what it is worth now, and sorts the tags by id. Call it once. */
void profile_finish(struct profile *profile);

/* Whether the user's id is an integer in every view that tags the user. */
bool profile_has_numeric_user(const struct profile *profile);

/* Adds as SQL's sum() does, with NaN for NULL. */
void measure_accumulate(double *sum, double term);

/* Sets a tag's view, id, name and type from its label, which is those four joined as in keys. They
 * borrow from the label and the arena. Fails if the view is not among these. */
bool profile_tag_label(struct profile_tag *tag, struct text label, struct tag_views views,
                       struct arena *arena);

/* Stored forms. What is read must be followed by a NUL. */
void measure_write(struct buffer *out, struct measure measure, const struct tag_view *view);
struct measure measure_read(const char *stored);
void tag_view_write(struct buffer *out, const struct tag_view *view);
struct tag_view tag_view_read(struct text name, const char *stored);
void tag_write(struct buffer *out, double total, struct text label);
struct text tag_read(struct text stored, double *total);

/* A whole number has no fraction. */
void count_write(struct buffer *out, double count);

#endif
