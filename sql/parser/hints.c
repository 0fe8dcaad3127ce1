#include "sql/parser/hints.h"

#include <ctype.h>

#include "core/memory.h"

/* Tokens in a row, between spaces. Each is a choice of words between bars; `#` is any number and
 * `$` any string. */
struct hint {
    const char *pattern;
    const char *advice;
};

/* The first word of each would pass as a table's alias, and leave a plain JOIN. */
static const struct hint MISREAD[] = {
    {"semi join", "there is no SEMI JOIN; write WHERE EXISTS (SELECT 1 FROM b WHERE b.id = a.id)"},
    {"anti join",
     "there is no ANTI JOIN; write WHERE NOT EXISTS (SELECT 1 FROM b WHERE b.id = a.id)"},
    {"asof join|left", "there is no ASOF JOIN; join with the inequality, and keep the rows where "
                       "row_number() OVER (PARTITION BY ... ORDER BY time DESC) is 1"},
    {"positional join", "rows in a stream have no position; join on a key"},
};

static const struct hint REJECTED[] = {
    {"distribute|cluster by", "tally spreads the work itself; remove DISTRIBUTE BY or CLUSTER BY, "
                              "and write ORDER BY if the rows need an order"},
    {"sort by", "write ORDER BY in place of SORT BY"},
    {"lateral view json_tuple", "select column ->> 'field' for each field in place of json_tuple"},
    {"lateral view outer",
     "write FROM t LEFT JOIN unnest(list) AS u(x) ON true in place of LATERAL VIEW OUTER"},
    {"lateral view", "write FROM t, unnest(list) AS u(x) in place of LATERAL VIEW explode(list)"},
    {"not rlike|regexp", "write NOT regexp_matches(text, 'pattern') in place of NOT RLIKE"},
    {"rlike|regexp", "write regexp_matches(text, 'pattern') in place of RLIKE or REGEXP"},
    {"div", "write a // b in place of a DIV b"},
    {"array <", "write a list type as TEXT[] in place of ARRAY<STRING>"},
    {"map <", "write MAP(TEXT, INT) in place of MAP<STRING, INT>"},
    {"struct <", "there is no STRUCT type; declare the column as JSON and read column ->> 'field'"},
    {"row format", "write WITH (delimiter = ',', header = false) in place of ROW FORMAT"},
    {"stored as", "remove STORED AS, and name the input with WITH (file = 'data.csv')"},
    {"location $", "write WITH (file = 'directory/*.csv') in place of LOCATION"},
    {"tblproperties", "write table options as WITH (header = true) in place of TBLPROPERTIES"},
    {"partitioned|clustered by",
     "remove PARTITIONED BY or CLUSTERED BY, and declare its columns with the others"},
    {"external table", "write CREATE TABLE without EXTERNAL"},
    {"comment $", "write a comment after -- in place of COMMENT '...'"},
    {"insert overwrite", "write CREATE VIEW name AS SELECT ...: a view is always up to date"},
    {"qualify", "there is no QUALIFY; write SELECT * FROM (SELECT ..., row_number() OVER (...) AS "
                "place FROM ...) ranked WHERE place <= 3"},
    {"interval #", "put the amount in quotes: write INTERVAL '1 hour' in place of INTERVAL 1 HOUR"},
    {"interval (", "write n * INTERVAL '1 hour' in place of INTERVAL (n) HOUR"},
    {"interval $ years|months|weeks|week|days|hours|minutes|seconds",
     "put the unit inside the quotes: INTERVAL '7 days'"},
    {"group by all",
     "there is no GROUP BY ALL; list the columns or their positions: GROUP BY 1, 2"},
    {"order by all",
     "there is no ORDER BY ALL; list the columns or their positions: ORDER BY 1, 2"},
    {"* exclude|replace", "there is no EXCLUDE or REPLACE; list the columns that you want"},
    {"ignore|respect nulls", "write FILTER (WHERE x IS NOT NULL) in place of IGNORE NULLS"},
    {"by name", "there is no UNION BY NAME; list the columns in the same order on both sides"},
    {"with rollup|cube",
     "there is no ROLLUP or CUBE; write one SELECT for each grouping, joined by UNION ALL"},
    {"select top #", "write LIMIT 10 at the end in place of TOP 10"},
    {"default .", "there are no databases or schemas; write the table's name alone"},
    {"as $", "a name goes in double quotes: write AS \"name\""},
    {"grouping sets",
     "there are no GROUPING SETS; write one SELECT for each grouping, joined by UNION ALL"},
    {"from $", "to read a file, declare a table WITH (file = '...') and select from that"},
    {"load data", "remove LOAD DATA, and give the table the option file = '...'"},
    {"add jar|file", "there are no user-defined functions; docs/hive.md lists the built-in ones"},
    {"temporary function",
     "there are no user-defined functions; docs/hive.md lists the built-in ones"},
    {"int|integer|bigint|smallint ( #", "an integer type takes no width; remove it"},
    {"view if not", "remove IF NOT EXISTS"},
    {"as from", "start the query with SELECT: SELECT * FROM t"},
    {"current_date|current_timestamp (", "write this without brackets, or write today() or now()"},
    {"{", "there are no struct or map literals; write map(ARRAY['a', 'b'], ARRAY[1, 2])"},
    {", from|)", "remove this comma"},
};

