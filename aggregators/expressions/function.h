/* How scalar functions are declared, bound and run.
 *
 * To add one, write its kernel in a file of aggregators/functions/ and add an entry to the table
 * at the end of that file:
 *
 *     {"substring substr", "TEXT, BIGINT, BIGINT? -> TEXT", .row = substring},
 *
 * A name may have many entries, in any tables, and operators are names like any other:
 *
 *     {"+", "DATE, INTERVAL -> TIMESTAMP", .row = add_to_date, .flags = FUNCTION_CAN_FAIL},
 *
 * A call takes the entry that needs the cheapest implicit casts, or the first of equals. NULL fits
 * any parameter, and a string literal any that names a scalar type. A signature is written with:
 *
 *     BIGINT, TEXT, DATE...   that type, to which the argument is cast
 *     T, K                    one type, to which all such arguments are cast
 *     X[], MAP(X, Y)          lists and maps of any of the above
 *     NUMBER, INTEGRAL, ANY   any number, integer or value, left as it is for the bind hook
 *     DECAYED                 as a result, the type of the DECAYED argument
 *     X?  X...                an optional parameter; a last one that repeats, once or more
 *
 * A result of NUMBER, INTEGRAL or ANY is the first argument's type unless the hook sets another.
 *
 * A stored plan names an entry by its first name and its signature. So a released entry stays, and
 * its hook goes on making calls of the same shape. To change one, add a new entry ahead of it. */
#ifndef AGGREGATORS_EXPRESSIONS_FUNCTION_H
#define AGGREGATORS_EXPRESSIONS_FUNCTION_H

#include "aggregators/expressions/expr.h"
#include "core/batch.h"

/* One call over one batch, as its kernel sees it. */
struct call {
    const struct expr *expr; /* for the types of the result and the arguments */
    const struct vector *const *args;
    size_t arg_count;
    size_t row_count;
    struct vector *out;

    const struct timezone *timezone;
    const void *prepared; /* by the bind hook; shared between threads */
    void *scratch;        /* this thread's own: see call_keep_scratch() */
    struct arena *arena;  /* for result text; lasts as long as the batch */
    struct buffer *text;  /* to build a result in: see call_take_text() */

    struct arena *program_arena;
    unsigned memo_pause; /* batches to go before looking for repeated arguments again */
};

/* Fills call->out for every row. Unless the function has FUNCTION_SEES_MISSING, out->missing
 * already holds the arguments' flags, and the kernel may compute on those rows or skip them. With
 * that flag, every row starts out present. */
typedef void vector_kernel(struct call *call);

/* Computes one row. Returns 0 after setting *out, or else one MISSING_ flag. It is never called
 * for a row in which an argument failed, nor, without FUNCTION_SEES_MISSING, one in which an
 * argument is NULL. Result text may point into an argument, call->prepared or call->arena. Rows
 * with the same arguments may share one result. */
typedef uint8_t row_kernel(struct call *call, const struct value *args, struct value *out);

enum {
    /* The kernel may return MISSING_OVERFLOW or MISSING_INVALID. The optimiser moves and shares
     * only what cannot fail, so a hook clears this where the arguments rule failure out. */
    FUNCTION_CAN_FAIL = 1,
    FUNCTION_SEES_MISSING = 2,  /* a NULL argument does not simply make the result NULL */
    FUNCTION_TAKES_DECAYED = 4, /* T and ANY may be DECAYED */
    FUNCTION_STAYS_A_CALL = 8,  /* not folded, even on constants */
};

/* What a binding was made from: enough to make it again in another process. The arguments are
 * those of that moment, which the planner may since have replaced. */
struct recipe {
    const struct function *function;
    const struct expr *const *args; /* cast as the signature says */
    size_t arg_count;
    struct type type;
    struct text detail; /* lives in the arena; only the planner's own calls begin with any */
};

/* How one call runs. Calls with the same name, type, arguments and `detail` count as equal, so
 * the rest must follow from those. With neither kernel, the result is the first argument's vector
 * as it stands. */
