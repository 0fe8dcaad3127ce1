/* Distinct counts in bounded memory.
 *
 * Up to EXACT_MAX values, the sketch is the set of their 64-bit hashes. Past that it is HyperLogLog
 * with 2^14 registers, whose standard error is 1.04 / 2^7 = 0.81%. Both forms depend only on the
 * set of values, never on their order or on how sketches were merged.
 *
 * The estimator is the improved one of Otmar Ertl, "New cardinality estimation algorithms for
 * HyperLogLog sketches" (2017), which needs no bias tables and no switch for small counts. */
#include <math.h>

#include "aggregators/accumulators/accumulators.h"
#include "core/hash.h"

enum {
    INDEX_BITS = 14,
    REGISTERS = 1 << INDEX_BITS,
    RANK_MAX = 64 - INDEX_BITS + 1,
    EXACT_MAX = 1024, /* a half-full set this large is as big as the registers */
    SLOTS_MIN = 4,
    MERGE_CHUNK = 64,
    PREFETCH_DISTANCE = 32,
    DENSE = -1,
};

struct registers {
    uint8_t ranks[REGISTERS];
    uint16_t with_rank[RANK_MAX + 1]; /* kept current, so that estimating is quick */
};

struct STATE sketch {
    union {
        uint64_t *hashes; /* open addressing, with 0 for a free slot */
        struct registers *registers;
    };
    int32_t count; /* of the hashes, or DENSE */
    uint32_t slots;
};

static inline void raise_register(struct registers *registers, size_t index, uint8_t rank)
{
    uint8_t old = registers->ranks[index];
    if (rank > old) {
        registers->ranks[index] = rank;
        registers->with_rank[old]--;
        registers->with_rank[rank]++;
    }
}

static inline size_t register_of(uint64_t hash)
{
    return hash >> (64 - INDEX_BITS);
}

static inline void add_dense(struct registers *registers, uint64_t hash)
{
    int zeros = __builtin_ctzll(hash | UINT64_C(1) << (RANK_MAX - 1));
    raise_register(registers, register_of(hash), (uint8_t)(zeros + 1));
}

/* The slot that holds the hash, or the free one where it belongs. */
static inline uint64_t *find_slot(const struct sketch *sketch, uint64_t hash)
{
    size_t mask = sketch->slots - 1;
    size_t slot = hash & mask;
    while (sketch->hashes[slot] != hash && sketch->hashes[slot] != 0)
        slot = (slot + 1) & mask;
    return &sketch->hashes[slot];
}

static void make_dense(struct sketch *sketch)
{
    struct registers *registers = memory_zeroed(1, sizeof *registers);
    registers->with_rank[0] = REGISTERS;
    for (size_t i = 0; i < sketch->slots; i++) {
        if (sketch->hashes[i])
            add_dense(registers, sketch->hashes[i]);
    }
    memory_free(sketch->hashes);
    *sketch = (struct sketch){.registers = registers, .count = DENSE};
}

static void grow_set(struct sketch *sketch)
{
    struct sketch old = *sketch;
    sketch->slots = old.slots ? 2 * old.slots : SLOTS_MIN;
    sketch->hashes = memory_zeroed(sketch->slots, sizeof *sketch->hashes);
    for (size_t i = 0; i < old.slots; i++) {
        if (old.hashes[i])
            *find_slot(sketch, old.hashes[i]) = old.hashes[i];
    }
    memory_free(old.hashes);
}

static void add_new(struct sketch *sketch, uint64_t hash)
{
    if (sketch->count == EXACT_MAX) {
        make_dense(sketch);
        add_dense(sketch->registers, hash);
        return;
    }
    if (2 * (uint32_t)sketch->count == sketch->slots)
        grow_set(sketch);
    *find_slot(sketch, hash) = hash;
    sketch->count++;
}

/* The hash is not 0. */
static inline void add_hash(struct sketch *sketch, uint64_t hash)
{
    if (sketch->count == DENSE)
        add_dense(sketch->registers, hash);
    else if (sketch->count == 0 || *find_slot(sketch, hash) == 0)
        add_new(sketch, hash);
}

static void update(const struct aggregate *aggregate, uint64_t *const *rows, size_t offset,
                   const struct vector *values, const int64_t *weights, size_t count)
{
    (void)aggregate;
    (void)weights;
    uint64_t hashes[BATCH_ROWS];
    memset(hashes, 0, count * sizeof *hashes);
    hash_vector(hashes, values, count);

    const uint8_t *missing = values->missing;
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_DISTANCE < count) {
            const struct sketch *later = (void *)(rows[i + PREFETCH_DISTANCE] + offset);
            if (later->count == DENSE)
                __builtin_prefetch(
                    &later->registers->ranks[register_of(hashes[i + PREFETCH_DISTANCE])]);
        }
        if (!missing[i])
            add_hash((void *)(rows[i] + offset), hashes[i] ? hashes[i] : 1);
    }
}

