#include "publish/redis/view_writer.h"

#include <endian.h>
#include <math.h>

#include "core/decay.h"
#include "core/format.h"
#include "core/format_number.h"
#include "publish/redis/key_index.h"
#include "publish/redis/list.h"
#include "publish/redis/members.h"
#include "publish/redis/view_kind.h"
#include "publish/view_rows.h"
#include "state/tables/dictionary.h"

/* A view that has no groups is kept as one group with an empty name. */
struct group {
    struct board_rows board;
    uint32_t turn; /* its place among the groups that this update touches, from 1; else 0 */
};

struct view_writer {
    const struct view_schema *view;
    const struct pipeline_keys *keys;
    enum view_kind kind;
    size_t score_column;
    struct row_writer json; /* has all the shown columns, and writes the visible ones */
    struct dictionary groups;
    int64_t *shown_at; /* per DECAYED column, the time at which Redis shows it */
    bool has_decay;
    bool is_indexed; /* rows may share a member of the hash or sorted set */
    struct key_index index;
    struct arena arena;

    /* Of the update in hand. */
    const int64_t *stream_times;
    bool clock_moved;
    struct group **touched;
    size_t touched_count, touched_capacity;
    const struct group *group;
    struct board_edit edit;
    struct members members, group_index;
    struct dictionary stale_keys; /* if it is indexed: the members to work out again */
    struct value *values;
    struct buffer key, name, text;
    struct arena scratch;
};

struct view_writer *view_writer_create(const struct view_schema *view,
                                       const struct pipeline_keys *keys)
{
    struct view_writer *writer = memory_alloc(sizeof *writer);
    *writer = (struct view_writer){
        .view = view,
        .keys = keys,
        .kind = view_kind_of(view),
        .score_column = view_score_column(view),
        .groups = dictionary_create(sizeof(struct group)),
        .is_indexed = view->key_may_repeat && view_kind_of(view) != VIEW_LIST,
        .index = key_index_create(),
        .stale_keys = dictionary_create(0),
    };
    struct arena *arena = &writer->arena;
    writer->json = row_writer_create(view_shown_columns(view, arena), view->visible_count, arena);
    writer->values = arena_array(arena, view->column_count, sizeof *writer->values);
    writer->shown_at = arena_array(arena, view->column_count, sizeof *writer->shown_at);
    for (size_t i = 0; i < view->column_count; i++)
        writer->has_decay |= view->columns[i].type.id == TYPE_DECAYED;
    return writer;
}

void view_writer_destroy(struct view_writer *writer)
{
    if (!writer)
        return;
    size_t cursor = 0;
    for (struct group *group; (group = dictionary_next(&writer->groups, &cursor));)
        board_free(&group->board);
    dictionary_free(&writer->groups);
    key_index_free(&writer->index);
    memory_free(writer->touched);
    board_edit_free(&writer->edit);
    members_free(&writer->members);
    members_free(&writer->group_index);
    buffer_free(&writer->key);
    buffer_free(&writer->name);
    buffer_free(&writer->text);
    arena_free(&writer->scratch);
    arena_free(&writer->arena);
    memory_free(writer);
}

/* The next few spell parts of the row in `values`. */

static void load_encoded(struct view_writer *writer, struct text row)
{
    row_decode(writer->values, writer->view, row, &writer->scratch);
    if (writer->has_decay)
        row_finish(writer->values, writer->view, writer->stream_times);
}

static void load(struct view_writer *writer, const struct board_row *row)
{
    load_encoded(writer, board_row_text(row));
}

static struct text spell_name(struct view_writer *writer, struct column_list columns)
{
    writer->name.length = 0;
    key_append_columns(&writer->name, writer->json.columns, columns, writer->values);
    return buffer_text(&writer->name);
}

static struct text spell_json(struct view_writer *writer)
{
    writer->text.length = 0;
    row_write_json(&writer->text, &writer->json, writer->values);
    return buffer_text(&writer->text);
}

/* Redis has no score for NULL or NaN, so they get the infinity on the side where they sort. */
static struct text spell_score(struct view_writer *writer, struct sort_column sort)
{
    struct type type = writer->json.columns[sort.column].type;
    struct value value = writer->values[sort.column];
    if (!type_is_number(type))
        return text_of("0");
    if (value.is_null)
        return text_of(sort.direction.nulls_first == sort.direction.descending ? "+inf" : "-inf");
    if (type_storage(type) == STORAGE_REAL && isnan(value.real))
        return text_of("+inf");
    writer->text.length = 0;
    format_text(&writer->text, type, value);
    return buffer_text(&writer->text);
}

static struct text spell_key(struct view_writer *writer, const struct group *group,
                             const char *suffix)
{
    struct text name = group ? dictionary_key(group) : (struct text){0};
    return key_of_view(&writer->key, writer->keys, writer->view->name,
                       group && writer->view->group.count > 0 ? &name : NULL, suffix);
}

