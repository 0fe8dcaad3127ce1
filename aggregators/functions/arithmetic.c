/* + - * / // % on numbers.
 *
 * 64-bit integers and decimals first go through a loop that has no branches and only notes whether
 * any row might be wrong. If one might, the batch is done again by the careful loop, which also
 * serves the 128-bit types. */
#include <math.h>
#include <sys/param.h>

#include "aggregators/expressions/exact.h"
#include "aggregators/functions/tables.h"
#include "core/cpu.h"

/* A REMAINDER has the dividend's sign, and a MODULUS the divisor's. */
enum operation { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER, MODULUS };

static enum operation operation_of(const struct call *call)
{
    return *(const enum operation *)call->prepared;
}

VECTORISED static void compute_reals(struct call *call)
{
    const double *restrict a = call->args[0]->reals, *restrict b = call->args[1]->reals;
    double *restrict out = call->out->reals;
    size_t count = call->row_count;
    if (call->expr->binding->flags & FUNCTION_CAN_FAIL)
        for (size_t i = 0; i < count; i++)
            if (b[i] == 0)
                call_fail(call, i, MISSING_INVALID);
    switch (operation_of(call)) {
    case ADD:
        for (size_t i = 0; i < count; i++)
            out[i] = a[i] + b[i];
        break;
    case SUBTRACT:
        for (size_t i = 0; i < count; i++)
            out[i] = a[i] - b[i];
        break;
    case MULTIPLY:
        for (size_t i = 0; i < count; i++)
            out[i] = a[i] * b[i];
        break;
    case QUOTIENT:
    case DIVIDE:
        for (size_t i = 0; i < count; i++)
            out[i] = a[i] / b[i];
        break;
    case REMAINDER:
        for (size_t i = 0; i < count; i++)
            out[i] = fmod(a[i], b[i]);
        break;
    case MODULUS:
        for (size_t i = 0; i < count; i++) {
            out[i] = fmod(a[i], b[i]);
            out[i] += out[i] != 0 && (out[i] < 0) != (b[i] < 0) ? b[i] : 0;
        }
        break;
    }
    /* A double has so many more digits that rounding twice gives what float arithmetic would. */
    if (call->expr->type.id == TYPE_FLOAT)
        for (size_t i = 0; i < count; i++)
            out[i] = (float)out[i];
}

/* Returns 0 or a MISSING_ flag. */
static ALWAYS_INLINE uint8_t compute_exactly(enum operation operation, int128 a, int128 b,
                                             int128 *out)
{
    if (operation == ADD)
        return __builtin_add_overflow(a, b, out) ? MISSING_OVERFLOW : 0;
    if (operation == SUBTRACT)
        return __builtin_sub_overflow(a, b, out) ? MISSING_OVERFLOW : 0;
    if (operation == MULTIPLY)
        return __builtin_mul_overflow(a, b, out) ? MISSING_OVERFLOW : 0;

    *out = 0;
    if (b == 0)
        return MISSING_INVALID;
    if (b == -1) /* the one divisor that can overflow */
        return operation == QUOTIENT && __builtin_mul_overflow(a, b, out) ? MISSING_OVERFLOW : 0;
    struct division division = exact_divide(a, b);
    *out = operation == QUOTIENT ? division.quotient : division.remainder;
    if (operation == MODULUS && *out != 0 && (*out < 0) != (b < 0))
        *out += b;
    return 0;
}

static void compute_carefully(struct call *call)
{
    enum operation operation = operation_of(call);
    struct number_range range = exact_type_range(call->expr->type);
    struct vector a = *call->args[0], b = *call->args[1], out = *call->out;
    for (size_t i = 0; i < call->row_count; i++) {
        int128 result;
        uint8_t failure = compute_exactly(operation, exact_at(&a, i), exact_at(&b, i), &result);
        if (failure || !number_in_range(result, range))
            call_fail(call, i, failure ? failure : MISSING_OVERFLOW);
        else if (out.storage == STORAGE_WIDE)
            out.wides[i] = result;
        else
            out.integers[i] = (int64_t)result;
    }
}

/* Not 0 if the number needs more than 32 bits. */
static ALWAYS_INLINE uint64_t high_bits(int64_t number)
{
    return ((uint64_t)number - (uint64_t)INT32_MIN) >> 32;
}

