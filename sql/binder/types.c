/* Types are read from the tokens, because the tree has lost what sets DuckDB's apart: FLOAT is a
 * double there, and MAP has no arguments. */
#include "sql/binder/types.h"

#include <stdlib.h>

#include "core/parse.h"
#include "sql/binder/compose.h"

enum { TYPE_NESTING_MAX = 8, FLOAT_BITS = 24 };

static const struct {
    const char *name;
    enum type_id id;
} TYPE_NAMES[] = {
    {"BOOLEAN", TYPE_BOOLEAN},
    {"BOOL", TYPE_BOOLEAN},
    {"TINYINT", TYPE_TINYINT},
    {"INT1", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT},
    {"INT2", TYPE_SMALLINT},
    {"INTEGER", TYPE_INTEGER},
    {"INT", TYPE_INTEGER},
    {"INT4", TYPE_INTEGER},
    {"BIGINT", TYPE_BIGINT},
    {"INT8", TYPE_BIGINT},
    {"LONG", TYPE_BIGINT},
    {"HUGEINT", TYPE_HUGEINT},
    {"DECIMAL", TYPE_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL},
    {"FLOAT", TYPE_FLOAT},
    {"FLOAT4", TYPE_FLOAT},
    {"REAL", TYPE_FLOAT},
    {"DOUBLE", TYPE_DOUBLE},
    {"FLOAT8", TYPE_DOUBLE},
    {"DATE", TYPE_DATE},
    {"TIME", TYPE_TIME},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"DATETIME", TYPE_TIMESTAMP},
    {"INTERVAL", TYPE_INTERVAL},
    {"TEXT", TYPE_TEXT},
    {"VARCHAR", TYPE_TEXT},
    {"STRING", TYPE_TEXT},
    {"CHAR", TYPE_TEXT},
    {"CHARACTER", TYPE_TEXT},
    {"JSON", TYPE_JSON},
    {"MAP", TYPE_MAP},
    {"TIMESTAMPTZ", TYPE_TIMESTAMPTZ},
};

struct type_reader {
    struct binder *binder;
    size_t token;
    int nesting;
};

static bool read_type(struct type_reader *reader, struct type *out);

static int reader_location(const struct type_reader *reader)
{
    return source_token(reader->binder->source, reader->token).start;
}

static bool next_is(const struct type_reader *reader, const char *word)
{
    return source_token_is(reader->binder->source, reader->token, word);
}

static bool take(struct type_reader *reader, const char *word)
{
    bool found = next_is(reader, word);
    reader->token += found;
    return found;
}

static bool expect(struct type_reader *reader, const char *word)
{
    return take(reader, word) ||
           binder_fail(reader->binder, reader_location(reader), "expected \"%s\" here", word);
}

static bool read_number(struct type_reader *reader, long *out)
{
    const struct source *source = reader->binder->source;
    if (source_token(source, reader->token).kind != TOKEN_NUMBER)
        return binder_fail(reader->binder, reader_location(reader), "expected a number here");
    struct text digits = source_token_text(source, reader->token++);
    *out = strtol(arena_string(reader->binder->arena, digits), NULL, 10);
    return true;
}

static bool read_name(struct type_reader *reader, enum type_id *out)
{
    struct binder *binder = reader->binder;
    const char *name =
        arena_string(binder->arena, source_token_text(binder->source, reader->token));
    struct suggestion suggestion = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(TYPE_NAMES); i++) {
        if (take(reader, TYPE_NAMES[i].name)) {
            *out = TYPE_NAMES[i].id;
            return true;
        }
        suggestion_offer(&suggestion, TYPE_NAMES[i].name);
    }
    return binder_fail(binder, reader_location(reader), "there is no type named \"%s\"%s", name,
                       suggestion_text(&suggestion, binder->arena,
                                       "; use BOOLEAN, INT, BIGINT, DOUBLE, DECIMAL(p,s), TEXT, "
                                       "DATE, TIME, TIMESTAMP, TIMESTAMPTZ, JSON, a list such as "
                                       "TEXT[], or MAP(K, V)"));
}

static bool read_map(struct type_reader *reader, struct type *out)
{
    struct type key, value;
    if (!expect(reader, "(") || !read_type(reader, &key) || !expect(reader, ",") ||
        !read_type(reader, &value) || !expect(reader, ")"))
        return false;
    *out = type_map(reader->binder->arena, key, value);
    return true;
}

