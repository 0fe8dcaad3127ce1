#include <stdlib.h>

#include "publish/redis/published.h"

static struct text view_key(struct published *published, const struct published_view *view,
                            const struct text *group, const char *suffix)
{
    return key_of_view(&published->key, &published->keys, view->name, group, suffix);
}

/* Asks for one item more than the page takes, to learn whether there are more. */
static void ask_for_range(struct published *published, const char *verb, struct text key,
                          const struct page *page)
{
    commands_on(&published->commands, verb, key);
    commands_integer(&published->commands, (int64_t)page->cursor);
    commands_integer(&published->commands,
                     page->limit ? (int64_t)(page->cursor + page->limit) : -1);
}

static bool take_ranges(struct published *published, struct arena *arena, struct page *page,
                        struct error *error)
{
    size_t range_count = published->commands.count, total = 0;
    redisReply **ranges = redis_run_atomically(published->redis, &published->commands, error);
    if (!ranges)
        return false;
    for (size_t i = 0; i < range_count; i++)
        total += ranges[i]->elements;
    page->items = arena_array(arena, total, sizeof *page->items);
    page->count = 0;
    page->has_more = false;
    page->cursor += page->limit;
    for (size_t i = 0; i < range_count; i++) {
        bool has_more = page->limit > 0 && ranges[i]->elements > page->limit;
        for (size_t j = 0; j < (has_more ? page->limit : ranges[i]->elements); j++)
            page->items[page->count++] = arena_text(arena, reply_text(ranges[i]->element[j]));
        page->has_more |= has_more;
    }
    return true;
}

bool published_read_groups(struct published *published, const struct published_view *view,
                           struct arena *arena, struct page *page, struct error *error)
{
    ask_for_range(published, "ZRANGE", view_key(published, view, NULL, SUFFIX_GROUPS), page);
    return take_ranges(published, arena, page, error);
}

static int compare_fields(const void *a, const void *b)
{
    return compare_ids(reply_text(*(redisReply *const *)a), reply_text(*(redisReply *const *)b));
}

static bool read_hash(struct published *published, struct text key, struct arena *arena,
                      struct page *page, struct error *error)
{
    struct commands *commands = &published->commands;
    commands_on(commands, page->limit ? "HSCAN" : "HGETALL", key);
    if (page->limit) {
        commands_integer(commands, (int64_t)page->cursor);
        commands_string(commands, "COUNT");
        commands_integer(commands, (int64_t)page->limit);
    }
    redisReply **replies = redis_run(published->redis, commands, error);
    if (!replies)
        return false;

    redisReply *pairs = page->limit ? replies[0]->element[1] : replies[0];
    page->cursor = page->limit ? (uint64_t)reply_integer(replies[0]->element[0]) : 0;
    page->has_more = page->cursor != 0;
    page->count = pairs->elements / 2;
    page->items = arena_array(arena, page->count, sizeof *page->items);
    if (page->count > 1)
        qsort(pairs->element, page->count, 2 * sizeof(redisReply *), compare_fields);
    for (size_t i = 0; i < page->count; i++)
        page->items[i] = arena_text(arena, reply_text(pairs->element[2 * i + 1]));
    return true;
}

bool published_read_rows(struct published *published, const struct published_view *view,
                         const struct text *group, struct arena *arena, struct page *page,
                         struct error *error)
{
    if (view->kind == VIEW_TAGS)
        return error_set(error, "view '%s' holds tags: read them with `tally profile`", view->name);
    if (view->kind == VIEW_HASH)
        return read_hash(published, view_key(published, view, NULL, SUFFIX_HASH), arena, page,
                         error);
    if (group || view->group_column_count == 0) {
        ask_for_range(published, "LRANGE", view_key(published, view, group, SUFFIX_ROWS), page);
        return take_ranges(published, arena, page, error);
    }

    struct page groups = {0};
    if (!published_read_groups(published, view, arena, &groups, error))
        return false;
    for (size_t i = 0; i < groups.count; i++)
        ask_for_range(published, "LRANGE", view_key(published, view, &groups.items[i], SUFFIX_ROWS),
                      page);
    return take_ranges(published, arena, page, error);
}

bool published_look_up(struct published *published, const struct published_view *view,
                       struct text key, struct arena *arena, struct page *page, struct error *error)
{
    commands_on(&published->commands, "HGET", view_key(published, view, NULL, SUFFIX_HASH));
    commands_text(&published->commands, key);
    redisReply **replies = redis_run(published->redis, &published->commands, error);
    if (!replies)
        return false;
    struct text row = arena_text(arena, reply_text(replies[0]));
    *page = (struct page){.items = arena_copy(arena, &row, sizeof row), .count = row.length > 0};
    return true;
}
