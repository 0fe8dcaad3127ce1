/* The lines above a file's header are skipped as titles. This makes sure that they are not rows,
 * as they are in a file that was sorted with its header, or joined from parts. */
#ifndef INGEST_FILES_TITLES_H
#define INGEST_FILES_TITLES_H

#include "ingest/files/file_layout.h"

/* Counts the lines in the layout's `title_lines`, and fails if they would pass for the table's
 * rows. They start after those that the table skips. */
bool titles_check(const struct table_schema *table, struct text lines, struct file_layout *layout,
                  struct error *error);

#endif