static struct text list_element(void *context, size_t position)
{
    struct view_writer *writer = context;
    load(writer, writer->group->board.rows[position]);
    return spell_json(writer);
}

static bool scores_by_position(const struct view_writer *writer)
{
    return writer->kind == VIEW_BOARD && writer->score_column == NO_COLUMN;
}

static void put_member(struct view_writer *writer, size_t position)
{
    struct text value;
    if (writer->kind == VIEW_HASH) {
        value = spell_json(writer);
    } else if (!scores_by_position(writer)) {
        value = spell_score(writer, *view_leading_order(writer->view));
    } else {
        writer->text.length = 0;
        format_integer(&writer->text, (int64_t)position + 1);
        value = buffer_text(&writer->text);
    }
    members_put(&writer->members, spell_name(writer, writer->view->key), value);
}

static void note_stale_key(struct view_writer *writer)
{
    dictionary_add(&writer->stale_keys, spell_name(writer, writer->view->key));
}

static void refresh_stale_keys(struct view_writer *writer)
{
    size_t cursor = 0;
    for (const void *key; (key = dictionary_next(&writer->stale_keys, &cursor));) {
        struct text row;
        if (!key_index_first(&writer->index, dictionary_key(key), &row)) {
            members_remove(&writer->members, dictionary_key(key), text_of(""));
            continue;
        }
        load_encoded(writer, row);
        put_member(writer,
                   scores_by_position(writer) ? board_position(&writer->group->board, row) : 0);
    }
    dictionary_free(&writer->stale_keys);
}

static void write_members(struct view_writer *writer, struct commands *out)
{
    const struct board_edit *edit = &writer->edit;
    bool by_position = scores_by_position(writer);
    bool knows_scores = writer->kind == VIEW_BOARD && !by_position && !writer->clock_moved;
    for (size_t i = 0; i < edit->dropped.count; i++) {
        load(writer, edit->dropped.rows[i]);
        if (writer->is_indexed)
            note_stale_key(writer);
        else
            members_remove(&writer->members, spell_name(writer, writer->view->key),
                           knows_scores ? spell_score(writer, *view_leading_order(writer->view))
                                        : text_of(""));
    }
    for (size_t i = 0; i < edit->hunk_count; i++) {
        struct hunk hunk = edit->hunks[i];
        size_t end = hunk.new_at + hunk.added;
        if (by_position && end != hunk.old_at + hunk.removed)
            end = i + 1 < edit->hunk_count ? edit->hunks[i + 1].new_at : writer->group->board.count;
        for (size_t position = hunk.new_at; position < end; position++) {
            load(writer, writer->group->board.rows[position]);
            if (writer->is_indexed)
                note_stale_key(writer);
            else
                put_member(writer, position);
        }
    }
    refresh_stale_keys(writer);
    bool is_hash = writer->kind == VIEW_HASH;
    members_write(&writer->members, out, is_hash ? HASH : SORTED_SET,
                  spell_key(writer, writer->group, is_hash ? SUFFIX_HASH : SUFFIX_SCORES));
}

static void index_group(struct view_writer *writer, const struct group *group)
{
    if (group->board.count == 0) {
        members_remove(&writer->group_index, dictionary_key(group), text_of(""));
    } else if (writer->edit.old_count == 0) {
        load(writer, group->board.rows[0]);
        struct sort_column first = {.column = writer->view->group.indexes[0]};
        members_put(&writer->group_index, dictionary_key(group), spell_score(writer, first));
    }
}

static void update_group(struct view_writer *writer, struct group *group,
                         const struct sort_item *changes, size_t count, struct commands *out)
{
    writer->group = group;
    board_update(&group->board, changes, count, &writer->edit);
    if (writer->clock_moved)
        board_edit_widen(&writer->edit, &group->board);

    if (writer->kind != VIEW_LIST)
        write_members(writer, out);
    if (writer->kind != VIEW_HASH) {
        struct list list = {spell_key(writer, group, SUFFIX_ROWS), group->board.count, list_element,
                            writer};
        list_write_edit(out, &list, &writer->edit);
    }
    if (writer->view->group.count > 0)
        index_group(writer, group);

    group->turn = 0;
    if (group->board.count == 0) {
        board_free(&group->board);
        dictionary_remove(&writer->groups, group);
    }
}

static uint32_t touch(struct view_writer *writer, struct group *group)
{
    if (group->turn == 0) {
        writer->touched = memory_grow(writer->touched, &writer->touched_capacity,
                                      writer->touched_count + 1, sizeof(struct group *));
        writer->touched[writer->touched_count++] = group;
        group->turn = (uint32_t)writer->touched_count;
    }
    return group->turn;
}

