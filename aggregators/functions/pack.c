/* Several values as one that sorts as they do, for the planner. */
#include "aggregators/functions/tables.h"
#include "core/invariant.h"

/* A pack's `detail` has a direction for each field. */
static const struct direction *directions_of(const struct expr *pack)
{
    return (const struct direction *)pack->binding->detail.bytes;
}

static uint8_t pack_row(struct call *call, const struct value *args, struct value *out)
{
    const struct direction *directions = directions_of(call->expr);
    for (size_t i = 0; i < call->arg_count; i++) {
        enum storage storage = call->args[i]->storage;
        if (storage == STORAGE_INTEGER && !args[i].is_null && !directions[i].descending)
            ordered_write_integer(call->text, args[i].integer); /* most of a keyed row */
        else
            ordered_write(call->text, storage, directions[i], args[i]);
    }
    return call_take_text(call, out);
}

static bool bind_pack(struct bind *bind, struct error *error)
{
    if (bind->binding.detail.length != bind->arg_count * sizeof(struct direction))
        return error_set(error, "a pack needs a direction for each field");
    return bind_unprefixed(bind, error);
}

/* An unpack's `detail` has one of these for each field of the pack, up to the wanted one. */
struct field {
    uint8_t storage;
    struct direction direction;
};

static uint8_t unpack_row(struct call *call, const struct value *args, struct value *out)
{
    struct text detail = call->expr->binding->detail;
    const struct field *fields = (const struct field *)detail.bytes;
    size_t wanted = detail.length / sizeof *fields - 1;
    struct text rest = args[0].text;
    for (size_t i = 0; i < wanted; i++)
        ordered_skip(&rest, fields[i].storage, fields[i].direction);
    *out = ordered_read(&rest, fields[wanted].storage, fields[wanted].direction, call->arena);
    return out->is_null ? MISSING_NULL : 0;
}

static bool bind_unpack(struct bind *bind, struct error *error)
{
    if (bind->binding.detail.length < sizeof(struct field))
        return error_set(error, "an unpack needs a field");
    return bind_unprefixed(bind, error);
}

enum { PACK, UNPACK };

const struct function pack_functions[] = {
    /* It stays a call because expr_unpack() reads it. */
    [PACK] = {"$pack", "ANY?... -> BYTES", .row = pack_row, .bind = bind_pack,
              .flags = FUNCTION_SEES_MISSING | FUNCTION_STAYS_A_CALL | FUNCTION_TAKES_DECAYED},
    [UNPACK] = {"$unpack", "BYTES -> ANY", .row = unpack_row, .bind = bind_unpack},
    {0},
};

static const struct expr *must_bind(struct arena *arena, struct recipe recipe)
{
    struct error never;
    return expr_bind(&(struct expr_context){.arena = arena}, recipe, &never);
}

const struct expr *expr_pack(struct arena *arena, const struct expr *const *fields,
                             const struct direction *directions, size_t count)
{
    struct direction *kept = arena_array(arena, count, sizeof *kept);
    for (size_t i = 0; directions && i < count; i++)
        kept[i] = directions[i];
    struct text detail = {(const char *)kept, count * sizeof *kept};
    return must_bind(
        arena, (struct recipe){&pack_functions[PACK], fields, count, type_of(TYPE_BYTES), detail});
}

const struct expr *expr_unpack(struct arena *arena, const struct expr *packed,
                               const struct expr *pack, size_t index)
{
    assert(pack->binding && pack->binding->row == pack_row);
    struct field *fields = arena_array(arena, index + 1, sizeof *fields);
    for (size_t i = 0; i <= index; i++)
        fields[i] = (struct field){type_storage(pack->args[i]->type), directions_of(pack)[i]};
    struct text detail = {(const char *)fields, (index + 1) * sizeof *fields};
    return must_bind(arena, (struct recipe){&pack_functions[UNPACK], &packed, 1,
                                            pack->args[index]->type, detail});
}
