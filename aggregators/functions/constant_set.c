#include "aggregators/functions/constant_set.h"

#include "core/hash.h"

struct slot {
    struct value value;
    uint64_t hash;
    int64_t position; /* 0 in an empty slot */
};

struct constant_set {
    struct slot *slots; /* open addressing, at most a quarter full */
    size_t mask;
};

static struct slot *probe(const struct constant_set *set, const struct vector *values, size_t row,
                          uint64_t hash)
{
    for (size_t i = hash;; i++) {
        struct slot *slot = &set->slots[i & set->mask];
        if (!slot->position)
            return slot;
        if (slot->hash != hash)
            continue;
        if (values->storage == STORAGE_INTEGER
                ? slot->value.integer == values->integers[row]
                : value_compare(values->storage, slot->value, vector_get(values, row)) == 0)
            return slot;
    }
}

const struct constant_set *constant_set_create(struct arena *arena,
                                               const struct expr *const *constants, size_t count)
{
    size_t capacity = 4;
    while (capacity < 4 * count)
        capacity *= 2;
    struct constant_set *set = arena_array(arena, 1, sizeof *set);
    set->slots = arena_array(arena, capacity, sizeof *set->slots);
    set->mask = capacity - 1;

    enum storage storage = type_storage(constants[0]->type);
    for (size_t i = 0; i < count; i++) {
        struct value value = constants[i]->constant;
        if (value.is_null)
            continue;
        uint64_t hash = 0;
        struct single_row room;
        struct vector one = vector_of_one(&room, storage, value);
        hash_vector(&hash, &one, 1);
        struct slot *slot = probe(set, &one, 0, hash);
        if (!slot->position)
            *slot = (struct slot){value, hash, (int64_t)i + 1};
    }
    return set;
}

void constant_set_find(const struct constant_set *set, const struct vector *values, size_t count,
                       int64_t *positions)
{
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, count * sizeof *hashes);
    hash_vector(hashes, values, count);
    for (size_t row = 0; row < count; row++)
        positions[row] = values->missing[row] ? 0 : probe(set, values, row, hashes[row])->position;
}
