/* A B+tree whose leaves and branches have one shape: a sorted array of slots. A leaf's slot has a
 * count. A branch's has a child, and a key that is not above any key in that child.
 *
 * A branch's first key is never searched. It repeats the key that its parent has for it, so slots
 * can move between neighbours in the same way at every level.
 *
 * A bag starts as one leaf with room for one slot. Every node but the root has room for NODE_SLOTS
 * and is at least a quarter full, so memory follows the number of keys both up and down. */
#include "state/tables/bag.h"

#include "core/memory.h"
#include "state/tables/key.h"

enum { NODE_SLOTS = 32, NODE_SLOTS_MIN = NODE_SLOTS / 4, DEPTH_MAX = 24, CACHE_LINE_BYTES = 64 };

struct slot {
    struct key key;
    union {
        int64_t count;
        struct bag_node *child;
    };
};

struct bag_node {
    size_t bag_size;       /* kept in the root only */
    struct bag_node *next; /* at the same level */
    uint16_t used, capacity;
    bool is_leaf;
    struct slot slots[];
};

/* The way from the root to a place in a leaf. */
struct path {
    struct step {
        struct bag_node *node;
        size_t index;
    } steps[DEPTH_MAX];
    size_t leaf;
};

static size_t node_bytes(size_t capacity)
{
    return sizeof(struct bag_node) + capacity * sizeof(struct slot);
}

static struct bag_node *node_create(uint16_t capacity, bool is_leaf)
{
    struct bag_node *node = memory_alloc(node_bytes(capacity));
    *node = (struct bag_node){.capacity = capacity, .is_leaf = is_leaf};
    return node;
}

static void node_destroy(struct bag_node *node)
{
    for (size_t i = 0; i < node->used; i++) {
        key_free(&node->slots[i].key);
        if (!node->is_leaf)
            node_destroy(node->slots[i].child);
    }
    memory_free(node);
}

static void insert_slots(struct bag_node *node, size_t at, const struct slot *slots, size_t count)
{
    memmove(&node->slots[at + count], &node->slots[at], (node->used - at) * sizeof *slots);
    memcpy(&node->slots[at], slots, count * sizeof *slots);
    node->used += count;
}

static void drop_slots(struct bag_node *node, size_t at, size_t count)
{
    node->used -= count;
    memmove(&node->slots[at], &node->slots[at + count], (node->used - at) * sizeof(struct slot));
}

/* Moves slots between two neighbours until the left one has `wanted`. */
static void share_slots(struct bag_node *left, struct bag_node *right, size_t wanted)
{
    if (left->used < wanted) {
        size_t count = wanted - left->used;
        insert_slots(left, left->used, right->slots, count);
        drop_slots(right, 0, count);
    } else {
        insert_slots(right, 0, &left->slots[wanted], left->used - wanted);
        left->used = (uint16_t)wanted;
    }
}

