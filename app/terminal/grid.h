/* Cells of text, printed in columns that line up on a terminal. */
#ifndef APP_TERMINAL_GRID_H
#define APP_TERMINAL_GRID_H

#include <stdint.h>

#include "core/buffer.h"

/* Appends text with what a terminal would act on escaped, and returns how wide it shows. */
size_t grid_escape(struct buffer *out, struct text text);

struct grid;

/* The first row of cells is the heading. */
struct grid *grid_create(size_t column_count);
void grid_destroy(struct grid *grid);

/* Cells come row by row. A column that has a number in it is aligned to the right. */
void grid_add(struct grid *grid, struct text text, bool is_number);

/* Appends the next line, or returns false after the last. Call it once all cells are in. */
bool grid_next_line(struct grid *grid, struct buffer *out);

#endif
