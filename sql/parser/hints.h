/* What to write in place of the Hive and DuckDB syntax that PostgreSQL's grammar lacks. */
#ifndef SQL_PARSER_HINTS_H
#define SQL_PARSER_HINTS_H

#include "sql/parser/source.h"

/* Refuses foreign syntax that the grammar would take for something else. */
bool hints_check_tokens(const struct source *source, struct error *error);

/* A message on the first thing that is valid but was probably meant as in Hive, or NULL. */
const char *hints_warning(const struct source *source, struct arena *arena);

/* Writes the message for a parse that failed at the location, with the parser's own words if
 * there are none better. */
void hints_explain(const struct source *source, int location, const char *parser_message,
                   struct error *error);

#endif
