/* From text to libpg_query's parse tree. */
#ifndef SQL_PARSER_SYNTAX_H
#define SQL_PARSER_SYNTAX_H

#include "sql/parser/source.h"
#include "sql/parser/tree.h"

enum {
    SQL_BYTES_MAX = 1 << 20,
    SQL_DEPTH_MAX = 500,     /* brackets, operators and joins on one path down a statement */
    SQL_NAME_BYTES_MAX = 63, /* the parser would cut a longer name short */
};

/* Fills in the source's tokens. They and the tree live in the arena.
 *
 * `//` is in the tree as `/`, which has the precedence that DuckDB gives it, and MAP types are
 * there without their arguments. The tokens tell what was written. */
const PgQuery__ParseResult *syntax_parse(struct source *source, struct arena *arena,
                                         struct error *error);

#endif