/* How far before the parser's complaint a pattern may start. */
enum { HINT_REACH = 3 };

static bool token_matches(const struct source *source, size_t index, struct text choices)
{
    if (choices.bytes[0] == '#')
        return source_token(source, index).kind == TOKEN_NUMBER;
    if (choices.bytes[0] == '$')
        return source_token(source, index).kind == TOKEN_STRING;
    for (size_t at = 0; at < choices.length;) {
        struct text word = {choices.bytes + at, strcspn(choices.bytes + at, "| ")};
        if (text_equal_nocase(word, source_token_text(source, index)))
            return true;
        at += word.length + 1;
    }
    return false;
}

static bool pattern_matches(const struct source *source, size_t index, const char *pattern)
{
    for (;; index++) {
        struct text choices = {pattern, strcspn(pattern, " ")};
        if (!token_matches(source, index, choices))
            return false;
        if (!pattern[choices.length])
            return true;
        pattern += choices.length + 1;
    }
}

static bool advise(const struct source *source, size_t index, const char *advice,
                   struct error *error)
{
    error_set(error, "%s", advice);
    return source_locate(source, source_token(source, index).start, error);
}

/* An input method or a word processor puts these in, and the scanner takes them for letters. Full-
 * width brackets are left alone, as they are common in names. */
static bool has_typographic_mark(struct text name)
{
    static const char *const MARKS[] = {"，", "；", "‘", "’", "“", "”", "\u3000", "\u00A0"};

    for (size_t i = 0; i < COUNT_OF(MARKS) && name.bytes[0] != '"'; i++) {
        if (memmem(name.bytes, name.length, MARKS[i], strlen(MARKS[i])))
            return true;
    }
    return false;
}

bool hints_check_tokens(const struct source *source, struct error *error)
{
    static const char *const GLUED[] = {"!=-", "%-", "^-", "||-", NULL};

    for (size_t i = 0; i < source->token_count; i++) {
        struct text text = source_token_text(source, i);
        if (source->tokens[i].kind == TOKEN_SYMBOL && memchr(text.bytes, '`', text.length))
            return advise(source, i, "write \"name\", or just name, in place of `name`", error);
        if (source_token_in(source, i, GLUED))
            return advise(source, i, "put a space before the minus sign", error);
        if (source->tokens[i].kind == TOKEN_NAME && has_typographic_mark(text))
            return advise(source, i,
                          "this has full-width or curly punctuation; write a plain comma, "
                          "semicolon, quote or space",
                          error);
        if (source_token_is(source, i, "!"))
            return advise(source, i, "write NOT in place of !", error);
        if (source_token_is(source, i, "<=>"))
            return advise(source, i, "write a IS NOT DISTINCT FROM b in place of a <=> b", error);
        for (size_t j = 0; j < COUNT_OF(MISREAD); j++) {
            if (pattern_matches(source, i, MISREAD[j].pattern))
                return advise(source, i, MISREAD[j].advice, error);
        }
    }
    return true;
}

/* Such as '\\d' or '\\|': two backslashes, and then what a regular expression would escape. */
static bool has_doubled_escape(struct text literal)
{
    for (size_t i = 0; literal.bytes[0] == '\'' && i + 3 < literal.length; i++) {
        if (memcmp(literal.bytes + i, "\\\\", 2) == 0 && strchr("dDsSwW.|", literal.bytes[i + 2]))
            return true;
    }
    return false;
}

