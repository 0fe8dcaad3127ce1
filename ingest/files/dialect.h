/* How delimited text is punctuated, and its grammar a field at a time.
 *
 * A quote opens a field only at its start, after any spaces or tabs. Inside, two quotes stand for
 * one. A quote anywhere else is an ordinary character, and does not hide the separators after it.
 */
#ifndef INGEST_FILES_DIALECT_H
#define INGEST_FILES_DIALECT_H

#include "core/arena.h"
#include "core/error.h"
#include "core/schema.h"
#include "core/text.h"

enum { NO_QUOTE = -1 };

struct dialect {
    struct text delimiter; /* a single space stands for any run of spaces */
    int quote;             /* an ASCII character, or NO_QUOTE */
    char line_break;       /* '\n', with or without '\r' before it; or '\r' alone */
    bool padded;           /* spaces around unquoted fields are not part of them */
    bool backslashes;      /* inside quotes, a backslash escapes a quote or another backslash */
};

/* The delimiter is empty if the options give none. */
bool dialect_from_options(const struct text_options *options, struct dialect *out,
                          struct error *error);

static inline bool dialect_is_aligned(const struct dialect *dialect)
{
    return dialect->delimiter.length == 1 && dialect->delimiter.bytes[0] == ' ';
}

/* The delimiter or line break that ends the field at `start`, or `end` if there is none. */
const char *dialect_field_end(const struct dialect *dialect, const char *start, const char *end);

/* Where the next field starts, given the separator that dialect_field_end() found. */
static inline const char *dialect_step_over(const struct dialect *dialect, const char *separator)
{
    return separator + (*separator == dialect->line_break ? 1 : dialect->delimiter.length);
}

/* A field without its quotes or padding. Quotes inside it are still escaped. */
struct bare_field {
    struct text text;
    bool quoted;
};

/* `raw` is everything between two separators. */
struct bare_field dialect_unwrap(const struct dialect *dialect, struct text raw, bool ends_line);

/* What is wrong with the field's quotes, as a static string, or NULL. */
const char *dialect_fault(const struct dialect *dialect, struct bare_field field);

/* The field's content, which points into the field or into the arena. */
struct text dialect_unescape(const struct dialect *dialect, struct bare_field field,
                             struct arena *arena);

/* The contents of one row's fields. */
struct row_fields {
    struct text *texts;
    size_t count;
    size_t filled;   /* without the empty ones at the end */
    size_t length;   /* in bytes, with the line break */
    bool terminated; /* it has one */
    bool indented;   /* after the first, there are filled fields and all start with a space */
};

/* Without white space around it. Fields past the row's end are empty. */
static inline struct text row_field(struct row_fields row, size_t place)
{
    return place < row.filled ? text_trim(row.texts[place]) : text_of("");
}

/* Reads the row at the start of `text`, slowly. The result lives in the text and the arena. */
struct row_fields dialect_read_row(const struct dialect *dialect, struct text text,
                                   struct arena *arena);

#endif