struct binding {
    vector_kernel *vector;
    row_kernel *row;
    unsigned flags;
    const char *invalid; /* what MISSING_INVALID means here, such as "the text is not JSON" */

    const void *prepared; /* lives in the context's arena: see arena_defer() */
    struct text detail;
    size_t unread_args; /* trailing constants that only the hook reads; kernels do not get them */
    const struct timezone *timezone;
    struct recipe recipe;
};

/* A call while it is bound. All but `replacement` start as the recipe gives them, and the hook may
 * change any. */
struct bind {
    const struct expr_context *context;
    const char *name;
    const struct expr **args;
    size_t arg_count;
    struct type type;
    struct binding binding;
    const struct expr *replacement; /* if set, stands for the whole call */
};

/* Without FUNCTION_SEES_MISSING, a call with a constant NULL among its arguments becomes a NULL of
 * the result's type. Its hook only runs if the signature leaves that type open. */
typedef bool bind_hook(struct bind *bind, struct error *error);

/* A table is an array of these that ends with {0}. List it in aggregators/functions/tables.h. */
struct function {
    const char *names; /* lower case, separated by spaces; the first is canonical */
    const char *signature;
    vector_kernel *vector; /* one of these two, unless the hook picks or replaces */
    row_kernel *row;
    bind_hook *bind;
    unsigned flags;
    const char *invalid;
};

/* For hooks. These return false after setting the error. */

/* Fails unless argument `index` is a constant. `what` is its role, such as "pattern". */
bool bind_require_constant(const struct bind *bind, size_t index, const char *what,
                           struct error *error);

bool bind_cast(struct bind *bind, size_t index, struct type type, struct error *error);

/* Casts all the arguments to their common type, and makes that the result's. */
bool bind_unify(struct bind *bind, struct error *error);

/* A hook for the planner's own function whose calls go by its name without the `$`. */
bool bind_unprefixed(struct bind *bind, struct error *error);

/* Replaces the call by a call of another function. */
bool bind_rewrite(struct bind *bind, const char *name, const struct expr *const *args,
                  size_t arg_count, struct error *error);

/* The entry with this first name, and with this signature unless that is NULL. Or NULL. */
const struct function *function_find(const char *name, const char *signature);

/* An entry's first name. */
struct text function_name(const struct function *function);

/* Makes a call of one entry, with no overloads to choose from and no limit on its size. Folds it if
 * its arguments are constants. Copies the array of arguments. */
const struct expr *expr_bind(const struct expr_context *context, struct recipe recipe,
                             struct error *error);

/* The last step of that. `name` and `binding` must outlive the call. */
const struct expr *expr_bound_call(struct arena *arena, const char *name, struct type type,
                                   const struct expr *const *args, size_t arg_count,
                                   const struct binding *binding);

/* For kernels. */

/* Sets call->scratch, which starts as NULL, for this and every later batch. The program calls
 * release(scratch) when it is destroyed. */
static inline void call_keep_scratch(struct call *call, void *scratch, void (*release)(void *))
{
    call->scratch = scratch;
    arena_defer(call->program_arena, release, scratch);
}

/* Moves what was appended to call->text, which is empty at the start of each row, into the arena
 * as the row's result. Returns what a row kernel should: MISSING_OVERFLOW past TEXT_LENGTH_MAX. */
static inline uint8_t call_take_text(struct call *call, struct value *out)
{
    struct text text = buffer_text(call->text);
    call->text->length = 0;
    if (text.length > TEXT_LENGTH_MAX)
        return MISSING_OVERFLOW;
    out->text = arena_text(call->arena, text);
    return 0;
}

/* For vector kernels: flags a row, unless it is missing already and so holds nothing real. */
static inline void call_fail(struct call *call, size_t row, uint8_t flag)
{
    if (!call->out->missing[row])
        vector_set_missing(call->out, row, flag);
}

#endif