const char *hints_warning(const struct source *source, struct arena *arena)
{
    for (size_t i = 0; i < source->token_count; i++) {
        if (source->tokens[i].kind != TOKEN_STRING ||
            !has_doubled_escape(source_token_text(source, i)))
            continue;
        struct error warning;
        advise(source, i,
               "unlike in Hive, these are two backslashes; in a regular expression write one, and "
               "in split() none",
               &warning);
        return arena_string(arena, text_of(warning.message));
    }
    return NULL;
}

/* The token before the bracket that is open just before `index`. */
static size_t enclosing_call(const struct source *source, size_t index)
{
    int depth = 0;
    while (index > 0 && depth >= 0) {
        index--;
        depth += source_token_is(source, index, ")") - source_token_is(source, index, "(");
    }
    return index - 1;
}

/* Whether `index` follows JOIN, a table and perhaps its alias, and nothing else. */
static bool lacks_on(const struct source *source, size_t index)
{
    bool is_aliased = source_token(source, index - 2).kind == TOKEN_NAME;
    return source_token_is(source, index - 2 - is_aliased, "join");
}

/* Advice that depends on exactly where the parser stopped, or NULL. May move `*index`. */
static const char *advice_at(const struct source *source, size_t *index)
{
    size_t at = *index;
    if (pattern_matches(source, at - 1, ") ["))
        return "put the call in brackets before a subscript: write (f(x))[1] in place of f(x)[1]";
    if (source_token_is(source, at, "use"))
        return "there are no databases or schemas; remove USE";
    if (source_token_is(source, at, "$"))
        return "there are no ${variables}; write the value, or compare with stream_time() or "
               "current_date for a date that moves";
    if (pattern_matches(source, at, "where|group|;") && lacks_on(source, at))
        return "a JOIN needs ON or USING; for every pair of rows, write CROSS JOIN";
    if (source_token_is(source, at, "["))
        return "write ARRAY[1, 2] in place of [1, 2]";
    if (source_token_is(source, at - 1, ")") &&
        pattern_matches(source, enclosing_call(source, at - 1) - 1, "always as"))
        return "write STORED after the expression of a generated column";
    if (source_token_is(source, at, "create"))
        return "end the statement before this one with a semicolon";
    if (source_token_is(source, at, "as") &&
        source_token_is(source, enclosing_call(source, at), "try_cast")) {
        *index = enclosing_call(source, at);
        return "write TRY(CAST(x AS type)) in place of TRY_CAST(x AS type)";
    }
    return NULL;
}

static void explain_token(const struct source *source, size_t index, struct error *error)
{
    struct text word = source_token_text(source, index);
    int length = 0; /* a string may run over lines */
    while ((size_t)length < word.length && !iscntrl((unsigned char)word.bytes[length]))
        length++;

    bool reserved = source_token(source, index).kind == TOKEN_RESERVED;
    if (word.length == 0)
        error_set(error, "the file ends in the middle of a statement");
    else if (pattern_matches(source, index, "year|month|day|hour|minute|second"))
        error_set(error, "write AS %.*s: this word is only a name after AS", length, word.bytes);
    else if (reserved && pattern_matches(source, index - 1, "(|,|table|view"))
        error_set(error, "syntax error at %.*s; if it is a name, write it as \"%.*s\"", length,
                  word.bytes, length, word.bytes);
    else
        error_set(error, "syntax error at %.*s", length, word.bytes);
}

void hints_explain(const struct source *source, int location, const char *parser_message,
                   struct error *error)
{
    size_t index = source_token_at(source, location);
    if (strstr(parser_message, "must have an alias")) {
        advise(source, index, "a subquery in FROM needs a name: write (...) AS name", error);
        return;
    }
    if (strstr(parser_message, "LIMIT #,#")) {
        advise(source, index, "write LIMIT count OFFSET skipped in place of LIMIT skipped, count",
               error);
        return;
    }
    if (!strstr(parser_message, "syntax error")) {
        advise(source, index, parser_message, error);
        return;
    }

    const char *advice = advice_at(source, &index);
    for (size_t i = 0; i < COUNT_OF(REJECTED) && !advice; i++) {
        for (size_t back = 0; back <= HINT_REACH && back <= index && !advice; back++) {
            if (pattern_matches(source, index - back, REJECTED[i].pattern)) {
                advice = REJECTED[i].advice;
                index -= back;
            }
        }
    }
    if (advice)
        error_set(error, "%s", advice);
    else
        explain_token(source, index, error);
    source_locate(source, source_token(source, index).start, error);
}
