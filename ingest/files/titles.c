#include "ingest/files/titles.h"

#include "ingest/values/field.h"

/* "Year,2024" could be a row of many a table. This many such lines, or fields, are no accident. */
enum { EVIDENCE_MIN = 3 };

/* Text fits any TEXT column, so it takes a value of another type, or else a full row. */
static bool reads_as_row(const struct table_schema *table, struct field_parser *parser,
                         const struct file_layout *layout, struct row_fields row)
{
    if (row.count < layout->width || row.filled > layout->width || row.filled < 2 ||
        2 * row.filled <= layout->width || text_ends_with(row_field(row, 0), text_of(":")))
        return false;
    bool has_other_types = false, has_typed_value = false;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column *column = &table->columns[i];
        if (column->generated || column->type.id == TYPE_TEXT)
            continue;
        struct value value;
        struct error error;
        if (!field_from_text(parser, i, row_field(row, layout->fields[i]), false, &value, &error))
            return false;
        has_other_types = true;
        has_typed_value |= !value.is_null;
    }
    return has_other_types ? has_typed_value
                           : row.filled == layout->width && row.filled >= EVIDENCE_MIN;
}

bool titles_check(const struct table_schema *table, struct text lines, struct file_layout *layout,
                  struct error *error)
{
    if (lines.length == 0)
        return true;
    struct field_parser *parser = field_parser_create(table, error);
    if (!parser)
        return false;
    struct arena arena = {0};
    size_t line = table->text.skip, first_row = 0, evidence = 0;
    while (lines.length > 0) {
        const char *end = memchr(lines.bytes, layout->dialect.line_break, lines.length);
        const size_t length = end ? (size_t)(end - lines.bytes) + 1 : lines.length;
        const struct row_fields row =
            dialect_read_row(&layout->dialect, text_before(lines, length), &arena);
        lines = text_after(lines, length);
        line++;
        layout->title_lines += row.filled > 0;
        if (!reads_as_row(table, parser, layout, row))
            continue;
        first_row = first_row ? first_row : line;
        const bool is_full = row.filled == layout->width && row.filled >= EVIDENCE_MIN;
        evidence += is_full && row_field(row, 0).length > 0 ? EVIDENCE_MIN : 1;
    }
    arena_free(&arena);
    field_parser_destroy(parser);
    return evidence < EVIDENCE_MIN ||
           error_set(error,
                     "line %zu reads as a row, but stands above the header on line %zu; move the "
                     "header to the top, or set skip = %zu if all above it is titles",
                     first_row, line + 1, line);
}
