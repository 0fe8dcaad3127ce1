/* A view's rows as people get them: in the view's order, and with their values finished. */
#ifndef PUBLISH_VIEW_ROWS_H
#define PUBLISH_VIEW_ROWS_H

#include "core/batch.h"
#include "core/buffer.h"
#include "core/schema.h"

/* Fills `values` with every column of one row. */
void row_load(struct value *values, const struct batch *batch, size_t row);

/* Appends bytes that sort as the row does in the view: its ORDER BY values, then all its columns.
 * They hold the whole row, and row_decode() gives it back, borrowing from them and the arena. */
void row_encode(struct buffer *out, const struct view_schema *view, const struct value *values);
void row_decode(struct value *values, const struct view_schema *view, struct text encoded,
                struct arena *arena);

/* The view's columns as they are shown, with DOUBLE for DECAYED. They live in the arena. */
struct column *view_shown_columns(const struct view_schema *view, struct arena *arena);

/* Turns DECAYED values into what they are worth at their tables' stream times. */
void row_finish(struct value *values, const struct view_schema *view, const int64_t *stream_times);

/* Writes rows as JSON objects, with the column names quoted beforehand. */
struct row_writer {
    const struct column *columns;
    struct text *labels;
    size_t column_count;
};

/* Borrows the columns, and lives in the arena. */
struct row_writer row_writer_create(const struct column *columns, size_t column_count,
                                    struct arena *arena);
void row_write_json(struct buffer *out, const struct row_writer *writer,
                    const struct value *values);

#endif
