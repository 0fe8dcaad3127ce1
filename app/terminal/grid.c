#include "app/terminal/grid.h"

#include <unicode/uchar.h>
#include <unicode/utf8.h>

#include "core/utf8.h"

enum {
    GAP = 2,
    PADDED_WIDTH_MAX = 200, /* a wider cell sticks out, so that it does not widen every row */
};

struct cell {
    uint32_t length, width;
};

struct grid_column {
    size_t width;
    bool to_right;
};

struct grid {
    struct grid_column *columns;
    size_t column_count;
    struct cell *cells;
    size_t cell_count, cell_capacity;
    struct buffer text; /* of the cells, end to end */
    size_t cells_printed, bytes_printed;
};

static bool needs_escape(UChar32 code)
{
    int type = u_charType(code);
    return type == U_CONTROL_CHAR || type == U_LINE_SEPARATOR || type == U_PARAGRAPH_SEPARATOR ||
           u_hasBinaryProperty(code, UCHAR_BIDI_CONTROL);
}

static size_t write_escape(struct buffer *out, UChar32 code)
{
    size_t start = out->length;
    if (code == '\n' || code == '\r' || code == '\t')
        buffer_printf(out, "\\%c", code == '\n' ? 'n' : code == '\r' ? 'r' : 't');
    else if (code <= UINT8_MAX)
        buffer_printf(out, "\\x%02x", (unsigned)code);
    else
        buffer_printf(out, "\\u%04x", (unsigned)code);
    return out->length - start;
}

size_t grid_escape(struct buffer *out, struct text text)
{
    const uint8_t *bytes = (const uint8_t *)text.bytes;
    size_t width = 0;
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        UChar32 code;
        U8_NEXT_OR_FFFD(bytes, at, text.length, code);
        if (code >= ' ' && code <= '~') {
            buffer_append_byte(out, code);
            width++;
        } else if (code == 0xfffd || needs_escape(code)) {
            width += write_escape(out, code);
        } else {
            buffer_append(out, bytes + start, at - start);
            width += utf8_terminal_width(code);
        }
    }
    return width;
}

struct grid *grid_create(size_t column_count)
{
    struct grid *grid = memory_zeroed(1, sizeof *grid);
    grid->columns = memory_zeroed(column_count, sizeof *grid->columns);
    grid->column_count = column_count;
    buffer_reserve(&grid->text, 0);
    return grid;
}

void grid_destroy(struct grid *grid)
{
    buffer_free(&grid->text);
    memory_free(grid->cells);
    memory_free(grid->columns);
    memory_free(grid);
}

void grid_add(struct grid *grid, struct text text, bool is_number)
{
    size_t start = grid->text.length;
    size_t width = grid_escape(&grid->text, text);
    struct grid_column *column = &grid->columns[grid->cell_count % grid->column_count];
    if (width > column->width && width <= PADDED_WIDTH_MAX)
        column->width = width;
    column->to_right |= is_number;

    grid->cells =
        memory_grow(grid->cells, &grid->cell_capacity, grid->cell_count + 1, sizeof *grid->cells);
    grid->cells[grid->cell_count++] =
        (struct cell){(uint32_t)(grid->text.length - start), (uint32_t)width};
}

static void repeat(struct buffer *out, char byte, size_t count)
{
    memset(buffer_reserve(out, count), byte, count);
    out->length += count;
}

static void write_rule(const struct grid *grid, struct buffer *out)
{
    for (size_t i = 0; i < grid->column_count; i++) {
        repeat(out, ' ', i > 0 ? GAP : 0);
        repeat(out, '-', grid->columns[i].width);
    }
    buffer_append_byte(out, '\n');
}

bool grid_next_line(struct grid *grid, struct buffer *out)
{
    if (grid->cells_printed == grid->cell_count)
        return false;

    size_t spaces = 0; /* owed, and never written at the end of a line */
    for (size_t i = 0; i < grid->column_count; i++) {
        struct grid_column column = grid->columns[i];
        struct cell cell = grid->cells[grid->cells_printed++];
        size_t padding = column.width > cell.width ? column.width - cell.width : 0;
        repeat(out, ' ', spaces + (column.to_right ? padding : 0));
        buffer_append(out, grid->text.bytes + grid->bytes_printed, cell.length);
        grid->bytes_printed += cell.length;
        spaces = GAP + (column.to_right ? 0 : padding);
    }
    buffer_append_byte(out, '\n');
    if (grid->cells_printed == grid->column_count)
        write_rule(grid, out);
    return true;
}
