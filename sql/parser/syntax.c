#include "sql/parser/syntax.h"

#include <pg_query.h>
#include <unicode/utf8.h>

#include "core/memory.h"
#include "sql/parser/hints.h"

static void *allocate_in_arena(void *arena, size_t size)
{
    return arena_array(arena, 1, size);
}

static void leave_in_arena(void *arena, void *block)
{
    (void)arena;
    (void)block;
}

static bool check_text(const struct source *source, struct error *error)
{
    if (source->text.length > SQL_BYTES_MAX)
        return error_set(error, "%s: a pipeline file may hold at most %d bytes", source->path,
                         SQL_BYTES_MAX);

    int length = (int)source->text.length;
    for (int next = 0; next < length;) {
        int start = next;
        UChar32 character;
        U8_NEXT((const uint8_t *)source->text.bytes, next, length, character);
        if (character <= 0) {
            error_set(error, "this is not UTF-8 text; save the file as UTF-8");
            return source_locate(source, start, error);
        }
    }
    return true;
}

/* The parser counts characters, from 1. */
static int error_location(const char *sql, const PgQueryError *failure)
{
    int location = 0;
    for (int i = 1; i < failure->cursorpos && sql[location]; i++) {
        location++;
        while (U8_IS_TRAIL(sql[location]))
            location++;
    }
    return location;
}

static enum token_kind token_kind(const PgQuery__ScanToken *token)
{
    if (token->keyword_kind >= PG_QUERY__KEYWORD_KIND__TYPE_FUNC_NAME_KEYWORD)
        return TOKEN_RESERVED;
    if (token->keyword_kind != PG_QUERY__KEYWORD_KIND__NO_KEYWORD)
        return TOKEN_KEYWORD;
    switch (token->token) {
    case PG_QUERY__TOKEN__IDENT:
        return TOKEN_NAME;
    case PG_QUERY__TOKEN__ICONST:
    case PG_QUERY__TOKEN__FCONST:
        return TOKEN_NUMBER;
    case PG_QUERY__TOKEN__SCONST:
        return TOKEN_STRING;
    default:
        return TOKEN_SYMBOL;
    }
}

static bool scan(struct source *source, const char *sql, ProtobufCAllocator *allocator,
                 struct error *error)
{
    PgQueryScanResult result = pg_query_scan(sql);
    if (result.error) {
        if (strstr(result.error->message, "zero-length delimited identifier"))
            error_set(error, "text goes in single quotes; write ''");
        else if (strstr(result.error->message, "unterminated quoted string"))
            error_set(error, "this string never ends; a quote inside one is written '', not \\'");
        else if (strstr(result.error->message, "trailing junk after numeric"))
            error_set(error, "a number takes no suffix, so write 10::BIGINT in place of 10L; a "
                             "name that starts with a digit goes in double quotes");
        else
            error_set(error, "%.*s", (int)strcspn(result.error->message, "\r\n"),
                      result.error->message);
        source_locate(source, error_location(sql, result.error), error);
        pg_query_free_scan_result(result);
        return false;
    }
    const PgQuery__ScanResult *scanned =
        pg_query__scan_result__unpack(allocator, result.pbuf.len, (uint8_t *)result.pbuf.data);
    pg_query_free_scan_result(result);

    source->tokens =
        arena_array(allocator->allocator_data, scanned->n_tokens, sizeof *source->tokens);
    for (size_t i = 0; i < scanned->n_tokens; i++) {
        const PgQuery__ScanToken *token = scanned->tokens[i];
        if (token->token != PG_QUERY__TOKEN__SQL_COMMENT &&
            token->token != PG_QUERY__TOKEN__C_COMMENT)
            source->tokens[source->token_count++] =
                (struct token){token_kind(token), token->start, token->end};
    }
    return true;
}

static bool check_names(const struct source *source, struct error *error)
{
    for (size_t i = 0; i < source->token_count; i++) {
        struct text text = source_token_text(source, i);
        if (source->tokens[i].kind != TOKEN_NAME)
            continue;
        if (text.length - (text.bytes[0] == '"' ? 2 : 0) > SQL_NAME_BYTES_MAX) {
            error_set(error, "a name may be at most %d bytes long", SQL_NAME_BYTES_MAX);
            return source_locate(source, source->tokens[i].start, error);
        }
    }
    return true;
}

/* What is known of the tree's height inside one pair of brackets, or one CASE. */
struct level {
    int spine;   /* joins and set operations, each of which puts all before it one deeper */
    int chain;   /* operators in the current item of a list */
    int inner;   /* the tallest brackets in that item */
    int tallest; /* of the items before it */
    bool is_case;
    bool in_between; /* the next AND belongs to a BETWEEN */
};

static int level_item_height(const struct level *level)
{
    int current = level->chain + level->inner;
    return current > level->tallest ? current : level->tallest;
}