/* What may follow a plain type's name. As in DuckDB, the length of a VARCHAR means nothing. */
static bool read_modifiers(struct type_reader *reader, enum type_id id, struct type *out)
{
    int location = reader_location(reader);
    if (!take(reader, "precision"))
        take(reader, "varying");

    long precision = DECIMAL_NARROW_DIGITS, scale = 3;
    if (take(reader, "(")) {
        scale = 0;
        if (!read_number(reader, &precision) ||
            (take(reader, ",") && !read_number(reader, &scale)) || !expect(reader, ")"))
            return false;
        if (type_is_timestamp(type_of(id)) && precision != 6)
            return binder_fail(reader->binder, location,
                               "a TIMESTAMP always holds microseconds; remove the precision");
    }
    if (take(reader, "without")) {
        reader->token += 2;
    } else if (next_is(reader, "with") &&
               source_token_is(reader->binder->source, reader->token + 1, "time")) {
        if (id != TYPE_TIMESTAMP)
            return binder_fail(reader->binder, location,
                               "only a TIMESTAMP can be WITH TIME ZONE; remove those words");
        id = TYPE_TIMESTAMPTZ;
        reader->token += 3;
    }

    *out = type_in_zone(id == TYPE_FLOAT && precision > FLOAT_BITS ? TYPE_DOUBLE : id,
                        reader->binder->context.timezone);
    if (id != TYPE_DECIMAL)
        return true;
    if (precision < 1 || precision > DECIMAL_DIGITS_MAX || scale > precision)
        return binder_fail(reader->binder, location,
                           "DECIMAL(p,s) needs p from 1 to %d, and s no greater than p",
                           DECIMAL_DIGITS_MAX);
    *out = type_decimal((unsigned)precision, (unsigned)scale);
    return true;
}

static bool nest(struct type_reader *reader)
{
    return ++reader->nesting <= TYPE_NESTING_MAX ||
           binder_fail(reader->binder, reader_location(reader),
                       "a type may hold at most %d lists and maps", TYPE_NESTING_MAX);
}

static bool read_type(struct type_reader *reader, struct type *out)
{
    enum type_id id = TYPE_NULL;
    if (!read_name(reader, &id))
        return false;
    if (id == TYPE_MAP ? !nest(reader) || !read_map(reader, out) : !read_modifiers(reader, id, out))
        return false;

    for (;;) {
        bool spelt_out = take(reader, "array");
        bool bracketed = take(reader, "[");
        if (!spelt_out && !bracketed)
            return true;
        if ((bracketed && !expect(reader, "]")) || !nest(reader))
            return false;
        *out = type_list(reader->binder->arena, *out);
    }
}

bool bind_type(struct binder *binder, const PgQuery__TypeName *name, struct type *out)
{
    struct type_reader reader = {binder, source_token_at(binder->source, name->location), 0};
    return read_type(&reader, out);
}

const char *type_interval_unit(const PgQuery__TypeName *name)
{
    /* The bits are those of INTERVAL_MASK in PostgreSQL's datetime.h. */
    static const struct {
        int bit;
        const char *unit;
    } UNITS[] = {{1, "months"}, {2, "years"},    {3, "days"},
                 {10, "hours"}, {11, "minutes"}, {12, "seconds"}};

    if (name->n_typmods == 0 || !same_name(tree_last_name(name->names, name->n_names), "interval"))
        return NULL;
    const PgQuery__Node *mask = name->typmods[0];
    if (!NODE_IS(mask, A_CONST) || mask->a_const->val_case != PG_QUERY__A__CONST__VAL_IVAL)
        return "";
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (mask->a_const->ival->ival == 1 << UNITS[i].bit)
            return UNITS[i].unit;
    }
    return "";
}

/* The scanner leaves as text every number that is no 32-bit integer. */
static const struct expr *bind_number(struct binder *binder, const char *text, int location)
{
    struct type candidates[3];
    size_t count = 0;
    const char *point = strchr(text, '.');
    size_t digits = strlen(text) - (text[0] == '-') - (point != NULL);
    bool exact = !strpbrk(text, "eE");
    if (exact && !point) {
        candidates[count++] = type_of(TYPE_BIGINT);
        candidates[count++] = type_of(TYPE_HUGEINT);
    } else if (exact && digits <= DECIMAL_DIGITS_MAX) {
        candidates[count++] = type_decimal((unsigned)digits, (unsigned)strlen(point + 1));
    }
    candidates[count++] = type_of(TYPE_DOUBLE);

    for (size_t i = 0; i < count; i++) {
        struct value value = {0};
        if (parse_value(text_of(text), candidates[i], NULL, &value) == PARSE_OK)
            return expr_constant(binder->arena, candidates[i], value);
    }
    return binder_fail(binder, location, "this number is too large for a DOUBLE");
}

const struct expr *bind_literal(struct binder *binder, const PgQuery__AConst *literal)
{
    if (literal->isnull)
        return expr_null(binder->arena, type_of(TYPE_NULL));
    switch (literal->val_case) {
    case PG_QUERY__A__CONST__VAL_IVAL:
        return expr_constant(binder->arena, type_of(TYPE_INTEGER),
                             (struct value){.integer = literal->ival->ival});
    case PG_QUERY__A__CONST__VAL_FVAL:
        return bind_number(binder, literal->fval->fval, literal->location);
    case PG_QUERY__A__CONST__VAL_BOOLVAL:
        return compose_boolean(binder, literal->boolval->boolval);
    case PG_QUERY__A__CONST__VAL_SVAL:
        return compose_text(binder, literal->sval->sval);
    default:
        return binder_fail(binder, literal->location,
                           "there are no bit strings; write the number in decimal");
    }
}
