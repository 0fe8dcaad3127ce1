/* Redis can overwrite a list's element by position and change either end, but it inserts and
 * removes in the middle only by scanning for a value. Rows may be equal, so the place is first
 * marked with an empty string. These commands run in a transaction, where no reader sees the mark.
 */
#include "publish/redis/list.h"

#include <sys/param.h>

/* Rough costs in Redis, in units of one element scanned. */
enum { COST_PUSH = 24, COST_COMMAND = 64 };

/* Overwriting this many shifted rows is cheaper than shifting them. */
enum { REACH = 16 };

/* A row that moves a few places becomes one hunk that adds as many rows as it removes. */
static void join_near_hunks(struct board_edit *edit)
{
    struct hunk *last = edit->hunks;
    for (size_t i = 1; i <= edit->hunk_count; i++) {
        bool is_end = i == edit->hunk_count;
        struct hunk next = is_end ? (struct hunk){.old_at = edit->old_count} : edit->hunks[i];
        size_t gap = next.old_at - (last->old_at + last->removed);
        if (last->added != last->removed && gap <= REACH) {
            last->removed += gap + next.removed;
            last->added += gap + next.added;
        } else if (!is_end) {
            *++last = next;
        }
    }
    edit->hunk_count = (size_t)(last - edit->hunks) + 1;
}

static size_t cost_of(const struct list *list, struct hunk hunk)
{
    size_t shared = MIN(hunk.added, hunk.removed);
    size_t added = hunk.added - shared, removed = hunk.removed - shared;
    size_t at = hunk.new_at + shared;
    size_t cost = shared * COST_COMMAND;
    if (added == removed)
        return cost;
    if (at == 0 || at + added == list->count)
        return cost + COST_COMMAND + added * COST_PUSH;
    return cost + (added + removed + 2) * COST_COMMAND + (added > 0 ? added * at : at);
}

static void set(struct commands *out, const struct list *list, size_t position, struct text value)
{
    commands_on(out, "LSET", list->key);
    commands_integer(out, (int64_t)position);
    commands_text(out, value);
}

static void push(struct commands *out, const struct list *list, const char *verb, size_t position)
{
    commands_extend(out, verb, list->key);
    commands_text(out, list->element(list->context, position));
}

static void trim(struct commands *out, const struct list *list, int64_t first, int64_t last)
{
    commands_on(out, "LTRIM", list->key);
    commands_integer(out, first);
    commands_integer(out, last);
}

static void rewrite_from(struct commands *out, const struct list *list, size_t first,
                         size_t old_count)
{
    if (first == 0 && old_count > 0)
        commands_unlink(out, list->key);
    else if (first < old_count)
        trim(out, list, 0, (int64_t)first - 1);
    for (size_t i = first; i < list->count; i++)
        push(out, list, "RPUSH", i);
}

static void insert_at(struct commands *out, const struct list *list, size_t at, size_t count)
{
    if (at + count == list->count) {
        rewrite_from(out, list, at, at);
    } else if (at == 0) {
        while (count > 0)
            push(out, list, "LPUSH", --count);
    } else {
        set(out, list, at, text_of(""));
        for (size_t i = at; i < at + count; i++) {
            commands_on(out, "LINSERT", list->key);
            commands_string(out, "BEFORE");
            commands_string(out, "");
            commands_text(out, list->element(list->context, i));
        }
        set(out, list, at + count, list->element(list->context, at + count));
    }
}

static void remove_at(struct commands *out, const struct list *list, size_t at, size_t count)
{
    if (at == list->count) {
        rewrite_from(out, list, at, at + count);
    } else if (at == 0) {
        trim(out, list, (int64_t)count, -1);
    } else {
        for (size_t i = at; i < at + count; i++)
            set(out, list, i, text_of(""));
        commands_on(out, "LREM", list->key);
        commands_integer(out, at <= list->count / 2 ? (int64_t)count : -(int64_t)count);
        commands_string(out, "");
    }
}

/* All before the hunk is already as it should be. */
static void write_hunk(struct commands *out, const struct list *list, struct hunk hunk)
{
    size_t shared = MIN(hunk.added, hunk.removed);
    for (size_t i = hunk.new_at; i < hunk.new_at + shared; i++)
        set(out, list, i, list->element(list->context, i));
    if (hunk.added > shared)
        insert_at(out, list, hunk.new_at + shared, hunk.added - shared);
    if (hunk.removed > shared)
        remove_at(out, list, hunk.new_at + shared, hunk.removed - shared);
}

void list_write_edit(struct commands *out, const struct list *list, struct board_edit *edit)
{
    if (edit->hunk_count == 0)
        return;
    join_near_hunks(edit);
    size_t cost = 0;
    for (size_t i = 0; i < edit->hunk_count; i++)
        cost += cost_of(list, edit->hunks[i]);

    size_t first = edit->hunks[0].new_at;
    if (cost > 2 * (size_t)COST_COMMAND + (list->count - first) * COST_PUSH) {
        rewrite_from(out, list, first, edit->old_count);
        return;
    }
    for (size_t i = 0; i < edit->hunk_count; i++)
        write_hunk(out, list, edit->hunks[i]);
}
