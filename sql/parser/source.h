/* The text of a pipeline file: its tokens, and messages that point into it.
 *
 * A location is a byte offset, as in the parse tree. */
#ifndef SQL_PARSER_SOURCE_H
#define SQL_PARSER_SOURCE_H

#include "core/arena.h"
#include "core/error.h"

enum token_kind {
    TOKEN_NAME,    /* an identifier, quoted or not */
    TOKEN_KEYWORD, /* one that may also be a name */
    TOKEN_RESERVED,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SYMBOL,
};

struct token {
    enum token_kind kind;
    int start, end;
};

struct source {
    const char *path;
    struct text text;
    struct token *tokens; /* without comments */
    size_t token_count;
};

/* Puts file, line and column before the message, and the line with a caret after it. Returns
 * false. */
bool source_locate(const struct source *source, int location, struct error *error);

/* The index of the first token that starts at the location or after it. */
size_t source_token_at(const struct source *source, int location);

/* These take any index. One that is out of range is an empty symbol at the end of the file. */
struct token source_token(const struct source *source, size_t index);
struct text source_token_text(const struct source *source, size_t index);

/* Whether the token is `word`, in either case. */
bool source_token_is(const struct source *source, size_t index, const char *word);

/* Whether it is one of the words, which end with NULL. */
bool source_token_in(const struct source *source, size_t index, const char *const *words);

/* The parser folds names to lower case and gives some of them no location. This is the location
 * of the first token from `location` on that spells `name`, or else `location` itself. */
int source_find_name(const struct source *source, int location, const char *name);

/* A copy of the name as that token spells it. */
const char *source_spelling(const struct source *source, struct arena *arena, int location,
                            const char *name);

#endif
