#include "ingest/files/totals.h"

#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"

static bool is_label(struct text field)
{
    static const char *const LABELS[] = {"total", "totals", "grand total", "subtotal",
                                         "sum",   "summe",  "gesamt",      "合计",
                                         "总计",  "小计",   "合計",        "總計"};
    field.length -= field.bytes[field.length - 1] == ':';
    for (size_t i = 0; i < COUNT_OF(LABELS); i++) {
        if (text_equal_nocase(field, text_of(LABELS[i])))
            return true;
    }
    return false;
}

/* Stricter than a column would be about signs, so that a date is no amount. */
static bool is_amount(struct text field)
{
    scan_byte(&field, '-');
    for (size_t i = 0; i < field.length; i++) {
        if (!is_digit(field.bytes[i]) && !strchr(".,' ", field.bytes[i]))
            return false;
    }
    return field.length > 0;
}

bool totals_in_row(const struct dialect *dialect, struct text row)
{
    struct arena arena = {0};
    const struct row_fields fields = dialect_read_row(dialect, row, &arena);
    size_t filled = 0;
    bool fits = true;
    for (size_t i = 0; fits && i < fields.filled; i++) {
        const struct text field = text_trim(fields.texts[i]);
        if (field.length > 0)
            fits = filled++ == 0 ? is_label(field) : is_amount(field);
    }
    arena_free(&arena);
    return fits && filled > 1;
}

static bool is_filler(const struct dialect *dialect, char byte)
{
    return strchr(" \r\n", byte) || (unsigned char)byte == dialect->quote ||
           memchr(dialect->delimiter.bytes, byte, dialect->delimiter.length);
}

size_t totals_at_end(const struct dialect *dialect, struct text rows)
{
    size_t end = rows.length;
    while (end > 0 && is_filler(dialect, rows.bytes[end - 1]))
        end--;
    const char *above = memrchr(rows.bytes, dialect->line_break, end);
    const size_t start = above ? (size_t)(above - rows.bytes) + 1 : 0;
    return end > 0 && totals_in_row(dialect, text_after(rows, start)) ? start : rows.length;
}
