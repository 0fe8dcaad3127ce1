/* A header is a line of names whose width the lines below it keep. Of several, the widest wins, so
 * that titles lose however many they are. A file with no such line has its commonest width. */
#include "ingest/files/inference/outline.h"

#include <sys/param.h>

#include "core/scan.h"
#include "ingest/files/file_layout.h"
#include "ingest/files/header_rows.h"
#include "ingest/files/inference/cell.h"
#include "ingest/files/inference/name_hints.h"
#include "ingest/files/sniff.h"

enum {
    LINES_MAX = 2 * HEADER_LINES_MAX,
    ALIKE_LINES_MIN = 3, /* make a table of their own */
};

struct line {
    struct row_fields row;
    enum cell *cells;
    size_t used;       /* cells that are not empty */
    size_t start, end; /* in the text */
};

/* The first lines that are not blank, as one delimiter cuts them. */
struct page {
    struct dialect dialect;
    struct line *lines;
    size_t count;

    bool has_header;
    size_t top;     /* the header, or else the first row */
    size_t width;   /* of that line */
    size_t fitting; /* lines from there on that have the width */
    bool is_proven; /* the header was found by the lines below it */
};

static struct page read_page(struct dialect dialect, struct text text, size_t start,
                             struct arena *arena)
{
    struct page page = {dialect, arena_array(arena, LINES_MAX, sizeof *page.lines), .count = 0};
    while (page.count < LINES_MAX && start < text.length) {
        const struct row_fields row = dialect_read_row(&dialect, text_after(text, start), arena);
        struct line line = {row, arena_array(arena, row.count, sizeof *line.cells), 0, start,
                            start + row.length};
        for (size_t i = 0; i < row.filled; i++) {
            line.cells[i] = cell_of(row.texts[i]);
            line.used += row_field(row, i).length > 0;
        }
        start = line.end;
        if (row.filled > 0)
            page.lines[page.count++] = line;
    }
    return page;
}

static enum cell cell_at(const struct page *page, size_t line, size_t place)
{
    return line < page->count && place < page->lines[line].row.filled
               ? page->lines[line].cells[place]
               : CELL_EMPTY;
}

static bool fits(const struct line *line, size_t width)
{
    return line->row.filled <= width && line->row.count >= width;
}

static size_t count_fitting(const struct page *page, size_t first, size_t width)
{
    size_t count = 0;
    for (size_t line = first; line < page->count; line++)
        count += fits(&page->lines[line], width);
    return count;
}

/* Whether the column has numbers or the like from that line on, and hardly any words. */
static bool holds_values(const struct page *page, size_t first, size_t place)
{
    size_t values = 0, words = 0;
    for (size_t line = first; line < page->count; line++) {
        values += cell_is_value(cell_at(page, line, place));
        words += cell_at(page, line, place) == CELL_WORDS;
    }
    return values > 4 * words;
}

/* Names are words, or the dates and years that head columns of numbers. */
static bool holds_names(const struct page *page, size_t line)
{
    size_t years = 0, years_below = 0, words = 0;
    for (size_t place = 0; place < page->lines[line].row.filled; place++) {
        const enum cell cell = cell_at(page, line, place), below = cell_at(page, line + 1, place);
        if (cell == CELL_NUMBER || cell == CELL_TRUTH ||
            (cell == CELL_DATE && below != CELL_NUMBER))
            return false;
        years += cell == CELL_YEAR;
        years_below += cell == CELL_YEAR && below == CELL_YEAR;
        words += cell == CELL_WORDS;
    }
    return years == 0 ? words > 0
                      : years > 1 && years_below < years && years < page->lines[line].row.filled;
}

/* Names stand out over numbers, in a way that a row with gaps does not. */
static bool heads_values(const struct page *page, size_t line)
{
    for (size_t place = 0; place < page->lines[line].row.filled; place++) {
        size_t first = line + 1;
        while (first < line + HEADER_ROWS_MAX && cell_at(page, first, place) == CELL_WORDS)
            first++;
        if (cell_at(page, line, place) == CELL_WORDS && holds_values(page, first, place))
            return true;
    }
    return false;
}

static bool could_be_header(const struct page *page, size_t line)
{
    const struct line *names = &page->lines[line];
    const size_t width = names->row.filled, below = page->count - line - 1;
    if (names->used < 2 || 4 * count_fitting(page, line + 1, width) < 3 * below || below == 0 ||
        !holds_names(page, line))
        return false;
    if (line == 0 || heads_values(page, line))
        return true;
    /* Among nothing but words, only its width sets a header apart from what is above it. */
    for (size_t above = 0; above < line; above++) {
        if (fits(&page->lines[above], width) && 2 * page->lines[above].used > width)
            return false;
    }
    return 2 * names->used > width && below >= MIN(line, ALIKE_LINES_MIN);
}

