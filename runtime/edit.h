/* Loading an edited pipeline file, and telling what the edit does. */
#ifndef RUNTIME_EDIT_H
#define RUNTIME_EDIT_H

#include "sql/lineage.h"

/* Plans the file as an edit of the running pipeline. Release it with edit_destroy(). */
struct lineage *edit_load(const char *path, const struct lineage *running, struct error *error);

/* Plans the SQL, as if it were at `path`, against what lineage_save() wrote. */
struct lineage *edit_parse(struct text sql, const char *path, const char *name, struct text saved,
                           struct error *error);

/* Destroys the pipeline that it lives in. Accepts NULL. */
void edit_destroy(struct lineage *edit);

bool edit_is_same_text(const struct lineage *a, const struct lineage *b);

/* Appends a line for each view that is not simply kept. */
void edit_describe(struct buffer *out, const struct lineage *edit);

/* These log that, and how an edit has ended. */
void edit_log(const struct lineage *edit);
void edit_log_unchanged(void);
void edit_log_refusal(const char *cause);
void edit_log_done(void);

#endif
