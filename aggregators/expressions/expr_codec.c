/* An entry of the table is one of:
 *
 *     ENTRY_COLUMN    type | column
 *     ENTRY_CONSTANT  type | is NULL | is a literal | bytes
 *     ENTRY_RECIPE    type | name | signature | detail | arguments
 *     ENTRY_CALL      type | recipe | arguments
 *
 * A recipe stands for the call that binding it gives. */
#include "aggregators/expressions/expr_codec.h"

#include "aggregators/expressions/signature.h"
#include "core/decay.h"
#include "core/wire.h"

enum entry_kind { ENTRY_COLUMN, ENTRY_CONSTANT, ENTRY_RECIPE, ENTRY_CALL };

/* Types */

void type_encode(struct buffer *out, struct type type)
{
    wire_put_word(out, type.id);
    if (type.id == TYPE_DECIMAL) {
        wire_put_word(out, type.precision);
        wire_put_word(out, type.scale);
    }
    if (type.id == TYPE_DECAYED) {
        wire_put_real(out, type.decay->rate_per_day);
        wire_put_word(out, type.decay->table);
    }
    if (type.id == TYPE_MAP)
        type_encode(out, *type.key);
    if (type.id == TYPE_MAP || type.id == TYPE_LIST)
        type_encode(out, *type.element);
}

static bool decode_decimal(struct text *in, struct type *type)
{
    size_t precision, scale;
    if (!wire_get_below(in, DECIMAL_DIGITS_MAX + 1, &precision) ||
        !wire_get_below(in, precision + 1, &scale))
        return false;
    *type = type_decimal((unsigned)precision, (unsigned)scale);
    return true;
}

static bool decode_decay(struct arena *arena, struct text *in, struct type *type)
{
    struct decay *decay = arena_array(arena, 1, sizeof *decay);
    type->decay = decay;
    return wire_get_real(in, &decay->rate_per_day) && wire_get_below(in, SIZE_MAX, &decay->table);
}

static bool decode_type(const struct expr_context *context, struct text *in, struct type *type,
                        size_t depth)
{
    size_t id;
    if (depth > EXPR_DEPTH_MAX || !wire_get_below(in, TYPE_TIMESTAMPTZ + 1, &id))
        return false;
    *type = type_in_zone((enum type_id)id, context->timezone);
    if (id == TYPE_DECIMAL)
        return decode_decimal(in, type);
    if (id == TYPE_DECAYED)
        return decode_decay(context->arena, in, type);
    if (id != TYPE_MAP && id != TYPE_LIST)
        return true;

    struct type key = {0}, element;
    if ((id == TYPE_MAP && !decode_type(context, in, &key, depth + 1)) ||
        !decode_type(context, in, &element, depth + 1))
        return false;
    *type = id == TYPE_MAP ? type_map(context->arena, key, element)
                           : type_list(context->arena, element);
    return true;
}

bool type_decode(const struct expr_context *context, struct text *in, struct type *type)
{
    return decode_type(context, in, type, 0);
}

/* Encoding */

struct expr_encoder expr_encoder_create(void)
{
    return (struct expr_encoder){.by_address = dictionary_create(sizeof(uint64_t)),
                                 .by_content = dictionary_create(sizeof(uint64_t))};
}

void expr_encoder_free(struct expr_encoder *encoder)
{
    buffer_free(&encoder->table);
    dictionary_free(&encoder->by_address);
    dictionary_free(&encoder->by_content);
}

/* Where the number of the entry made from this object is kept; 0 until there is one. */
static uint64_t *number_of(struct expr_encoder *encoder, const void *object)
{
    return dictionary_add(&encoder->by_address, (struct text){(char *)&object, sizeof object});
}

static struct buffer begin_entry(enum entry_kind kind, struct type type)
{
    struct buffer entry = {0};
    wire_put_word(&entry, kind);
    type_encode(&entry, type);
    return entry;
}

static uint64_t end_entry(struct expr_encoder *encoder, struct buffer *entry)
{
    uint64_t *number = dictionary_add(&encoder->by_content, buffer_text(entry));
    if (*number == 0) {
        *number = encoder->by_content.count;
        buffer_append_text(&encoder->table, buffer_text(entry));
    }
    buffer_free(entry);
    return *number;
}

static void put_arguments(struct expr_encoder *encoder, struct buffer *entry,
                          const struct expr *const *args, size_t count)
{
    wire_put_word(entry, count);
    for (size_t i = 0; i < count; i++)
        wire_put_word(entry, expr_encode(encoder, args[i]));
}

static uint64_t encode_recipe(struct expr_encoder *encoder, const struct recipe *recipe)
{
    uint64_t *number = number_of(encoder, recipe);
    if (*number)
        return *number;
    struct buffer entry = begin_entry(ENTRY_RECIPE, recipe->type);
    wire_put_text(&entry, function_name(recipe->function));
    wire_put_text(&entry, text_of(recipe->function->signature));
    wire_put_text(&entry, recipe->detail);
    put_arguments(encoder, &entry, recipe->args, recipe->arg_count);
    return *number = end_entry(encoder, &entry);
}

uint64_t expr_encode(struct expr_encoder *encoder, const struct expr *expr)
{
    if (!expr)
        return 0;
    uint64_t *number = number_of(encoder, expr);
    if (*number)
        return *number;

    struct buffer entry;
    if (expr->kind == EXPR_COLUMN) {
        entry = begin_entry(ENTRY_COLUMN, expr->type);
        wire_put_word(&entry, expr->column);
    } else if (expr->kind == EXPR_CONSTANT) {
        entry = begin_entry(ENTRY_CONSTANT, expr->type);
        wire_put_word(&entry, expr->constant.is_null);
        wire_put_word(&entry, expr->is_literal);
        wire_put_text(&entry, expr_constant_bytes(expr));
    } else {
        entry = begin_entry(ENTRY_CALL, expr->type);
        wire_put_word(&entry, encode_recipe(encoder, &expr->binding->recipe));
        put_arguments(encoder, &entry, expr->args, expr->arg_count);
    }
    return *number = end_entry(encoder, &entry);
}