static void level_add_token(struct level *level, const struct source *source, size_t index)
{
    static const char *const SEPARATORS[] = {",",    "and",  "or",     "when", "then",
                                             "else", "from", "select", "on",   NULL};
    static const char *const SPINES[] = {"join", "union", "intersect", "except", NULL};
    static const char *const LABELLED[] = {".", "as", "distinct", NULL};

    enum token_kind kind = source->tokens[index].kind;
    if (kind == TOKEN_NAME || kind == TOKEN_NUMBER || kind == TOKEN_STRING)
        return;
    if (level->in_between && source_token_is(source, index, "and")) {
        level->in_between = false;
        return;
    }
    bool spine = source_token_in(source, index, SPINES);
    if ((spine || source_token_in(source, index, SEPARATORS)) &&
        !source_token_in(source, index - 1, LABELLED)) {
        level->tallest = level_item_height(level);
        level->chain = level->inner = 0;
    } else {
        level->chain++;
        level->in_between |= source_token_is(source, index, "between");
    }
    level->spine += spine;
}

/* libpg_query and protobuf-c recurse over the tree with no limit, so its height is bounded from
 * the tokens first. A long chain such as 1 + 1 + 1 is as tall as nested brackets are. */
static bool check_depth(const struct source *source, struct error *error)
{
    static const char *const OPENERS[] = {"(", "[", "case", NULL};
    static const char *const CLOSERS[] = {")", "]", NULL};

    struct level levels[SQL_DEPTH_MAX + 2] = {0};
    int top = 0;
    for (size_t i = 0; i < source->token_count; i++) {
        bool closes = source_token_in(source, i, CLOSERS) ||
                      (levels[top].is_case && source_token_is(source, i, "end"));
        if (source_token_is(source, i, ";")) {
            top = 0;
            levels[0] = (struct level){0};
        } else if (source_token_in(source, i, OPENERS)) {
            levels[++top] = (struct level){.is_case = source_token_is(source, i, "case")};
        } else if (closes && top > 0) {
            int height = 1 + levels[top].spine + level_item_height(&levels[top]);
            if (height > levels[--top].inner)
                levels[top].inner = height;
        } else {
            level_add_token(&levels[top], source, i);
        }
        if (top + levels[top].spine + level_item_height(&levels[top]) > SQL_DEPTH_MAX) {
            error_set(error,
                      "this statement nests more than %d deep, counting brackets, operators and "
                      "joins; split it into views",
                      SQL_DEPTH_MAX);
            return source_locate(source, source->tokens[i].start, error);
        }
    }
    return true;
}

/* Tells the type in `x::MAP(...)`, `AS MAP(...)` and `(name MAP(...)` from a call to map(). */
static bool is_map_type(const struct source *source, size_t index)
{
    static const char *const CASTS[] = {"::", "as", NULL};
    static const char *const ITEM_STARTS[] = {"(", ",", NULL};

    if (!source_token_is(source, index, "map") || !source_token_is(source, index + 1, "("))
        return false;
    return source_token_in(source, index - 1, CASTS) ||
           (source_token(source, index - 1).kind <= TOKEN_KEYWORD &&
            source_token_in(source, index - 2, ITEM_STARTS));
}

/* Blanks the brackets that open at a token, and returns the index of the one that closes them. */
static size_t blank_brackets(const struct source *source, size_t open, char *sql)
{
    int depth = 0;
    for (size_t i = open; i < source->token_count; i++) {
        depth += source_token_is(source, i, "(") - source_token_is(source, i, ")");
        if (depth == 0) {
            int start = source->tokens[open].start;
            memset(sql + start, ' ', (size_t)(source->tokens[i].end - start));
            return i;
        }
    }
    return source->token_count;
}

/* PostgreSQL gives all operators that it does not know one precedence. Each of DuckDB's becomes a
 * known one that binds as it should, of the same length so that no location moves. */
static void respell(const struct source *source, char *sql)
{
    static const char *const OPERATORS[][2] = {{"//", "/ "}, {"**", "^ "}, {"==", "= "}};

    for (size_t i = 0; i < source->token_count; i++) {
        for (size_t j = 0; j < COUNT_OF(OPERATORS); j++) {
            if (source_token_is(source, i, OPERATORS[j][0]))
                memcpy(sql + source->tokens[i].start, OPERATORS[j][1], 2);
        }
        if (is_map_type(source, i))
            i = blank_brackets(source, i + 1, sql);
    }
}

const PgQuery__ParseResult *syntax_parse(struct source *source, struct arena *arena,
                                         struct error *error)
{
    if (!check_text(source, error))
        return NULL;
    ProtobufCAllocator allocator = {allocate_in_arena, leave_in_arena, arena};
    char *sql = arena_string(arena, source->text);
    if (!scan(source, sql, &allocator, error) || !hints_check_tokens(source, error) ||
        !check_names(source, error) || !check_depth(source, error))
        return NULL;
    respell(source, sql);

    const PgQuery__ParseResult *tree = NULL;
    PgQueryProtobufParseResult result = pg_query_parse_protobuf(sql);
    if (result.error)
        hints_explain(source, error_location(sql, result.error), result.error->message, error);
    else
        tree = pg_query__parse_result__unpack(&allocator, result.parse_tree.len,
                                              (uint8_t *)result.parse_tree.data);
    pg_query_free_protobuf_parse_result(result);
    return tree;
}
