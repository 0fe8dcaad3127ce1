#include "ingest/files/header_rows.h"

#include <sys/param.h>

#include "core/buffer.h"

/* A spreadsheet saves merged cells as one name and then gaps. A gap belongs to such a name if the
 * row below has names under both, with no gap between them. */
static struct text merged_name(const struct row_fields *row, size_t place)
{
    while (row_field(row[0], place).length == 0 && place > 0 &&
           row_field(row[1], place).length > 0 && row_field(row[1], place - 1).length > 0)
        place--;
    return row_field(row[0], place);
}

struct row_fields header_rows_join(const struct row_fields *rows, size_t count, struct arena *arena)
{
    struct row_fields joined = rows[count - 1];
    for (size_t i = 0; i < count; i++)
        joined.filled = MAX(joined.filled, rows[i].filled);
    joined.count = joined.filled;
    joined.texts = arena_array(arena, joined.filled, sizeof *joined.texts);

    struct buffer name = {0};
    for (size_t place = 0; place < joined.filled; place++) {
        name.length = 0;
        for (size_t i = 0; i < count; i++) {
            const struct text part =
                i + 1 < count ? merged_name(&rows[i], place) : row_field(rows[i], place);
            buffer_append_string(&name, name.length > 0 && part.length > 0 ? " " : "");
            buffer_append_text(&name, part);
        }
        joined.texts[place] = arena_text(arena, buffer_text(&name));
    }
    buffer_free(&name);
    return joined;
}

bool header_rows_is_rule(struct row_fields row)
{
    for (size_t place = 0; place < row.filled; place++) {
        const struct text field = row_field(row, place);
        for (size_t i = 0; i < field.length; i++) {
            if (field.bytes[i] != '-' && field.bytes[i] != '=')
                return false;
        }
    }
    return row.filled > 0 && row.count > 1;
}
