/* One field of a file or record, to its column's value.
 *
 * This accepts the spellings that people and spreadsheets write, and never rounds or guesses: what
 * is ambiguous is refused, with the table option that settles it. The result depends only on the
 * field and the table, never on earlier rows. */
#ifndef INGEST_VALUES_FIELD_H
#define INGEST_VALUES_FIELD_H

#include "core/error.h"
#include "core/schema.h"
#include "core/value.h"

/* Serves one table, on one thread at a time. */
struct field_parser;

/* Borrows the table. Fails if its options are wrong, or if it masks a column and there is no key.
 * Release the result with field_parser_destroy(). */
struct field_parser *field_parser_create(const struct table_schema *table, struct error *error);

/* Accepts NULL. */
void field_parser_destroy(struct field_parser *parser);

/* The table's options as ingest/values/loose.h takes them. The parser owns them. */
const struct spelling *field_parser_spelling(const struct field_parser *parser);

/* Frees the text of the values given so far. Call it between batches. */
void field_parser_reset(struct field_parser *parser);

/* The functions below fill `*out` for a stored column, masked if the column says so. Its text
 * points into the input or into the parser. They fail on a NULL in a NOT NULL column. A message
 * names the column, the value (unless the table has a mask) and the cause; the caller adds the
 * place. */

/* `text` is valid UTF-8. `quoted` tells that it stood in quotes, as every string in a record does:
 * a TEXT column then takes it as it is, even if it is empty or spells NULL, unless null = ''. */
bool field_from_text(struct field_parser *parser, size_t column, struct text text, bool quoted,
                     struct value *out, struct error *error);

/* A record's own types. In a TIMESTAMP or DATE column, a number is an epoch or a yyyymmdd. */
bool field_from_null(struct field_parser *parser, size_t column, struct value *out,
                     struct error *error);
bool field_from_boolean(struct field_parser *parser, size_t column, bool boolean, struct value *out,
                        struct error *error);
bool field_from_integer(struct field_parser *parser, size_t column, int128 integer,
                        struct value *out, struct error *error);
bool field_from_real(struct field_parser *parser, size_t column, double real, struct value *out,
                     struct error *error);
/* A JSON number as it was written. Unlike text, it does not heed the `decimal` option. */
bool field_from_number(struct field_parser *parser, size_t column, struct text number,
                       struct value *out, struct error *error);
/* Microseconds since 1970 in UTC, as in a MessagePack timestamp. */
bool field_from_instant(struct field_parser *parser, size_t column, int64_t utc, struct value *out,
                        struct error *error);
/* An array or object, as valid JSON text: for JSON, list, map and TEXT columns. */
bool field_from_json(struct field_parser *parser, size_t column, struct text json,
                     struct value *out, struct error *error);

#endif
