/* Prints rows as an aligned table, as CSV, or as one JSON object a line.
 *
 * Text stays text: a CSV cell that a spreadsheet would run as a formula gets a leading apostrophe,
 * and a table escapes control characters. */
#ifndef APP_TERMINAL_OUTPUT_H
#define APP_TERMINAL_OUTPUT_H

#include "core/error.h"
#include "core/rowset.h"
#include "core/schema.h"
#include "publish/redis/published.h"

enum output_format { OUTPUT_TABLE, OUTPUT_CSV, OUTPUT_JSON };

/* Reads "table", "csv" or "json". */
bool output_parse_format(const char *name, enum output_format *format, struct error *error);

struct output;

/* Creates or empties the file. A NULL path is standard output. */
struct output *output_open(const char *path, enum output_format format, struct error *error);

/* Appends to the buffer, which is complete once the output is closed. */
struct output *output_open_buffer(struct buffer *target, enum output_format format);

/* Frees the output, and fails if any write to it did. */
bool output_close(struct output *output, struct error *error);

/* A heading for the rows that follow, set off from any before. Only a table shows it. */
void output_title(struct output *output, const char *title);

/* Prints a view's visible columns in its order, each row as many times as its weight. A view with
 * no ORDER BY is sorted by all its columns. `stream_times` has a TIMESTAMP per table, for DECAYED
 * values. */
void output_view(struct output *output, const struct view_schema *view, const struct rowset *rows,
                 const int64_t *stream_times);

/* The same a row at a time, in the order given. The columns, none of them DECAYED, are borrowed
 * until output_end(), which also flushes. */
void output_begin(struct output *output, const struct column *columns, size_t column_count);
void output_row(struct output *output, const struct value *values);
void output_end(struct output *output);

/* Prints rows that were read from Redis. Fails at one that does not have the view's columns. */
bool output_published(struct output *output, struct published *published,
                      const struct published_view *view, const struct page *page,
                      struct error *error);

/* A line of its own, outside any columns. In a table, control characters are escaped. */
void output_line(struct output *output, struct text line);

/* Writes what was given so far, but for a table's rows, which wait for their widths. Fails if any
 * write has. */
bool output_flush(struct output *output, struct error *error);

enum output_format output_format_of(const struct output *output);

#endif