/* Sets *doubt if the result may be wrong. */
static ALWAYS_INLINE int64_t compute_hopefully(enum operation operation, int64_t a, int64_t b,
                                               uint64_t *doubt)
{
    if (operation == ADD) {
        int64_t sum = (int64_t)((uint64_t)a + (uint64_t)b);
        *doubt |= (uint64_t)((a ^ sum) & (b ^ sum)) >> 63;
        return sum;
    }
    if (operation == SUBTRACT) {
        int64_t difference = (int64_t)((uint64_t)a - (uint64_t)b);
        *doubt |= (uint64_t)((a ^ b) & (a ^ difference)) >> 63;
        return difference;
    }
    *doubt |= high_bits(a) | high_bits(b);
    if (operation == MULTIPLY)
        return (int64_t)((uint64_t)a * (uint64_t)b);

    /* No vector instruction divides integers, but doubles divide 32-bit ones exactly enough. */
    int32_t divisor = (int32_t)b & INT32_MAX;
    divisor |= divisor == 0;
    *doubt |= (uint64_t)(b ^ divisor);
    int32_t quotient = (int32_t)((double)(int32_t)a / (double)divisor);
    return operation == QUOTIENT ? quotient : (int32_t)a - quotient * divisor;
}

static ALWAYS_INLINE bool try_batch(enum operation operation, struct call *call)
{
    const int64_t *restrict a = call->args[0]->integers, *restrict b = call->args[1]->integers;
    int64_t *restrict out = call->out->integers;
    struct number_range range = exact_type_range(call->expr->type);
    int64_t min = (int64_t)range.min, max = (int64_t)range.max;
    uint64_t doubt = 0;
    for (size_t i = 0, count = call->row_count; i < count; i++) {
        int64_t result = compute_hopefully(operation, a[i], b[i], &doubt);
        doubt |= (uint64_t)(result < min) | (uint64_t)(result > max);
        out[i] = result;
    }
    return doubt == 0;
}

VECTORISED static void compute_narrow(struct call *call)
{
    bool is_done = false;
    switch (operation_of(call)) {
    case ADD:
        is_done = try_batch(ADD, call);
        break;
    case SUBTRACT:
        is_done = try_batch(SUBTRACT, call);
        break;
    case MULTIPLY:
        is_done = try_batch(MULTIPLY, call);
        break;
    case QUOTIENT:
        is_done = try_batch(QUOTIENT, call);
        break;
    case REMAINDER:
        is_done = try_batch(REMAINDER, call);
        break;
    default:
        break;
    }
    if (!is_done)
        compute_carefully(call);
}

/* `was_exact` tells whether the operands were, before they were cast. */
static bool can_fail(const struct bind *bind, enum operation operation, bool was_exact)
{
    const struct expr *right = bind->args[1];
    if (!type_is_exact(bind->type)) {
        bool refuses_zero = operation == QUOTIENT || (operation > QUOTIENT && was_exact);
        return refuses_zero && (right->kind != EXPR_CONSTANT || right->constant.real == 0);
    }

    struct number_range a = exact_expr_range(bind->args[0]), b = exact_expr_range(right);
    if (operation >= QUOTIENT && number_in_range(0, b))
        return true;
    /* The extremes of the result are among those of the operands' extremes. */
    for (unsigned corner = 0; corner < 4; corner++) {
        int128 result;
        if (compute_exactly(operation, corner & 1 ? a.min : a.max, corner & 2 ? b.min : b.max,
                            &result) ||
            !number_in_range(result, exact_type_range(bind->type)))
            return true;
    }
    return false;
}

static bool cast_operands(struct bind *bind, struct type type, struct error *error)
{
    bind->type = type;
    return bind_cast(bind, 0, type, error) && bind_cast(bind, 1, type, error);
}

static bool type_decimal_product(struct bind *bind, struct type a, struct type b,
                                 struct error *error)
{
    unsigned scale = a.scale + b.scale;
    unsigned precision = MIN(a.precision + b.precision, DECIMAL_DIGITS_MAX);
    if (scale > DECIMAL_DIGITS_MAX)
        return error_set(error,
                         "the product needs %u decimal places, and the limit is %d; cast a "
                         "factor to DOUBLE or to fewer places",
                         scale, DECIMAL_DIGITS_MAX);
    /* DuckDB would rather check for overflow than leave 64 bits. */
    if (MAX(a.precision, b.precision) <= DECIMAL_NARROW_DIGITS && scale < DECIMAL_NARROW_DIGITS)
        precision = MIN(precision, DECIMAL_NARROW_DIGITS);
    bind->type = type_decimal(precision, scale);
    /* Each factor keeps its own scale, and the careful loop reads either storage. */
    return true;
}

