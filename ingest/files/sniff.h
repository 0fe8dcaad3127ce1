/* What the name and first bytes of a file say about its kind. */
#ifndef INGEST_FILES_SNIFF_H
#define INGEST_FILES_SNIFF_H

#include "core/error.h"
#include "core/schema.h"

/* Whether the file's name or first bytes say that it holds JSON Lines. */
bool file_is_json_lines(const char *name, struct text head);

/* '\r' if the first line ends with that alone, else '\n'. */
char file_line_break(struct text head);

/* Says that text is not in the table's encoding, and what to do. Returns false. */
bool file_encoding_error(const struct text_options *options, struct error *error);

/* Fails with the cause if the file's first bytes are not those of text. */
bool file_check_is_text(const struct text_options *options, struct text head, struct error *error);

#endif
