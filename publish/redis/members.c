/* An item's key is the name and then END_OF_NAME, a byte that UTF-8 never uses. Its value follows
 * in memory. Its payload is the value's length, complemented for a removal. */
#include "publish/redis/members.h"

enum { END_OF_NAME = 0xff };

static bool is_removal(const struct sort_item *item)
{
    return item->payload < 0;
}

static struct text name_of(const struct sort_item *item)
{
    return (struct text){item->key.bytes, item->key.length - 1};
}

static struct text value_of(const struct sort_item *item)
{
    return (struct text){item->key.bytes + item->key.length,
                         (size_t)(is_removal(item) ? ~item->payload : item->payload)};
}

static void add(struct members *members, struct text name, struct text value, int64_t payload)
{
    char *bytes = arena_bytes(&members->arena, name.length + 1 + value.length);
    if (name.length > 0)
        memcpy(bytes, name.bytes, name.length);
    bytes[name.length] = (char)END_OF_NAME;
    if (value.length > 0)
        memcpy(bytes + name.length + 1, value.bytes, value.length);

    members->items =
        memory_grow(members->items, &members->capacity, members->count + 1, sizeof *members->items);
    members->items[members->count++] =
        (struct sort_item){.key = {bytes, name.length + 1}, .payload = payload};
}

void members_put(struct members *members, struct text name, struct text value)
{
    add(members, name, value, (int64_t)value.length);
}

void members_remove(struct members *members, struct text name, struct text value)
{
    add(members, name, value, ~(int64_t)value.length);
    members->removal_count++;
}

/* Drops each removal that a put overrides, and the put too if it changes nothing. */
static void cancel_pairs(struct members *members)
{
    struct sort_item *items = members->items;
    sort_items(items, members->count);
    size_t kept = 0;
    for (size_t i = 0; i < members->count; i++) {
        if (i + 1 == members->count || is_removal(&items[i]) == is_removal(&items[i + 1]) ||
            !text_equal(items[i].key, items[i + 1].key)) {
            items[kept++] = items[i];
            continue;
        }
        if (!text_equal(value_of(&items[i]), value_of(&items[i + 1])))
            items[kept++] = items[is_removal(&items[i]) ? i + 1 : i];
        i++;
    }
    members->count = kept;
}

void members_write(struct members *members, struct commands *out, enum collection collection,
                   struct text key)
{
    if (members->removal_count > 0)
        cancel_pairs(members);
    const struct sort_item *items = members->items;
    for (size_t i = 0; i < members->count; i++) {
        if (!is_removal(&items[i]))
            continue;
        commands_extend(out, collection == HASH ? "HDEL" : "ZREM", key);
        commands_text(out, name_of(&items[i]));
    }
    for (size_t i = 0; i < members->count; i++) {
        if (is_removal(&items[i]))
            continue;
        commands_extend(out, collection == HASH ? "HSET" : "ZADD", key);
        commands_text(out, collection == HASH ? name_of(&items[i]) : value_of(&items[i]));
        commands_text(out, collection == HASH ? value_of(&items[i]) : name_of(&items[i]));
    }
    members->count = members->removal_count = 0;
    arena_reset(&members->arena);
}

void members_free(struct members *members)
{
    memory_free(members->items);
    arena_free(&members->arena);
    *members = (struct members){0};
}