static void seek_header(struct page *page)
{
    for (size_t line = 0; line < MIN(page->count, HEADER_LINES_MAX); line++) {
        const struct line *names = &page->lines[line];
        const bool is_better =
            !page->is_proven || names->row.filled > page->width ||
            (names->row.filled == page->width && 2 * page->lines[page->top].used <= names->used);
        if (!is_better || !could_be_header(page, line))
            continue;
        page->has_header = page->is_proven = true;
        page->top = line;
        page->width = names->row.filled;
        page->fitting = count_fitting(page, line, page->width);
    }
}

/* The commonest count of fields, not counting the single ones of titles. */
static size_t commonest_width(const struct page *page)
{
    size_t first = 0;
    while (first < page->count && page->lines[first].row.count == 1)
        first++;
    if (page->count - first < MIN(first, ALIKE_LINES_MIN))
        return 1;
    size_t width = 1, most = 0;
    for (size_t i = first; i < page->count; i++) {
        const size_t count = page->lines[i].row.count;
        size_t alike = 0;
        for (size_t j = first; j < page->count; j++)
            alike += page->lines[j].row.count == count;
        if (alike > most || (alike == most && count > width)) {
            width = count;
            most = alike;
        }
    }
    return width;
}

/* A lone piece of text, unless it has the rows' width and suits their first column. */
static bool is_title(const struct page *page, size_t line)
{
    const struct line *title = &page->lines[line];
    if (page->width == 1 || title->used > 1 || line + 1 == page->count)
        return false;
    return cell_at(page, line, 0) == CELL_WORDS &&
           (!fits(title, page->width) || holds_values(page, line + 1, 0));
}

static void lay_out(struct page *page, const struct text_options *options)
{
    if (options->header && options->skip == 0)
        seek_header(page);
    if (page->is_proven || page->count == 0)
        return;
    page->width = commonest_width(page);
    while (options->header && options->skip == 0 && is_title(page, page->top))
        page->top++;
    page->fitting = count_fitting(page, page->top, page->width);
    page->has_header = options->header && holds_names(page, page->top);
}

static bool is_better_page(const struct page *page, const struct page *best)
{
    if (page->width <= 1 || best->width <= 1)
        return page->width > best->width;
    /* Titles can outnumber the rows, but they do not reach the end. */
    const bool lasts = 4 * page->fitting >= 3 * (page->count - page->top);
    if (lasts != (4 * best->fitting >= 3 * (best->count - best->top)))
        return lasts;
    return page->fitting > best->fitting ||
           (page->fitting == best->fitting && page->width > best->width);
}

static struct page choose_page(const struct text_options *options, struct dialect dialect,
                               struct text text, size_t start, struct arena *arena)
{
    struct page best = {0};
    for (const char *delimiter = USUAL_DELIMITERS; *delimiter; delimiter++) {
        if (!options->delimiter)
            dialect.delimiter = (struct text){delimiter, 1};
        struct page page = read_page(dialect, text, start, arena);
        lay_out(&page, options);
        if (!best.lines || is_better_page(&page, &best))
            best = page;
        if (options->delimiter)
            break;
    }
    return best;
}

/* Whether each column has a name, and one of its own. */
static bool names_each_column(const struct page *page, size_t line)
{
    const struct row_fields row = page->lines[line].row;
    for (size_t i = 0; i < row.filled; i++) {
        for (size_t j = 0; j < i; j++) {
            if (text_equal(row_field(row, i), row_field(row, j)))
                return false;
        }
    }
    return page->lines[line].used >= page->width;
}

static bool are_adjacent(const struct page *page, size_t upper)
{
    return upper + 1 < page->count && page->lines[upper].end == page->lines[upper + 1].start;
}

/* Names over groups of columns, where the header cannot do without them. */
static bool starts_header(const struct page *page, size_t line)
{
    const struct line *upper = &page->lines[line];
    if (!are_adjacent(page, line) || upper->row.filled < 2 || upper->row.filled > page->width ||
        upper->row.count < page->width - 1 || names_each_column(page, line + 1))
        return false;
    for (size_t place = 0; place < upper->row.filled; place++) {
        if (cell_at(page, line, place) == CELL_NUMBER)
            return false;
    }
    return true;
}

/* pandas gives the name of the first column a row of its own. */
static bool names_the_index(const struct page *page, size_t line)
{
    return page->lines[line].row.filled == 1 && cell_at(page, line - 1, 0) == CELL_EMPTY &&
           cell_at(page, line - 2, 0) == CELL_EMPTY;
}

/* Units, translations or the names within groups: words over every column of numbers. It takes more
 * than one such word, or some other sign, to tell them from a row with "unknown" in it. */