static bool type_decimal_operation(struct bind *bind, enum operation operation, struct error *error)
{
    struct type a = exact_as_decimal(bind->args[0]->type);
    struct type b = exact_as_decimal(bind->args[1]->type);
    if (operation == MULTIPLY)
        return type_decimal_product(bind, a, b, error);

    unsigned scale = MAX(a.scale, b.scale);
    unsigned precision = MAX(a.precision - a.scale, b.precision - b.scale) + scale;
    if (operation == ADD || operation == SUBTRACT)
        precision = MIN(precision + 1, DECIMAL_DIGITS_MAX);
    if (operation == QUOTIENT || precision > DECIMAL_DIGITS_MAX)
        return cast_operands(bind, type_of(TYPE_DOUBLE), error);
    return cast_operands(bind, type_decimal(precision, scale), error);
}

static bool type_operation(struct bind *bind, enum operation operation, struct error *error)
{
    enum type_id widest = MAX(bind->args[0]->type.id, bind->args[1]->type.id);
    if (widest >= TYPE_FLOAT)
        return cast_operands(bind, type_of(widest), error);
    if (operation == DIVIDE)
        return cast_operands(bind, type_of(TYPE_DOUBLE), error);
    if (widest == TYPE_DECIMAL)
        return type_decimal_operation(bind, operation, error);
    return bind_unify(bind, error);
}

static bool bind_operation(struct bind *bind, struct error *error)
{
    static const char *const SPELLINGS[] = {
        [ADD] = "+",       [SUBTRACT] = "-",  [MULTIPLY] = "*",   [DIVIDE] = "/",
        [QUOTIENT] = "//", [REMAINDER] = "%", [MODULUS] = "pmod",
    };
    enum operation operation = ADD;
    while (operation < MODULUS && strcmp(SPELLINGS[operation], bind->name) != 0)
        operation++;
    bool was_exact = type_is_exact(bind->args[0]->type) && type_is_exact(bind->args[1]->type);
    if (!type_operation(bind, operation, error))
        return false;

    enum storage storage = type_storage(bind->type);
    bind->binding.vector = storage == STORAGE_REAL      ? compute_reals
                           : storage == STORAGE_INTEGER ? compute_narrow
                                                        : compute_carefully;
    bind->binding.prepared = arena_copy(bind->context->arena, &operation, sizeof operation);
    if (can_fail(bind, operation, was_exact)) {
        bind->binding.flags = FUNCTION_CAN_FAIL;
        bind->binding.detail = text_of("checked"); /* `%` on the same doubles may not be */
    }
    bind->binding.invalid = "division by zero";
    return true;
}

static void negate(struct call *call)
{
    const struct vector *in = call->args[0];
    struct vector *out = call->out;
    if (out->storage == STORAGE_REAL) {
        for (size_t i = 0; i < call->row_count; i++)
            out->reals[i] = -in->reals[i];
        return;
    }
    struct number_range range = exact_type_range(call->expr->type);
    for (size_t i = 0; i < call->row_count; i++) {
        if (exact_at(in, i) < -range.max)
            call_fail(call, i, MISSING_OVERFLOW);
        else if (out->storage == STORAGE_WIDE)
            out->wides[i] = -in->wides[i];
        else
            out->integers[i] = -in->integers[i];
    }
}

static uint8_t absolute(struct call *call, const struct value *args, struct value *out)
{
    struct type type = call->expr->type;
    if (!type_is_exact(type)) {
        out->real = fabs(args[0].real);
        return 0;
    }
    int128 number = number_from_value(type, args[0]);
    if (number < 0 && __builtin_mul_overflow(number, -1, &number))
        return MISSING_OVERFLOW;
    return exact_set(type, number, out);
}

/* Only the lowest value of an integer type has no opposite. */
static bool bind_sign_change(struct bind *bind, struct error *error)
{
    (void)error;
    if (type_is_integer(bind->type) &&
        exact_expr_range(bind->args[0]).min == exact_type_range(bind->type).min)
        bind->binding.flags |= FUNCTION_CAN_FAIL;
    return true;
}

static bool bind_identity(struct bind *bind, struct error *error)
{
    (void)error;
    bind->replacement = bind->args[0];
    return true;
}

const struct function arithmetic_functions[] = {
    {"+ add", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"- subtract", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"* multiply", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"/", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"// divide", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"% mod", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"pmod", "NUMBER, NUMBER -> NUMBER", .bind = bind_operation},
    {"+ positive", "NUMBER -> NUMBER", .bind = bind_identity},
    {"- negative", "NUMBER -> NUMBER", .vector = negate, .bind = bind_sign_change},
    {"abs @", "NUMBER -> NUMBER", .row = absolute, .bind = bind_sign_change},
    {0},
};