/* A sketch that has seen much is rarely raised, so look for that a chunk at a time. */
VECTORISED static void merge_registers(struct registers *registers, const struct registers *from)
{
    for (size_t start = 0; start < REGISTERS; start += MERGE_CHUNK) {
        uint8_t higher = 0;
        for (size_t i = start; i < start + MERGE_CHUNK; i++)
            higher |= from->ranks[i] > registers->ranks[i];
        for (size_t i = start; higher && i < start + MERGE_CHUNK; i++)
            raise_register(registers, i, from->ranks[i]);
    }
}

static void release(uint64_t *state)
{
    struct sketch *sketch = (void *)state;
    memory_free(sketch->hashes);
    *sketch = (struct sketch){0};
}

static void combine(struct sketch *sketch, struct sketch *from)
{
    if (sketch->count != DENSE && (from->count == DENSE || from->count > sketch->count)) {
        struct sketch larger = *from;
        *from = *sketch;
        *sketch = larger;
    }
    if (from->count == DENSE)
        merge_registers(sketch->registers, from->registers);
    for (size_t i = 0; i < from->slots; i++) {
        if (from->hashes[i])
            add_hash(sketch, from->hashes[i]);
    }
    release((void *)from);
}

/* The paper's correction for registers that are still 0: x + the sum of x^(2^k) * 2^(k-1). */
static double sigma(double x)
{
    double sum = x;
    double previous = -1;
    for (int k = 0; sum != previous; k++) {
        previous = sum;
        x *= x;
        sum += ldexp(x, k);
    }
    return sum;
}

/* The paper also corrects for registers at RANK_MAX, which matters only near 2^64 values. */
static int64_t estimate(const struct registers *registers)
{
    double sum = 0;
    for (size_t rank = RANK_MAX; rank > 0; rank--)
        sum = (sum + registers->with_rank[rank]) / 2;
    sum += REGISTERS * sigma((double)registers->with_rank[0] / REGISTERS);
    double count = (double)REGISTERS * REGISTERS / (2 * M_LN2 * sum);

    /* A dense sketch is known to have outgrown the set. */
    return llround(fmin(fmax(count, EXACT_MAX + 1), 0x1p62));
}

static uint8_t read_count(const struct sketch *sketch, struct result result)
{
    result.out->integers[result.row] =
        sketch->count == DENSE ? estimate(sketch->registers) : sketch->count;
    return 0;
}

/* The count, then the ranks or the hashes. */
static void save(const uint64_t *state, struct buffer *out)
{
    const struct sketch *sketch = (const void *)state;
    int32_t count = sketch->count;
    buffer_append(out, &count, sizeof count);
    if (count == DENSE)
        buffer_append(out, sketch->registers->ranks, REGISTERS);
    for (size_t i = 0; i < sketch->slots; i++) {
        if (sketch->hashes[i])
            buffer_append(out, &sketch->hashes[i], sizeof sketch->hashes[i]);
    }
}

static bool load_registers(struct sketch *sketch, struct text *in)
{
    struct text ranks;
    if (!text_take(in, REGISTERS, &ranks))
        return false;
    make_dense(sketch);
    for (size_t i = 0; i < REGISTERS; i++) {
        if ((uint8_t)ranks.bytes[i] > RANK_MAX)
            return false;
        raise_register(sketch->registers, i, (uint8_t)ranks.bytes[i]);
    }
    return true;
}

static bool load(uint64_t *state, struct text *in)
{
    struct sketch *sketch = (void *)state;
    int32_t count;
    if (!text_take_copy(in, &count, sizeof count))
        return false;
    if (count == DENSE)
        return load_registers(sketch, in);

    for (int32_t i = 0; i < count; i++) {
        uint64_t hash;
        if (!text_take_copy(in, &hash, sizeof hash) || hash == 0)
            return false;
        add_hash(sketch, hash);
    }
    return sketch->count == count;
}

DEFINE_MERGE(merge, combine)
DEFINE_FINISH(finish, read_count)

const struct accumulator accumulator_hyperloglog = {
    .words = WORDS_OF(struct sketch),
    .update = update,
    .merge = merge,
    .finish = finish,
    .release = release,
    .save = save,
    .load = load,
};
