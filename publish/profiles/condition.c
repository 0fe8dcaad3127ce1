#include "publish/profiles/condition.h"

#define SPACES " \t\r\n"

struct parser {
    const char *at;
    size_t depth;
    struct condition *condition;
    struct arena *arena;
    struct error *error;
};

static struct condition_node *expected(struct parser *parser, const char *what)
{
    if (*parser->at == '\0')
        error_set(parser->error, "the condition ends where %s should be", what);
    else
        error_set(parser->error, "the condition needs %s at: %.60s", what, parser->at);
    return NULL;
}

/* A bracket, or the word that comes next. */
static struct text peek(struct parser *parser)
{
    parser->at += strspn(parser->at, SPACES);
    bool is_bracket = *parser->at == '(' || *parser->at == ')';
    return (struct text){parser->at, is_bracket ? 1 : strcspn(parser->at, "()" SPACES)};
}

static bool is_next(struct parser *parser, const char *word)
{
    return text_equal_nocase(peek(parser), text_of(word));
}

static bool take(struct parser *parser, const char *word)
{
    bool found = is_next(parser, word);
    parser->at += found ? strlen(word) : 0;
    return found;
}

static struct condition_node *make_node(struct parser *parser, struct condition_node node)
{
    return arena_copy(parser->arena, &node, sizeof node);
}

static bool take_quoted(struct parser *parser, struct text *term)
{
    char quote = *parser->at;
    const char *start = parser->at + 1, *end = start;
    while (*end && (*end != quote || end[1] == quote))
        end += *end == quote ? 2 : 1;
    parser->at = *end ? end + 1 : end;

    char *bytes = arena_bytes(parser->arena, (size_t)(end - start) + 1);
    *term = (struct text){bytes, 0};
    for (const char *at = start; at < end; at += *at == quote ? 2 : 1)
        bytes[term->length++] = *at;
    return *end == quote;
}

static struct condition_node *parse_term(struct parser *parser)
{
    struct text term = peek(parser);
    if (term.length == 0 || is_next(parser, ")") || is_next(parser, "and") || is_next(parser, "or"))
        return expected(parser, "a tag");
    if (*parser->at != '\'' && *parser->at != '"') {
        parser->at += term.length;
        term = arena_text(parser->arena, term);
    } else if (!take_quoted(parser, &term)) {
        return expected(parser, "a closing quote");
    }
    struct condition *condition = parser->condition;
    condition->terms =
        arena_extend(parser->arena, condition->terms, condition->term_count, sizeof term);
    condition->terms[condition->term_count] = term;
    return make_node(parser,
                     (struct condition_node){CONDITION_TERM, .term = condition->term_count++});
}

static struct condition_node *parse_list(struct parser *parser, enum condition_kind kind);

static struct condition_node *parse_operand(struct parser *parser)
{
    if (++parser->depth > CONDITION_DEPTH_MAX) {
        error_set(parser->error, "the condition nests more than %d deep", CONDITION_DEPTH_MAX);
        return NULL;
    }
    struct condition_node *node;
    if (take(parser, "not")) {
        node = parse_operand(parser);
        node =
            node ? make_node(parser, (struct condition_node){CONDITION_NOT, .first = node}) : NULL;
    } else if (take(parser, "(")) {
        node = parse_list(parser, CONDITION_OR);
        node = !node || take(parser, ")") ? node : expected(parser, "`and`, `or` or `)`");
    } else {
        node = parse_term(parser);
    }
    parser->depth--;
    return node;
}

static struct condition_node *parse_list(struct parser *parser, enum condition_kind kind)
{
    struct condition_node *list = make_node(parser, (struct condition_node){.kind = kind});
    struct condition_node **link = &list->first;
    do {
        *link = kind == CONDITION_OR ? parse_list(parser, CONDITION_AND) : parse_operand(parser);
        if (!*link)
            return NULL;
        link = &(*link)->next;
    } while (take(parser, kind == CONDITION_OR ? "or" : "and"));
    return list;
}

bool condition_parse(const char *text, struct arena *arena, struct condition *condition,
                     struct error *error)
{
    *condition = (struct condition){0};
    struct parser parser = {.at = text, .condition = condition, .arena = arena, .error = error};
    condition->root = parse_list(&parser, CONDITION_OR);
    if (condition->root && peek(&parser).length > 0)
        condition->root = expected(&parser, "`and` or `or`");
    return condition->root != NULL;
}

static bool node_holds(const struct condition_node *node, const bool *held)
{
    if (node->kind == CONDITION_TERM)
        return held[node->term];
    if (node->kind == CONDITION_NOT)
        return !node_holds(node->first, held);
    bool decisive = node->kind == CONDITION_OR;
    for (const struct condition_node *operand = node->first; operand; operand = operand->next) {
        if (node_holds(operand, held) == decisive)
            return decisive;
    }
    return !decisive;
}

bool condition_holds(const struct condition *condition, const bool *held)
{
    return node_holds(condition->root, held);
}
