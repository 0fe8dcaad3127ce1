#include "ingest/files/escapes.h"

bool escapes_matter(const struct dialect *dialect, struct text text)
{
    const char *end = text.bytes + text.length;
    for (const char *at = text.bytes; (at = memchr(at, '\\', (size_t)(end - at))) && ++at < end;) {
        if (*at == '\\' || (unsigned char)*at == dialect->quote)
            return true;
    }
    return false;
}

static size_t count_good_rows(const struct dialect *dialect, size_t width, struct text text)
{
    const char *end = text.bytes + text.length;
    size_t rows = 0, place = 0;
    bool is_good = true;
    for (const char *at = text.bytes, *stop; (stop = dialect_field_end(dialect, at, end)) < end;
         at = dialect_step_over(dialect, stop)) {
        const bool ends_row = *stop == dialect->line_break;
        const struct bare_field field =
            dialect_unwrap(dialect, (struct text){at, (size_t)(stop - at)}, ends_row);
        is_good &= place++ < width ? !dialect_fault(dialect, field) : field.text.length == 0;
        if (!ends_row)
            continue;
        rows += is_good && place >= width;
        place = 0;
        is_good = true;
    }
    return rows;
}

bool escapes_fit_better(struct dialect dialect, size_t width, struct text text)
{
    dialect.backslashes = false;
    const size_t standard = count_good_rows(&dialect, width, text);
    dialect.backslashes = true;
    return count_good_rows(&dialect, width, text) > standard;
}

const char *escapes_advice(const struct dialect *dialect, struct text row)
{
    const char escaped_quote[] = {'\\', (char)dialect->quote};
    if (text_find(row, (struct text){escaped_quote, sizeof escaped_quote}) == NOT_FOUND)
        return "if quotes are ordinary characters in this file, set quote = ''";
    return dialect->backslashes
               ? "if backslashes are ordinary characters in this file, set escape = ''"
               : "if backslashes escape quotes in this file, set escape = '\\'";
}
