#include "aggregators/expressions/expr.h"

#include <ctype.h>

#include "aggregators/expressions/call.h"
#include "core/format.h"
#include "core/hash.h"

static struct expr *make_leaf(struct arena *arena, enum expr_kind kind, struct type type)
{
    struct expr *expr = arena_array(arena, 1, sizeof *expr);
    *expr = (struct expr){
        .kind = kind, .type = type, .hash = hash_combine(kind, type.id), .size = 1, .depth = 1};
    return expr;
}

const struct expr *expr_column(struct arena *arena, size_t column, struct type type)
{
    struct expr *expr = make_leaf(arena, EXPR_COLUMN, type);
    expr->column = column;
    expr->hash = hash_combine(expr->hash, column);
    return expr;
}

struct text expr_constant_bytes(const struct expr *expr)
{
    enum storage storage = type_storage(expr->type);
    if (storage == STORAGE_TEXT)
        return expr->constant.text;
    return (struct text){(const char *)&expr->constant.wide, storage_size(storage)};
}

static struct expr *make_constant(struct arena *arena, struct type type, struct value value)
{
    struct expr *expr = make_leaf(arena, EXPR_CONSTANT, type);
    if (value.is_null || type.id == TYPE_NULL)
        value = (struct value){.wide = 0, .is_null = true};
    else if (type_storage(type) == STORAGE_TEXT)
        value.text = arena_text(arena, value.text);
    expr->constant = value;
    expr->hash = hash_combine(expr->hash, hash_text(expr_constant_bytes(expr), value.is_null));
    return expr;
}

const struct expr *expr_constant(struct arena *arena, struct type type, struct value value)
{
    struct expr *expr = make_constant(arena, type, value);
    expr->is_literal = !expr->constant.is_null;
    return expr;
}

const struct expr *expr_typed_constant(struct arena *arena, struct type type, struct value value)
{
    return make_constant(arena, type, value);
}

const struct expr *expr_null(struct arena *arena, struct type type)
{
    return make_constant(arena, type, (struct value){.is_null = true});
}

bool expr_is_null(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT && expr->constant.is_null;
}

const struct expr *expr_text(struct arena *arena, const char *string)
{
    return expr_constant(arena, type_of(TYPE_TEXT), (struct value){.text = text_of(string)});
}

const struct expr *expr_bound_call(struct arena *arena, const char *name, struct type type,
                                   const struct expr *const *args, size_t arg_count,
                                   const struct binding *binding)
{
    struct expr *expr = make_leaf(arena, EXPR_CALL, type);
    expr->name = name;
    expr->args = arena_array(arena, arg_count, sizeof(const struct expr *));
    expr->arg_count = arg_count;
    expr->binding = binding;
    expr->can_fail = binding->flags & FUNCTION_CAN_FAIL;
    expr->hash = hash_text(text_of(name), hash_text(binding->detail, expr->hash));

    bool folds = !(binding->flags & FUNCTION_STAYS_A_CALL);
    for (size_t i = 0; i < arg_count; i++) {
        const struct expr *arg = expr->args[i] = args[i];
        expr->hash = hash_combine(expr->hash, arg->hash);
        expr->can_fail |= arg->can_fail;
        if (__builtin_add_overflow(expr->size, arg->size, &expr->size))
            expr->size = SIZE_MAX;
        if (expr->depth <= arg->depth)
            expr->depth = arg->depth + 1;
        folds &= arg->kind == EXPR_CONSTANT;
    }
    return folds ? call_fold(arena, expr) : expr;
}

const struct expr *expr_substitute(struct arena *arena, const struct expr *expr,
                                   const struct expr *const *columns)
{
    if (expr->kind == EXPR_CONSTANT)
        return expr;
    if (expr->kind == EXPR_COLUMN) {
        const struct expr *column = columns[expr->column];
        return column->is_literal ? make_constant(arena, column->type, column->constant) : column;
    }

    const struct expr **args = arena_array(arena, expr->arg_count, sizeof(const struct expr *));
    for (size_t i = 0; i < expr->arg_count; i++)
        args[i] = expr_substitute(arena, expr->args[i], columns);
    return expr_with_args(arena, expr, args);
}

const struct expr *expr_with_args(struct arena *arena, const struct expr *call,
                                  const struct expr *const *args)
{
    return expr_bound_call(arena, call->name, call->type, args, call->arg_count, call->binding);
}

const struct expr *expr_with_arg(struct arena *arena, const struct expr *call, size_t index,
                                 const struct expr *arg)
{
    const struct expr **args =
        arena_copy(arena, call->args, call->arg_count * sizeof(const struct expr *));
    args[index] = arg;
    return expr_with_args(arena, call, args);
}

bool expr_check_limits(const struct expr *expr, struct error *error)
{
    if (expr->depth > EXPR_DEPTH_MAX)
        return error_set(error, "the expression is nested more than %d deep", EXPR_DEPTH_MAX);
    if (expr->size > EXPR_SIZE_MAX)
        return error_set(error, "the expression has more than %d parts", EXPR_SIZE_MAX);
    return true;
}

