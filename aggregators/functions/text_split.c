/* Cutting text at a separator, into lists and maps. */
#include "aggregators/functions/tables.h"

#include "aggregators/functions/compiled.h"
#include "aggregators/functions/text_result.h"
#include "core/hash.h"
#include "core/utf8.h"

/* Yields the parts in turn. An empty separator cuts between characters. */
struct splitter {
    struct text rest;
    struct text separator;
    bool is_done;
};

static struct splitter splitter_of(struct text text, struct text separator)
{
    return (struct splitter){text, separator, .is_done = text.length == 0 && separator.length == 0};
}

static inline bool next_part(struct splitter *splitter, struct text *part)
{
    if (splitter->is_done)
        return false;
    struct text rest = splitter->rest;
    size_t length;
    if (splitter->separator.length > 0) {
        length = text_find(rest, splitter->separator);
        splitter->is_done = length == NOT_FOUND;
    } else {
        length = utf8_head(rest, 1).length;
        splitter->is_done = length == rest.length;
    }
    *part = splitter->is_done ? rest : text_before(rest, length);
    if (!splitter->is_done)
        splitter->rest = text_after(rest, length + splitter->separator.length);
    return true;
}

/* A NULL separator cuts nowhere. */
static uint8_t split(struct call *call, const struct value *args, struct value *out)
{
    if (args[0].is_null)
        return MISSING_NULL;
    if (args[1].is_null) {
        call_append_element(call, args[0]);
    } else {
        struct splitter splitter = splitter_of(args[0].text, args[1].text);
        for (struct text part; next_part(&splitter, &part);)
            call_append_element(call, (struct value){.text = part});
    }
    return call_take_text(call, out);
}

static int64_t count_parts(struct splitter splitter)
{
    int64_t count = 0;
    for (struct text part; next_part(&splitter, &part);)
        count++;
    return count;
}

/* Counts from 1, or back from -1. */
static bool find_part(struct splitter splitter, int64_t position, struct text *out)
{
    if (position < 0)
        position += count_parts(splitter) + 1;
    for (struct text part; position > 0 && next_part(&splitter, &part);) {
        if (--position == 0) {
            *out = part;
            return true;
        }
    }
    return false;
}

static uint8_t split_part(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    find_part(splitter_of(args[0].text, args[1].text), args[2].integer, &out->text);
    return 0;
}

/* Hive's: the first `count` parts, or the last if it is negative, with their separators. */
static uint8_t substring_index(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct text text = args[0].text, part;
    int64_t count = args[2].integer;
    if (count == 0 || text.length == 0 || args[1].text.length == 0)
        return 0;
    if (!find_part(splitter_of(text, args[1].text), count, &part))
        out->text = text;
    else if (count > 0)
        out->text = text_before(text, (size_t)(part.bytes - text.bytes) + part.length);
    else
        out->text = text_after(text, (size_t)(part.bytes - text.bytes));
    return 0;
}

/* Hive's: the position of a text among those of a comma-separated list, or 0. */
static uint8_t find_in_set(struct call *call, const struct value *args, struct value *out)
{
    (void)call;
    struct splitter splitter = splitter_of(args[1].text, text_of(","));
    struct text part;
    for (int64_t position = 1; out->integer == 0 && next_part(&splitter, &part); position++)
        if (text_equal(part, args[0].text))
            out->integer = position;
    return 0;
}

struct pair {
    struct text key;
    struct value value;
    bool is_repeat;
};

struct pairs {
    struct pair *items;
    size_t count, capacity;
    struct pair **slots; /* a hash table of the keys */
    size_t slot_capacity;
};

static void release_pairs(void *workspace)
{
    struct pairs *pairs = workspace;
    memory_free(pairs->items);
    memory_free(pairs->slots);
}

static void add_pair(struct pairs *pairs, struct text text, struct text separator)
{
    if (pairs->count == pairs->capacity)
        pairs->items =
            memory_grow(pairs->items, &pairs->capacity, pairs->count + 1, sizeof(struct pair));
    struct pair *pair = &pairs->items[pairs->count++];
    size_t found = text_find(text, separator);
    pair->is_repeat = false;
    pair->value.is_null = found == NOT_FOUND;
    pair->key = found == NOT_FOUND ? text : text_before(text, found);
    if (found != NOT_FOUND)
        pair->value.text = text_after(text, found + separator.length);
}

/* As in Hive, a key that repeats keeps its first place and its last value. */
static void merge_repeats(struct pairs *pairs)
{
    size_t slot_count = 16;
    while (slot_count < 2 * pairs->count)
        slot_count *= 2;
    if (slot_count > pairs->slot_capacity)
        pairs->slots =
            memory_grow(pairs->slots, &pairs->slot_capacity, slot_count, sizeof(struct pair *));
    memset(pairs->slots, 0, slot_count * sizeof(struct pair *));

    for (size_t i = 0; i < pairs->count; i++) {
        struct pair *pair = &pairs->items[i];
        size_t slot = hash_text(pair->key, (uintptr_t)pairs) & (slot_count - 1);
        while (pairs->slots[slot] && !text_equal(pairs->slots[slot]->key, pair->key))
            slot = (slot + 1) & (slot_count - 1);
        pair->is_repeat = pairs->slots[slot] != NULL;
        if (pair->is_repeat)
            pairs->slots[slot]->value = pair->value;
        else
            pairs->slots[slot] = pair;
    }
}

static uint8_t text_to_map(struct call *call, const struct value *args, struct value *out)
{
    struct text between_pairs = call->arg_count > 1 ? args[1].text : text_of(",");
    struct text after_key = call->arg_count > 2 ? args[2].text : text_of(":");
    struct pairs *pairs = call_workspace(call, sizeof *pairs, release_pairs);
    pairs->count = 0;
    struct splitter splitter = splitter_of(args[0].text, between_pairs);
    for (struct text part; next_part(&splitter, &part);)
        add_pair(pairs, part, after_key);
    merge_repeats(pairs);

    for (size_t i = 0; i < pairs->count; i++) {
        if (pairs->items[i].is_repeat)
            continue;
        call_append_element(call, (struct value){.text = pairs->items[i].key});
        call_append_element(call, pairs->items[i].value);
    }
    return call_take_text(call, out);
}

const struct function text_split_functions[] = {
    {"split string_split str_split string_to_array", "TEXT, TEXT -> TEXT[]", .row = split,
     .flags = FUNCTION_SEES_MISSING},
    {"split_part", "TEXT, TEXT, BIGINT -> TEXT", .row = split_part},
    {"substring_index", "TEXT, TEXT, BIGINT -> TEXT", .row = substring_index},
    {"find_in_set", "TEXT, TEXT -> INTEGER", .row = find_in_set},
    {"str_to_map", "TEXT, TEXT?, TEXT? -> MAP(TEXT, TEXT)", .row = text_to_map},
    {0},
};
