/* Several values as one that sorts as they do, for the planner. */
#include <assert.h>

#include "aggregators/expressions/function.h"

static uint8_t pack_row(struct call *call, const struct value *args, struct value *out)
{
    const struct direction *directions = call->prepared;
    for (size_t i = 0; i < call->arg_count; i++)
        ordered_write(call->text, call->args[i]->storage, directions[i], args[i]);
    return call_take_text(call, out);
}

const struct expr *expr_pack(struct arena *arena, const struct expr *const *fields,
                             const struct direction *directions, size_t count)
{
    struct direction *kept = arena_array(arena, count, sizeof *kept);
    for (size_t i = 0; directions && i < count; i++)
        kept[i] = directions[i];
    struct binding binding = {
        .row = pack_row,
        .flags = FUNCTION_SEES_MISSING | FUNCTION_STAYS_A_CALL, /* expr_unpack() reads the call */
        .prepared = kept,
        .detail = {(const char *)kept, count * sizeof *kept},
    };
    return expr_bound_call(arena, "pack", type_of(TYPE_BYTES), fields, count, &binding);
}

/* The fields of a pack, up to the wanted one. Bytes only, so that it can serve as `detail`. */
struct field {
    uint8_t storage;
    struct direction direction;
};

static uint8_t unpack_row(struct call *call, const struct value *args, struct value *out)
{
    const struct field *fields = call->prepared;
    size_t wanted = call->expr->binding->detail.length / sizeof *fields - 1;
    struct text rest = args[0].text;
    for (size_t i = 0; i < wanted; i++)
        ordered_skip(&rest, fields[i].storage, fields[i].direction);
    *out = ordered_read(&rest, fields[wanted].storage, fields[wanted].direction, call->arena);
    return out->is_null ? MISSING_NULL : 0;
}

const struct expr *expr_unpack(struct arena *arena, const struct expr *packed,
                               const struct expr *pack, size_t index)
{
    assert(pack->binding && pack->binding->row == pack_row);
    const struct direction *directions = pack->binding->prepared;
    struct field *fields = arena_array(arena, index + 1, sizeof *fields);
    for (size_t i = 0; i <= index; i++)
        fields[i] = (struct field){type_storage(pack->args[i]->type), directions[i]};
    struct binding binding = {
        .row = unpack_row,
        .prepared = fields,
        .detail = {(const char *)fields, (index + 1) * sizeof *fields},
    };
    return expr_bound_call(arena, "unpack", pack->args[index]->type, &packed, 1, &binding);
}