static bool continues_header(const struct page *page, size_t line)
{
    if (!are_adjacent(page, line - 1) || !fits(&page->lines[line], page->width) ||
        !holds_names(page, line) || header_rows_is_rule(page->lines[line].row))
        return false;
    if (line == page->top + 2 && names_the_index(page, line))
        return true;
    struct text first = {0};
    bool has_sign =
        row_field(page->lines[line].row, 0).length == 0 || !names_each_column(page, line - 1);
    for (size_t place = 0; place < page->width; place++) {
        struct text name = row_field(page->lines[line].row, place);
        if (cell_at(page, line, place) == CELL_EMPTY || text_equal(name, text_of("-")) ||
            !holds_values(page, line + 1, place))
            continue;
        has_sign |= (first.bytes && !text_equal(name, first)) || scan_peek(&name) == '(' ||
                    scan_peek(&name) == '[' || names_a_quantity(name);
        first = name;
    }
    return first.bytes && has_sign;
}

/* Moves `top` to the header's first line, and returns the line after its last. */
static size_t span_header(struct page *page)
{
    size_t end = page->top + 1;
    while (page->width > 1 && end - page->top < HEADER_ROWS_MAX && continues_header(page, end))
        end++;
    while (page->top > 0 && end - page->top < HEADER_ROWS_MAX && starts_header(page, page->top - 1))
        page->top--;
    return end;
}

/* Whether a line above the header has words and numbers where the rows below it do. */
static bool resembles_rows(const struct page *page, size_t line, size_t body)
{
    const struct line *above = &page->lines[line];
    if (cell_is_value(cell_at(page, line, 0)) && above->used > 1)
        return true;
    for (size_t place = 0; place < above->row.filled; place++) {
        const enum cell cell = cell_at(page, line, place);
        if (cell != CELL_EMPTY && cell_is_value(cell) != holds_values(page, body, place))
            return false;
    }
    const struct text first = row_field(above->row, 0);
    if (above->used == 1 && !cell_is_value(cell_at(page, line, 0)))
        return fits(above, page->width) && !memchr(first.bytes, ' ', first.length) &&
               !heads_values(page, page->top);
    /* Not so "Account:,123", or a sentence that has a comma. */
    return !text_ends_with(first, text_of(":")) &&
           !(above->row.indented && !page->lines[page->top].row.indented);
}

static bool has_rows_above(const struct page *page, size_t body)
{
    size_t count = 0;
    for (size_t line = 0; line < page->top; line++) {
        if (!resembles_rows(page, line, body))
            continue;
        if (page->lines[line].used >= MAX(page->width, ALIKE_LINES_MIN))
            return true;
        count++;
    }
    return count >= ALIKE_LINES_MIN && 4 * count >= 3 * page->top;
}

static size_t count_lines(struct text text, char line_break)
{
    size_t count = 0;
    for (size_t i = 0; i < text.length; i++)
        count += text.bytes[i] == line_break;
    return count;
}

static size_t skip_lines(struct text text, char line_break, size_t count)
{
    size_t at = 0;
    while (count > 0 && at < text.length)
        count -= text.bytes[at++] == line_break;
    return at;
}

bool outline_find(const struct text_options *options, struct text text, struct arena *arena,
                  struct outline *out, struct error *error)
{
    struct dialect dialect;
    if (!dialect_from_options(options, &dialect, error))
        return false;
    dialect.line_break = file_line_break(text);
    const size_t start = skip_lines(text, dialect.line_break, options->skip);
    struct page page = choose_page(options, dialect, text, start, arena);
    if (page.count == 0)
        return error_set(error, "it has no rows");

    const size_t body = page.has_header ? span_header(&page) : page.top;
    const size_t top = page.top > 0 ? page.lines[page.top].start : start;
    *out = (struct outline){
        .dialect = page.dialect,
        .title_lines = count_lines(text_before(text, top), dialect.line_break),
        .width = page.width,
        .body = page.has_header ? page.lines[body - 1].end : top,
    };
    if (!page.has_header)
        return true;

    struct row_fields rows[HEADER_ROWS_MAX];
    for (size_t line = page.top; line < body; line++)
        rows[line - page.top] = page.lines[line].row;
    out->header = header_rows_join(rows, body - page.top, arena);
    out->width = out->header.filled;
    if (are_adjacent(&page, body - 1) && header_rows_is_rule(page.lines[body].row))
        out->body = page.lines[body].end;
    return !has_rows_above(&page, body) ||
           error_set(error,
                     "line %zu looks like a header, but the lines above it look like rows; pass "
                     "--skip %zu if they are titles, or --no-header if every line is a row",
                     out->title_lines + 1, out->title_lines);
}
