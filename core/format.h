/* Value to text. Each function appends to `out`. A DECAYED value has no text: show it as the
 * DOUBLE that decay_value_at() gives. */
#ifndef CORE_FORMAT_H
#define CORE_FORMAT_H

#include "core/buffer.h"
#include "core/value.h"

/* As CAST(value AS TEXT) spells it. NULL is "NULL". */
void format_text(struct buffer *out, struct type type, struct value value);

/* Numbers are numbers, decimals keep their scale, times are ISO 8601, NaN and infinity are null,
 * lists are arrays and maps are objects. */
void format_json(struct buffer *out, struct type type, struct value value);
void format_json_string(struct buffer *out, struct text text);

/* Appends `before` as it is, such as `,"name":`, and then the string as JSON. */
void format_json_after(struct buffer *out, const char *before, const char *string);

/* As a SQL literal, cut short if it is long: for messages and plans. */
void format_literal(struct buffer *out, struct type type, struct value value);

#endif