/* Decoding. Each function gives NULL for what is malformed. */

struct decoder {
    const struct expr_context *context;
    struct text in;
    struct expr_table *table;
    struct error *error;
};

bool expr_table_take(const struct expr_table *table, struct text *in, const struct expr **expr)
{
    size_t number;
    if (!wire_get_below(in, table->count, &number))
        return false;
    *expr = table->exprs[number];
    return true;
}

static const struct expr **decode_arguments(struct decoder *decoder, size_t *count)
{
    if (!wire_get_count(&decoder->in, count))
        return NULL;
    const struct expr **args =
        arena_array(decoder->context->arena, *count + 1, sizeof(const struct expr *));
    for (size_t i = 0; i < *count; i++) {
        if (!expr_table_take(decoder->table, &decoder->in, &args[i]) || !args[i])
            return NULL;
    }
    return args;
}

static const struct expr *decode_column(struct decoder *decoder, struct type type)
{
    size_t column;
    return wire_get_below(&decoder->in, SIZE_MAX, &column)
               ? expr_column(decoder->context->arena, column, type)
               : NULL;
}

static const struct expr *decode_constant(struct decoder *decoder, struct type type)
{
    struct value value = {.wide = 0};
    bool is_literal;
    struct text bytes;
    if (!wire_get_flag(&decoder->in, &value.is_null) || !wire_get_flag(&decoder->in, &is_literal) ||
        !wire_get_text(&decoder->in, &bytes))
        return NULL;
    if (type_storage(type) == STORAGE_TEXT)
        value.text = bytes;
    else if (!text_take_copy(&bytes, &value.wide, storage_size(type_storage(type))))
        return NULL;
    struct arena *arena = decoder->context->arena;
    return is_literal ? expr_constant(arena, type, value) : expr_typed_constant(arena, type, value);
}

static bool fits_signature(const struct expr_context *context, const struct recipe *recipe)
{
    struct match match;
    bool fits = signature_match(context, recipe->function, recipe->args, recipe->arg_count, &match);
    for (size_t i = 0; fits && i < recipe->arg_count; i++)
        fits = type_storage(match.types[i]) == type_storage(recipe->args[i]->type);
    return fits &&
           (match.result_is_open || type_storage(match.result) == type_storage(recipe->type));
}

static const struct expr *decode_recipe(struct decoder *decoder, struct type type)
{
    struct arena *arena = decoder->context->arena;
    struct recipe recipe = {.type = type};
    struct text name, signature;
    if (!wire_get_text(&decoder->in, &name) || !wire_get_text(&decoder->in, &signature) ||
        !wire_get_text(&decoder->in, &recipe.detail) ||
        !(recipe.args = decode_arguments(decoder, &recipe.arg_count)))
        return NULL;
    recipe.detail = arena_text(arena, recipe.detail);
    recipe.function = function_find(arena_string(arena, name), arena_string(arena, signature));
    if (!recipe.function) {
        error_set(decoder->error, "it calls %.*s(%.*s), which this release lacks", (int)name.length,
                  name.bytes, (int)signature.length, signature.bytes);
        return NULL;
    }
    return fits_signature(decoder->context, &recipe)
               ? expr_bind(decoder->context, recipe, decoder->error)
               : NULL;
}

static const struct expr *decode_call(struct decoder *decoder, struct type type)
{
    const struct expr *model, **args;
    size_t count;
    if (!expr_table_take(decoder->table, &decoder->in, &model) || !model ||
        !(args = decode_arguments(decoder, &count)))
        return NULL;
    bool fits =
        model->kind == EXPR_CALL && model->arg_count == count && type_equal(model->type, type);
    for (size_t i = 0; fits && i < count; i++)
        fits = type_equal(args[i]->type, model->args[i]->type);
    return fits ? expr_with_args(decoder->context->arena, model, args) : NULL;
}

static const struct expr *decode_entry(struct decoder *decoder)
{
    static const struct expr *(*const DECODERS[])(struct decoder *, struct type) = {
        [ENTRY_COLUMN] = decode_column,
        [ENTRY_CONSTANT] = decode_constant,
        [ENTRY_RECIPE] = decode_recipe,
        [ENTRY_CALL] = decode_call,
    };
    size_t kind;
    struct type type;
    if (!wire_get_below(&decoder->in, COUNT_OF(DECODERS), &kind) ||
        !type_decode(decoder->context, &decoder->in, &type))
        return NULL;
    return DECODERS[kind](decoder, type);
}

static void add_entry(struct arena *arena, struct expr_table *table, const struct expr *expr)
{
    table->exprs = arena_extend(arena, table->exprs, table->count, sizeof(const struct expr *));
    table->exprs[table->count++] = expr;
}

bool expr_table_decode(const struct expr_context *context, struct text in, struct expr_table *table,
                       struct error *error)
{
    struct decoder decoder = {context, in, table, error};
    *table = (struct expr_table){0};
    add_entry(context->arena, table, NULL);
    error_set(error, "an expression is malformed"); /* unless a decoder knows better */
    while (decoder.in.length > 0) {
        const struct expr *expr = decode_entry(&decoder);
        if (!expr)
            return false;
        add_entry(context->arena, table, expr);
    }
    return true;
}
