/* Text to a value of any type, lists and maps included: the part of ingest/values/field.h that
 * knows nothing of columns. */
#ifndef INGEST_VALUES_CONVERT_H
#define INGEST_VALUES_CONVERT_H

#include "core/json.h"
#include "ingest/values/loose.h"

/* Zeroed but for its spelling, it is ready. Belongs to one thread at a time. */
struct converter {
    struct spelling spelling;
    struct arena texts; /* holds what the values point to */
    struct json_parser *json;
};

void converter_free(struct converter *converter);

/* Both return NULL or a cause, as in ingest/values/loose.h. The value points into the text or
 * `texts`. */

/* In any type but TEXT, spaces around the value are ignored and spellings of NULL are NULL. */
const char *convert_text(struct converter *converter, struct text text, struct type type,
                         struct value *out);

/* A number as programs write it, whatever the table's decimal mark. */
const char *convert_number(struct converter *converter, struct text number, struct type type,
                           struct value *out);

#endif
