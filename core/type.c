#include "core/type.h"

#include <stdio.h>

#include "core/decay.h"

static const char *const NAMES[] = {
    [TYPE_NULL] = "NULL",
    [TYPE_BOOLEAN] = "BOOLEAN",
    [TYPE_TINYINT] = "TINYINT",
    [TYPE_SMALLINT] = "SMALLINT",
    [TYPE_INTEGER] = "INTEGER",
    [TYPE_BIGINT] = "BIGINT",
    [TYPE_HUGEINT] = "HUGEINT",
    [TYPE_DECIMAL] = "DECIMAL",
    [TYPE_FLOAT] = "FLOAT",
    [TYPE_DOUBLE] = "DOUBLE",
    [TYPE_DATE] = "DATE",
    [TYPE_TIME] = "TIME",
    [TYPE_TIMESTAMP] = "TIMESTAMP",
    [TYPE_INTERVAL] = "INTERVAL",
    [TYPE_TEXT] = "TEXT",
    [TYPE_JSON] = "JSON",
    [TYPE_LIST] = "LIST",
    [TYPE_MAP] = "MAP",
    [TYPE_BYTES] = "BYTES",
    [TYPE_DECAYED] = "DECAYED",
    [TYPE_TIMESTAMPTZ] = "TIMESTAMPTZ",
};

struct type type_decimal(unsigned precision, unsigned scale)
{
    return (struct type){
        .id = TYPE_DECIMAL, .precision = (uint8_t)precision, .scale = (uint8_t)scale};
}

struct type type_list(struct arena *arena, struct type element)
{
    return (struct type){.id = TYPE_LIST, .element = arena_copy(arena, &element, sizeof element)};
}

struct type type_map(struct arena *arena, struct type key, struct type value)
{
    return (struct type){
        .id = TYPE_MAP,
        .key = arena_copy(arena, &key, sizeof key),
        .element = arena_copy(arena, &value, sizeof value),
    };
}

bool type_equal(struct type a, struct type b)
{
    if (a.id != b.id)
        return false;
    switch (a.id) {
    case TYPE_DECIMAL:
        return a.precision == b.precision && a.scale == b.scale;
    case TYPE_LIST:
        return type_equal(*a.element, *b.element);
    case TYPE_MAP:
        return type_equal(*a.key, *b.key) && type_equal(*a.element, *b.element);
    case TYPE_DECAYED:
        return a.decay->rate_per_day == b.decay->rate_per_day && a.decay->table == b.decay->table;
    default:
        return true;
    }
}

void type_write(struct buffer *out, struct type type)
{
    switch (type.id) {
    case TYPE_DECIMAL:
        buffer_printf(out, "DECIMAL(%u,%u)", type.precision, type.scale);
        break;
    case TYPE_LIST:
        type_write(out, *type.element);
        buffer_append_string(out, "[]");
        break;
    case TYPE_MAP:
        buffer_append_string(out, "MAP(");
        type_write(out, *type.key);
        buffer_append_string(out, ", ");
        type_write(out, *type.element);
        buffer_append_byte(out, ')');
        break;
    default:
        buffer_append_string(out, NAMES[type.id]);
    }
}

struct type_name type_name(struct type type)
{
    struct buffer spelling = {0};
    type_write(&spelling, type);
    struct type_name name;
    snprintf(name.text, sizeof name.text, "%s", buffer_string(&spelling));
    buffer_free(&spelling);
    return name;
}
