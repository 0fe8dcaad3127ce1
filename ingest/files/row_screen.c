#include "ingest/files/row_screen.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/utf8.h"

static void suspect_pair(struct row_screen *screen, int first, int second, unsigned suspicion)
{
    screen->starts[(uint8_t)first | (uint8_t)second << 8] |= suspicion;
}

/* Fields that start with the text, in either case, in quotes or not. */
static void suspect(struct row_screen *screen, struct text text, unsigned suspicion)
{
    const int firsts[] = {tolower((uint8_t)text.bytes[0]), toupper((uint8_t)text.bytes[0])};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        if (screen->quote != NO_QUOTE)
            suspect_pair(screen, screen->quote, firsts[i], suspicion);
        if (text.length > 1) {
            suspect_pair(screen, firsts[i], tolower((uint8_t)text.bytes[1]), suspicion);
            suspect_pair(screen, firsts[i], toupper((uint8_t)text.bytes[1]), suspicion);
        }
        for (int second = 0; text.length == 1 && second <= UINT8_MAX; second++)
            suspect_pair(screen, firsts[i], second, suspicion);
    }
}

void row_screen_prepare(struct row_screen *screen, const struct file_layout *layout)
{
    memset(screen, 0, sizeof *screen);
    screen->quote = layout->dialect.quote;
    screen->labels = totals_filter();
    for (size_t i = 0; totals_word(i); i++)
        suspect(screen, text_of(totals_word(i)), MAY_BE_LABEL);

    for (const char *byte = " \t\r\n" BYTE_ORDER_MARK; *byte; byte++) {
        suspect(screen, (struct text){byte, 1}, MAY_BE_FILLER | MAY_BE_LABEL);
        screen->ends_filler[(uint8_t)*byte] = true;
    }
    suspect(screen, text_before(layout->dialect.delimiter, 1), MAY_BE_FILLER);
    if (screen->quote != NO_QUOTE) {
        suspect_pair(screen, screen->quote, screen->quote, MAY_BE_FILLER);
        screen->ends_filler[screen->quote] = true;
    }

    const struct text name = layout->names ? layout->names[0] : text_of("");
    if (name.length == 0)
        return;
    /* "A id" repeats a_id, so only a second letter is sure to be the same. */
    const bool has_two_letters = name.length > 1 && isalpha((uint8_t)name.bytes[1]);
    suspect(screen, text_before(name, has_two_letters ? 2 : 1), MAY_BE_FILLER);
    screen->ends_filler[tolower((uint8_t)name.bytes[name.length - 1])] = true;
    screen->ends_filler[toupper((uint8_t)name.bytes[name.length - 1])] = true;
}