static void index_row(struct view_writer *writer, int64_t weight)
{
    writer->text.length = 0;
    row_encode(&writer->text, writer->view, writer->values);
    key_index_add(&writer->index, spell_name(writer, writer->view->key), buffer_text(&writer->text),
                  weight);
}

/* Each key is the group's turn and then the encoded row, so one sort orders every group. */
static struct sort_item *sort_changes(struct view_writer *writer, const struct rowset *changes)
{
    struct sort_item *items = arena_array(&writer->scratch, changes->row_count, sizeof *items);
    struct sort_item *item = items;
    for (size_t i = 0; i < changes->batch_count; i++) {
        const struct batch *batch = &changes->batches[i];
        for (size_t row = 0; row < batch->row_count; row++, item++) {
            row_load(writer->values, batch, row);
            struct text name = spell_name(writer, writer->view->group);
            uint32_t turn = htobe32(touch(writer, dictionary_add(&writer->groups, name)));
            writer->text.length = 0;
            buffer_append(&writer->text, &turn, sizeof turn);
            row_encode(&writer->text, writer->view, writer->values);
            item->key = arena_text(&writer->scratch, buffer_text(&writer->text));
            item->payload = batch_weight(batch, row);
            if (writer->is_indexed)
                index_row(writer, item->payload);
        }
    }
    sort_items(items, changes->row_count);
    return items;
}

static bool take_turn(struct sort_item *item, const struct group *group)
{
    uint32_t turn = htobe32(group->turn);
    if (memcmp(item->key.bytes, &turn, sizeof turn) != 0)
        return false;
    item->key = (struct text){item->key.bytes + sizeof turn, item->key.length - sizeof turn};
    return true;
}

static bool advance_clock(struct view_writer *writer)
{
    bool moved = false;
    for (size_t i = 0; i < writer->view->column_count; i++) {
        struct type type = writer->view->columns[i].type;
        if (type.id != TYPE_DECAYED)
            continue;
        moved |= writer->shown_at[i] != writer->stream_times[type.decay->table];
        writer->shown_at[i] = writer->stream_times[type.decay->table];
    }
    return moved;
}

static void update_groups(struct view_writer *writer, const struct rowset *changes,
                          struct commands *out)
{
    writer->touched_count = 0;
    struct sort_item *items = sort_changes(writer, changes);
    writer->clock_moved = advance_clock(writer);
    if (writer->clock_moved) {
        size_t cursor = 0;
        for (struct group *group; (group = dictionary_next(&writer->groups, &cursor));)
            touch(writer, group);
    }
    for (size_t i = 0, start = 0, end = 0; i < writer->touched_count; i++, start = end) {
        while (end < changes->row_count && take_turn(&items[end], writer->touched[i]))
            end++;
        update_group(writer, writer->touched[i], items + start, end - start, out);
    }
    members_write(&writer->group_index, out, SORTED_SET, spell_key(writer, NULL, SUFFIX_GROUPS));
}

static void update_hash(struct view_writer *writer, const struct rowset *changes,
                        struct commands *out)
{
    for (size_t i = 0; i < changes->batch_count; i++) {
        const struct batch *batch = &changes->batches[i];
        for (size_t row = 0; row < batch->row_count; row++) {
            row_load(writer->values, batch, row);
            int64_t weight = batch_weight(batch, row);
            if (writer->is_indexed) {
                index_row(writer, weight);
                note_stale_key(writer);
            } else if (weight > 0) {
                put_member(writer, 0);
            } else if (weight < 0) {
                members_remove(&writer->members, spell_name(writer, writer->view->key),
                               text_of(""));
            }
        }
    }
    refresh_stale_keys(writer);
    members_write(&writer->members, out, HASH, spell_key(writer, NULL, SUFFIX_HASH));
}

void view_writer_update(struct view_writer *writer, const struct rowset *changes,
                        const int64_t *stream_times, struct commands *out)
{
    writer->stream_times = stream_times;
    if (writer->kind == VIEW_HASH && !writer->has_decay)
        update_hash(writer, changes, out);
    else
        update_groups(writer, changes, out);
    arena_reset(&writer->scratch);
}

void view_writer_ask_size(struct view_writer *writer, struct commands *out)
{
    if (writer->kind == VIEW_HASH)
        commands_on(out, "HLEN", spell_key(writer, NULL, SUFFIX_HASH));
    else if (writer->kind == VIEW_BOARD)
        commands_on(out, "ZCARD", spell_key(writer, NULL, SUFFIX_SCORES));
    else
        commands_on(out, "LLEN", spell_key(writer, NULL, SUFFIX_ROWS));
}

int64_t view_writer_hidden_rows(const struct view_writer *writer)
{
    return writer->index.hidden_count;
}

bool view_writer_has_hidden_rows_for(const struct view_writer *writer, double seconds)
{
    return key_index_has_shared_for(&writer->index, seconds);
}
