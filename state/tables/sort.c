/* A most-significant-digit radix sort. Each item carries eight bytes of its key, so that most
 * passes never follow the key's pointer, and bytes on which all items agree cost no pass. */
#include "state/tables/sort.h"

#include <endian.h>

#include "core/memory.h"

enum { INSERTION_MAX = 32, WORD_BYTES = sizeof(uint64_t), DIGITS = 256 };

/* Items whose keys agree before `depth`, where their words start. */
struct run {
    size_t start, count, depth;
};

struct sorter {
    struct sort_item *items, *spare;
    struct run *runs; /* still to be sorted */
    size_t run_count, run_capacity;
};

/* Returns false if every key ends before `depth`. */
static bool load_words(struct sort_item *items, size_t count, size_t depth)
{
    bool any = false;
    for (size_t i = 0; i < count; i++) {
        struct text key = items[i].key;
        uint64_t word = 0;
        if (key.length >= depth + WORD_BYTES)
            memcpy(&word, key.bytes + depth, WORD_BYTES);
        else if (key.length > depth)
            memcpy(&word, key.bytes + depth, key.length - depth);
        items[i].word = be64toh(word);
        any |= key.length > depth;
    }
    return any;
}

static bool sorts_before(const struct sort_item *a, const struct sort_item *b)
{
    return a->word != b->word ? a->word < b->word : text_compare(a->key, b->key) < 0;
}

static void insertion_sort(struct sort_item *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct sort_item item = items[i];
        size_t at = i;
        for (; at > 0 && sorts_before(&item, &items[at - 1]); at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
}

static void schedule(struct sorter *sorter, struct run run)
{
    if (run.count <= INSERTION_MAX) {
        insertion_sort(sorter->items + run.start, run.count);
        return;
    }
    sorter->runs =
        memory_grow(sorter->runs, &sorter->run_capacity, sorter->run_count + 1, sizeof run);
    sorter->runs[sorter->run_count++] = run;
}

/* Splits a run on the first byte in which its keys differ. */
static void split(struct sorter *sorter, struct run run)
{
    struct sort_item *items = sorter->items + run.start;
    uint64_t differences = 0;
    for (size_t i = 1; i < run.count; i++)
        differences |= items[i].word ^ items[0].word;
    if (differences == 0) {
        run.depth += WORD_BYTES;
        if (load_words(items, run.count, run.depth))
            schedule(sorter, run);
        return;
    }

    int shift = (63 - __builtin_clzll(differences)) / 8 * 8;
    size_t next[DIGITS + 1] = {0};
    for (size_t i = 0; i < run.count; i++)
        next[(items[i].word >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < run.count; i++)
        sorter->spare[next[(items[i].word >> shift) % DIGITS]++] = items[i];
    memcpy(items, sorter->spare, run.count * sizeof *items);

    for (size_t digit = 0, start = 0; digit < DIGITS; start = next[digit++])
        schedule(sorter, (struct run){run.start + start, next[digit] - start, run.depth});
}

void sort_items(struct sort_item *items, size_t count)
{
    load_words(items, count, 0);
    if (count <= INSERTION_MAX) {
        insertion_sort(items, count);
        return;
    }
    struct sorter sorter = {.items = items, .spare = memory_alloc(count * sizeof *items)};
    schedule(&sorter, (struct run){.count = count});
    while (sorter.run_count > 0)
        split(&sorter, sorter.runs[--sorter.run_count]);
    memory_free(sorter.runs);
    memory_free(sorter.spare);
}
