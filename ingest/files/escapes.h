/* Finds out whether a file writes a quote inside quotes as \" or, like the standard, as "".
 *
 * The two only differ where a backslash stands before a quote or another backslash. So the choice
 * can wait for the first such place, however far down the file that is. */
#ifndef INGEST_FILES_ESCAPES_H
#define INGEST_FILES_ESCAPES_H

#include "ingest/files/dialect.h"

/* Whether the choice matters to this text. */
bool escapes_matter(const struct dialect *dialect, struct text text);

/* Whether more of the text's rows are well formed, with `width` fields, if backslashes escape. */
bool escapes_fit_better(struct dialect dialect, size_t width, struct text text);

/* Says which option would mend a row whose quotes are at fault. A static string. */
const char *escapes_advice(const struct dialect *dialect, struct text row);

#endif