bool expr_equal(const struct expr *a, const struct expr *b)
{
    if (a == b)
        return true;
    if (!a || !b || a->hash != b->hash || a->kind != b->kind || !type_equal(a->type, b->type))
        return false;
    if (a->kind == EXPR_COLUMN)
        return a->column == b->column;
    if (a->kind == EXPR_CONSTANT)
        return a->constant.is_null == b->constant.is_null &&
               text_equal(expr_constant_bytes(a), expr_constant_bytes(b));

    if (!expr_is_call(a, b->name) || a->arg_count != b->arg_count ||
        !text_equal(a->binding->detail, b->binding->detail))
        return false;
    for (size_t i = 0; i < a->arg_count; i++)
        if (!expr_equal(a->args[i], b->args[i]))
            return false;
    return true;
}

bool expr_is_call(const struct expr *expr, const char *name)
{
    return expr->kind == EXPR_CALL && strcmp(expr->name, name) == 0;
}

void expr_mark_columns(const struct expr *expr, bool *used)
{
    if (expr->kind == EXPR_COLUMN)
        used[expr->column] = true;
    for (size_t i = 0; i < expr->arg_count; i++)
        expr_mark_columns(expr->args[i], used);
}

/* What follows the first argument of a call that SQL writes as an operator, or NULL. */
static const char *operator_spelling(const struct expr *expr)
{
    static const struct {
        const char *name, *spelling;
    } KEYWORDS[] = {
        {"and", "AND"},
        {"or", "OR"},
        {"not", "NOT"},
        {"in", "IN"},
        {"is_null", "IS NULL"},
        {"is_not_null", "IS NOT NULL"},
        {"is_distinct_from", "IS DISTINCT FROM"},
        {"is_not_distinct_from", "IS NOT DISTINCT FROM"},
    };
    if (expr->kind != EXPR_CALL)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(KEYWORDS); i++)
        if (expr_is_call(expr, KEYWORDS[i].name))
            return KEYWORDS[i].spelling;
    return isalpha((unsigned char)expr->name[0]) || expr->name[0] == '$' ? NULL : expr->name;
}

static void write_operand(struct buffer *out, const struct expr *expr, const char *const *names)
{
    bool is_operator = operator_spelling(expr) != NULL;
    buffer_append_string(out, is_operator ? "(" : "");
    expr_write(out, expr, names);
    buffer_append_string(out, is_operator ? ")" : "");
}

static void write_arguments(struct buffer *out, const struct expr *expr, size_t first,
                            const char *const *names)
{
    buffer_append_byte(out, '(');
    for (size_t i = first; i < expr->arg_count; i++) {
        buffer_append_string(out, i > first ? ", " : "");
        expr_write(out, expr->args[i], names);
    }
    buffer_append_byte(out, ')');
}

static void write_operator(struct buffer *out, const struct expr *expr, const char *const *names)
{
    const char *spelling = operator_spelling(expr);
    bool is_postfix = strncmp(spelling, "IS ", 3) == 0;
    if (expr->arg_count == 1 && !is_postfix)
        buffer_printf(out, "%s ", spelling);
    write_operand(out, expr->args[0], names);
    if (expr->arg_count == 1 && is_postfix)
        buffer_printf(out, " %s", spelling);

    if (expr_is_call(expr, "in")) {
        buffer_append_string(out, " IN ");
        write_arguments(out, expr, 1, names);
        return;
    }
    for (size_t i = 1; i < expr->arg_count; i++) {
        buffer_printf(out, " %s ", spelling);
        write_operand(out, expr->args[i], names);
    }
}

static void write_case(struct buffer *out, const struct expr *expr, const char *const *names)
{
    buffer_append_string(out, "CASE");
    for (size_t i = 0; i < expr->arg_count; i++) {
        bool is_last = i + 1 == expr->arg_count;
        buffer_append_string(out, is_last ? " ELSE " : i % 2 ? " THEN " : " WHEN ");
        expr_write(out, expr->args[i], names);
    }
    buffer_append_string(out, " END");
}

void expr_write(struct buffer *out, const struct expr *expr, const char *const *names)
{
    if (expr->kind == EXPR_COLUMN) {
        buffer_append_string(out, names[expr->column]);
    } else if (expr->kind == EXPR_CONSTANT) {
        format_literal(out, expr->type, expr->constant);
    } else if (operator_spelling(expr)) {
        write_operator(out, expr, names);
    } else if (expr_is_call(expr, "unpack")) {
        expr_write(out, expr->args[0], names);
    } else if (expr_is_call(expr, "case")) {
        write_case(out, expr, names);
    } else if (expr_is_call(expr, "cast") || expr_is_call(expr, "try_cast")) {
        buffer_append_string(out, expr_is_call(expr, "cast") ? "CAST(" : "TRY_CAST(");
        expr_write(out, expr->args[0], names);
        buffer_printf(out, " AS %s)", type_name(expr->type).text);
    } else {
        buffer_append_string(out, expr->name);
        write_arguments(out, expr, 0, names);
    }
}
