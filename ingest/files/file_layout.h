/* Works out from the first lines of a file how its rows are laid out. The declared columns tell
 * which line is the header and what separates it. */
#ifndef INGEST_FILES_FILE_LAYOUT_H
#define INGEST_FILES_FILE_LAYOUT_H

#include "ingest/files/dialect.h"

/* How far down a file its header may be. */
enum { HEADER_LINES_MAX = 100, HEADER_BYTES_MAX = 1 << 20 };

/* The delimiters that are tried when none is given. */
#define USUAL_DELIMITERS ",;\t|"

struct file_layout {
    bool is_json; /* a JSON object on each line; only `dialect` and `body` then apply */
    struct dialect dialect;
    size_t body;        /* the offset of the first row */
    size_t title_lines; /* above the header, and not blank */
    size_t width;       /* fields in a row, without trailing separators */
    size_t *fields;     /* fields[column] is the place in a row of a stored column */
    struct text *names; /* the header's `width` names, or NULL if there is none */
};

enum layout_result { LAYOUT_FOUND, LAYOUT_NEEDS_MORE, LAYOUT_FAILED };

/* `head` is the start of the file called `name`, and all of it if `is_whole`. The answer does not
 * depend on how much more than needed it holds. The layout lives in the arena. A message does not
 * name the file. */
enum layout_result file_layout_detect(const struct table_schema *table, const char *name,
                                      struct text head, bool is_whole, struct arena *arena,
                                      struct file_layout *out, struct error *error);

/* Whether a row spells the layout's header again. */
bool file_layout_is_header(const struct file_layout *layout, struct row_fields row);

#endif