/* Finds the first slot from `low` on whose key is not below the probe, and says if it is equal. */
static inline bool search_node(const struct bag_node *node, size_t low,
                               const struct key_probe *probe, size_t *index)
{
    size_t high = node->used;
    while (low < high) {
        size_t middle = (low + high) / 2;
        int order = key_compare(&node->slots[middle].key, probe);
        if (order == 0) {
            *index = middle;
            return true;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low;
    return false;
}

/* Finds where the key is, or else where it belongs. */
static inline bool search(struct bag_node *node, struct text key, struct path *path)
{
    struct key_probe probe = key_probe(key);
    for (size_t depth = 0;; depth++) {
        size_t index;
        bool found = search_node(node, !node->is_leaf, &probe, &index);
        if (node->is_leaf) {
            path->steps[depth] = (struct step){node, index};
            path->leaf = depth;
            return found;
        }
        index -= !found;
        path->steps[depth] = (struct step){node, index};
        node = node->slots[index].child;

        /* All at once, since a binary search would wait for one cache line after another. */
        for (size_t at = 0; at < node_bytes(NODE_SLOTS); at += CACHE_LINE_BYTES)
            __builtin_prefetch((const char *)node + at);
    }
}

/* Splits a full node to insert a slot, and returns the parent's slot for the new right part. */
static struct slot split(struct bag_node *left, size_t at, struct slot slot)
{
    struct bag_node *right = node_create(NODE_SLOTS, left->is_leaf);
    right->next = left->next;
    left->next = right;

    /* Keys that arrive in order will not come back to fill the left part. */
    size_t kept = at == NODE_SLOTS ? NODE_SLOTS - NODE_SLOTS_MIN : NODE_SLOTS / 2;
    share_slots(left, right, kept);
    if (at <= kept)
        insert_slots(left, at, &slot, 1);
    else
        insert_slots(right, at - kept, &slot, 1);

    struct slot parent = {.child = right};
    key_set(&parent.key, key_text(&right->slots[0].key));
    return parent;
}

static void insert(struct bag *bag, struct path *path, struct slot slot)
{
    struct bag_node *root = bag->root;
    root->bag_size++;
    if (root->used == root->capacity && root->capacity < NODE_SLOTS) {
        root->capacity *= 2;
        root = bag->root = path->steps[0].node = memory_resize(root, node_bytes(root->capacity));
    }

    for (size_t depth = path->leaf + 1; depth-- > 0;) {
        struct bag_node *node = path->steps[depth].node;
        size_t at = path->steps[depth].index + !node->is_leaf;
        if (node->used < node->capacity) {
            insert_slots(node, at, &slot, 1);
            return;
        }
        slot = split(node, at, slot);
    }

    bag->root = node_create(NODE_SLOTS, false);
    bag->root->bag_size = root->bag_size;
    insert_slots(bag->root, 0, (struct slot[]){{.child = root}, slot}, 2);
}

/* Joins children `at - 1` and `at` if they fit in one node with room to spare, else evens them. */
static void rebalance(struct bag_node *parent, size_t at)
{
    struct slot *slot = &parent->slots[at];
    struct bag_node *left = slot[-1].child;
    struct bag_node *right = slot->child;
    size_t total = (size_t)left->used + right->used;

    if (total > NODE_SLOTS - NODE_SLOTS_MIN) {
        share_slots(left, right, total / 2);
        key_set(&slot->key, key_text(&right->slots[0].key));
        return;
    }
    share_slots(left, right, total);
    left->next = right->next;
    memory_free(right);
    key_free(&slot->key);
    drop_slots(parent, at, 1);
}

static void erase(struct bag *bag, const struct path *path)
{
    const struct step *step = &path->steps[path->leaf];
    key_free(&step->node->slots[step->index].key);
    drop_slots(step->node, step->index, 1);
    for (; step > path->steps && step->node->used < NODE_SLOTS_MIN; step--)
        rebalance(step[-1].node, step[-1].index > 0 ? step[-1].index : 1);

    struct bag_node *root = bag->root;
    if (--root->bag_size == 0) {
        bag_free(bag);
    } else if (!root->is_leaf && root->used == 1) {
        bag->root = root->slots[0].child;
        bag->root->bag_size = root->bag_size;
        memory_free(root);
    }
}

int64_t bag_add(struct bag *bag, struct text key, int64_t count)
{
    if (!bag->root) {
        if (count == 0)
            return 0;
        bag->root = node_create(1, true);
    }

    struct path path;
    if (search(bag->root, key, &path)) {
        struct step place = path.steps[path.leaf];
        int64_t total = place.node->slots[place.index].count += count;
        if (total == 0)
            erase(bag, &path);
        return total;
    }
    if (count != 0) {
        struct slot slot = {.count = count};
        key_set(&slot.key, key);
        insert(bag, &path, slot);
    }
    return count;
}

void bag_merge(struct bag *bag, struct bag *from)
{
    if (bag_size(bag) < bag_size(from)) {
        struct bag larger = *from;
        *from = *bag;
        *bag = larger;
    }
    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(from); bag_next(&cursor, &entry);)
        bag_add(bag, entry.key, entry.count);
    bag_free(from);
}

size_t bag_size(const struct bag *bag)
{
    return bag->root ? bag->root->bag_size : 0;
}

static struct bag_entry entry_at(const struct bag_node *leaf, size_t index)
{
    return (struct bag_entry){key_text(&leaf->slots[index].key), leaf->slots[index].count};
}

bool bag_first(const struct bag *bag, struct bag_entry *out)
{
    struct bag_cursor cursor = bag_start(bag);
    return bag_next(&cursor, out);
}

bool bag_last(const struct bag *bag, struct bag_entry *out)
{
    const struct bag_node *node = bag->root;
    if (!node)
        return false;
    while (!node->is_leaf)
        node = node->slots[node->used - 1].child;
    *out = entry_at(node, node->used - 1);
    return true;
}

struct bag_cursor bag_start(const struct bag *bag)
{
    const struct bag_node *node = bag->root;
    while (node && !node->is_leaf)
        node = node->slots[0].child;
    return (struct bag_cursor){node, 0};
}

struct bag_cursor bag_seek(const struct bag *bag, struct text key)
{
    if (!bag->root)
        return (struct bag_cursor){0};
    struct path path;
    search(bag->root, key, &path);
    return (struct bag_cursor){path.steps[path.leaf].node, path.steps[path.leaf].index};
}

bool bag_next(struct bag_cursor *cursor, struct bag_entry *out)
{
    if (cursor->leaf && cursor->index == cursor->leaf->used)
        *cursor = (struct bag_cursor){cursor->leaf->next, 0};
    if (!cursor->leaf)
        return false;
    *out = entry_at(cursor->leaf, cursor->index++);
    return true;
}

void bag_save(const struct bag *bag, struct buffer *out)
{
    uint64_t size = bag_size(bag);
    buffer_append(out, &size, sizeof size);

    struct bag_entry entry;
    for (struct bag_cursor cursor = bag_start(bag); bag_next(&cursor, &entry);) {
        uint32_t length = (uint32_t)entry.key.length;
        buffer_append(out, &entry.count, sizeof entry.count);
        buffer_append(out, &length, sizeof length);
        buffer_append_text(out, entry.key);
    }
}

bool bag_load(struct bag *bag, struct text *in)
{
    uint64_t size;
    if (!text_take_copy(in, &size, sizeof size))
        return false;

    for (uint64_t i = 0; i < size; i++) {
        struct bag_entry entry;
        uint32_t length;
        if (!text_take_copy(in, &entry.count, sizeof entry.count) ||
            !text_take_copy(in, &length, sizeof length) || !text_take(in, length, &entry.key))
            return false;
        bag_add(bag, entry.key, entry.count);
        if (bag_size(bag) != i + 1)
            return false;
    }
    return true;
}

void bag_free(struct bag *bag)
{
    if (bag->root)
        node_destroy(bag->root);
    bag->root = NULL;
}
