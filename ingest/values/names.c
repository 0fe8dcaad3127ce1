#include "ingest/values/names.h"

#include <ctype.h>

#include "core/memory.h"
#include "core/scan.h"
#include "core/utf8.h"

/* Steps over what people put between the words of a name. */
static struct text skip_filler(struct text name)
{
    static const char *const FILLERS[] = {" ",  "_",  "-",      ".",      "\t",           "\r",
                                          "\n", "\"", "\u00a0", "\u3000", BYTE_ORDER_MARK};
    for (size_t i = 0; i < COUNT_OF(FILLERS) && !is_letter(scan_peek(&name));) {
        if (text_starts_with_string(name, FILLERS[i])) {
            name = text_after(name, strlen(FILLERS[i]));
            i = 0;
        } else {
            i++;
        }
    }
    return name;
}

int name_likeness(struct text a, struct text b)
{
    a = text_trim(a);
    b = text_trim(b);
    if (text_equal_nocase(a, b))
        return text_equal(a, b) ? 3 : 2;
    for (bool any = false;; any = true, a = text_after(a, 1), b = text_after(b, 1)) {
        a = skip_filler(a);
        b = skip_filler(b);
        if (a.length == 0 || b.length == 0)
            return any && a.length == b.length;
        if (tolower((unsigned char)a.bytes[0]) != tolower((unsigned char)b.bytes[0]))
            return 0;
    }
}
