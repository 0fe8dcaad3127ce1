#include "state/tables/layout.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdalign.h>

#include "core/cpu.h"
#include "core/hash.h"
#include "core/log.h"
#include "core/wire.h"
#include "state/tables/seed.h"

enum { HEAD_FIRST_FIELD_BIT = 2, CELL_SHORT_MAX = 15, CELL_HASH_SHIFT = 33 };

struct place {
    size_t word;
    unsigned shift, bits;
};

struct field {
    enum storage storage;
    struct place value; /* of wide values and text, the first of two words */
    struct place null_flag;
};

static uint64_t process_seed;

static void choose_seed(void)
{
    process_seed = seed_at_random();
}

[[noreturn]] void weight_overflowed(void)
{
    log_fatal("a group or a join holds more than %" PRId64 " rows; check the views' join keys",
              WEIGHT_MAX);
}

[[noreturn]] void weight_went_negative(void)
{
    log_fatal("a row was retracted more often than it was added, so the views would be wrong. If "
              "tzdata or ICU has been updated, rename the views that depend on it, which builds "
              "them again. Otherwise the stored state is damaged, or this is a bug in tally");
}

static unsigned bits_of(struct type type)
{
    switch (type.id) {
    case TYPE_NULL:
    case TYPE_BOOLEAN:
        return 2; /* fields are signed */
    case TYPE_TINYINT:
        return 8;
    case TYPE_SMALLINT:
        return 16;
    case TYPE_INTEGER:
    case TYPE_DATE:
        return 32;
    default:
        return 64;
    }
}

/* First fit. used[w] counts the bits taken in word w. */
static struct place allot(struct layout *layout, unsigned *used, unsigned bits)
{
    size_t word = 0;
    while (used[word] + bits > (word == 0 ? HEAD_WEIGHT_SHIFT : 64))
        word++;
    if (word == layout->plain_words)
        layout->plain_words++;
    used[word] += bits;
    return (struct place){word, used[word] - bits, bits};
}

static void allot_pairs(struct layout *layout, enum storage storage, size_t *next_word)
{
    for (size_t i = 0; i < layout->field_count; i++) {
        if (layout->fields[i].storage == storage) {
            layout->fields[i].value.word = *next_word;
            *next_word += 2;
        }
    }
}

struct layout layout_create(struct arena *arena, const struct type *types, size_t count,
                            size_t payload_words)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);
    struct field *fields = arena_array(arena, count, sizeof *fields);
    struct layout layout = {.fields = fields, .field_count = count, .plain_words = 1};

    unsigned *used = arena_array(arena, 2 * count + 1, sizeof *used);
    used[0] = HEAD_FIRST_FIELD_BIT;
    for (size_t i = 0; i < count; i++) {
        fields[i].storage = type_storage(types[i]);
        fields[i].null_flag = allot(&layout, used, 1);
    }
    for (size_t i = 0; i < count; i++) {
        if (storage_size(fields[i].storage) == 8)
            fields[i].value = allot(&layout, used, bits_of(types[i]));
    }
    allot_pairs(&layout, STORAGE_WIDE, &layout.plain_words);
    layout.key_words = layout.plain_words;
    allot_pairs(&layout, STORAGE_TEXT, &layout.key_words);
    layout.row_words = layout.key_words + payload_words;
    return layout;
}

static inline uint64_t load_bytes(const char *bytes, size_t size)
{
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

/* Two overlapping loads cover any length, without reading past the end. */
static inline uint128 load_short(const char *bytes, size_t length)
{
    if (length >= 8)
        return load_bytes(bytes, 8) | (uint128)load_bytes(bytes + length - 8, 8)
                                          << 8 * (length - 8);
    if (length >= 4)
        return load_bytes(bytes, 4) | load_bytes(bytes + length - 4, 4) << 8 * (length - 4);
    if (length >= 2)
        return load_bytes(bytes, 2) | load_bytes(bytes + length - 2, 2) << 8 * (length - 2);
    return length ? load_bytes(bytes, 1) : 0;
}

static inline void fill_cell(uint64_t *cell, struct text text)
{
    if (text.length <= CELL_SHORT_MAX) {
        uint128 packed = load_short(text.bytes, text.length) << 8 | text.length;
        memcpy(cell, &packed, sizeof packed);
        return;
    }
    if (text.length > TEXT_LENGTH_MAX)
        log_fatal("a value of %zu bytes is over the limit of %d", text.length, TEXT_LENGTH_MAX);
    cell[0] = hash_text(text, process_seed) << CELL_HASH_SHIFT | text.length << CELL_LENGTH_SHIFT |
              CELL_IS_LONG;
    memcpy(&cell[1], &text.bytes, sizeof text.bytes);
}

VECTORISED static void add_integers(uint64_t *restrict words, const int64_t *restrict values,
                                    const uint8_t *restrict missing, struct place place,
                                    size_t count)
{
    uint64_t mask = UINT64_MAX >> (64 - place.bits);
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = ((uint64_t)values[i] & mask) << place.shift;
        words[i] |= missing[i] ? 0 : bits;
    }
}

VECTORISED static void add_flags(uint64_t *restrict words, const uint8_t *restrict missing,
                                 unsigned shift, size_t count)
{
    for (size_t i = 0; i < count; i++)
        words[i] |= (uint64_t)(missing[i] != 0) << shift;
}

/* Adds to words[i] whatever part of row i's value belongs in word number `word`. */
static void add_field(uint64_t *words, size_t word, const struct field *field,
                      const struct vector *column, size_t count)
{
    const uint8_t *missing = column->missing;
    if (field->null_flag.word == word && column->has_missing)
        add_flags(words, missing, field->null_flag.shift, count);

    size_t part = word - field->value.word;
    if (field->storage == STORAGE_INTEGER && part == 0) {
        add_integers(words, column->integers, missing, field->value, count);
    } else if (field->storage == STORAGE_REAL && part == 0) {
        for (size_t i = 0; i < count; i++)
            words[i] = missing[i] ? 0 : (uint64_t)real_to_ordered(column->reals[i]);
    } else if (field->storage == STORAGE_WIDE && part < 2) {
        for (size_t i = 0; i < count; i++)
            words[i] = missing[i] ? 0 : (uint64_t)(column->wides[i] >> 64 * part);
    }
}

/* One word of every key. It is assembled apart from the rows, where the loops vectorise. */
static void assemble(const struct layout *layout, size_t word, const struct vector *columns,
                     size_t count, uint64_t *words)
{
    memset(words, 0, count * sizeof *words);
    for (size_t f = 0; f < layout->field_count; f++)
        add_field(words, word, &layout->fields[f], &columns[f], count);
}

VECTORISED static void interleave(uint64_t *restrict keys, const uint64_t *restrict heads,
                                  const uint64_t *restrict seconds, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        keys[2 * i] = heads[i] | HEAD_OCCUPIED;
        keys[2 * i + 1] = seconds[i];
    }
}

void layout_pack(const struct layout *layout, const struct vector *columns, size_t count,
                 uint64_t *keys)
{
    assert(count <= BATCH_ROWS);
    size_t stride = layout->key_words;
    alignas(64) uint64_t heads[BATCH_ROWS], words[BATCH_ROWS];
    assemble(layout, 0, columns, count, heads);
    if (stride == 2) {
        assemble(layout, 1, columns, count, words);
        interleave(keys, heads, words, count);
        return;
    }

    for (size_t i = 0; i < count; i++)
        keys[i * stride] = heads[i] | HEAD_OCCUPIED;
    for (size_t word = 1; word < layout->plain_words; word++) {
        assemble(layout, word, columns, count, words);
        for (size_t i = 0; i < count; i++)
            keys[i * stride + word] = words[i];
    }
    for (size_t f = 0; f < layout->field_count; f++) {
        if (layout->fields[f].storage != STORAGE_TEXT)
            continue;
        uint64_t *cell = keys + layout->fields[f].value.word;
        for (size_t i = 0; i < count; i++, cell += stride)
            fill_cell(cell, columns[f].missing[i] ? (struct text){0} : columns[f].texts[i]);
    }
}

static void unpack_flags(struct place place, uint64_t *const *rows, size_t count,
                         struct vector *out)
{
    uint64_t any = 0;
    for (size_t i = 0; i < count; i++)
        any |= rows[i][place.word];
    if (!(any >> place.shift & 1)) {
        vector_clear_missing(out);
        return;
    }
    uint8_t *restrict missing = out->missing;
    for (size_t i = 0; i < count; i++)
        missing[i] = rows[i][place.word] >> place.shift & MISSING_NULL;
    out->has_missing = true;
}

void layout_unpack_column(const struct layout *layout, size_t column, uint64_t *const *rows,
                          size_t count, struct vector *out)
{
    const struct field *field = &layout->fields[column];
    assert(column < layout->field_count && out->storage == field->storage);
    assert(count <= out->capacity);
    unpack_flags(field->null_flag, rows, count, out);

    struct place place = field->value;
    struct vector to = *out;
    switch (field->storage) {
    case STORAGE_INTEGER:
        for (size_t i = 0; i < count; i++) {
            uint64_t at_top = rows[i][place.word] << (64 - place.shift - place.bits);
            to.integers[i] = (int64_t)at_top >> (64 - place.bits);
        }
        break;
    case STORAGE_REAL:
        for (size_t i = 0; i < count; i++)
            to.reals[i] = real_from_ordered((int64_t)rows[i][place.word]);
        break;
    case STORAGE_WIDE:
        for (size_t i = 0; i < count; i++)
            memcpy(&to.wides[i], &rows[i][place.word], sizeof(int128));
        break;
    case STORAGE_TEXT:
        for (size_t i = 0; i < count; i++)
            to.texts[i] = cell_text(&rows[i][place.word]);
        break;
    }
}

void layout_unpack(const struct layout *layout, uint64_t *const *rows, size_t count,
                   struct vector *out)
{
    for (size_t column = 0; column < layout->field_count; column++)
        layout_unpack_column(layout, column, rows, count, &out[column]);
}

void layout_keep_text(const struct layout *layout, uint64_t *key, struct arena *arena)
{
    for (size_t w = layout->plain_words; w < layout->key_words; w += CELL_WORDS) {
        if (!(key[w] & CELL_IS_LONG))
            continue;
        struct text text = cell_text(&key[w]);
        const char *copy =
            arena ? arena_text(arena, text).bytes : memory_copy(text.bytes, text.length);
        key[w + 1] = (uintptr_t)copy;
    }
}

void layout_free_text(const struct layout *layout, uint64_t *key)
{
    for (size_t w = layout->plain_words; w < layout->key_words; w += CELL_WORDS) {
        if (key[w] & CELL_IS_LONG)
            memory_free((char *)cell_text(&key[w]).bytes);
    }
}

void layout_save(const struct layout *layout, const uint64_t *row, size_t words, struct buffer *out)
{
    buffer_append(out, row, layout->plain_words * sizeof *row);
    for (size_t w = layout->plain_words; w < layout->key_words; w += CELL_WORDS)
        wire_put_text(out, cell_text(&row[w]));
    buffer_append(out, row + layout->key_words, (words - layout->key_words) * sizeof *row);
}

bool layout_load(const struct layout *layout, uint64_t *row, size_t words, struct text *in)
{
    if (!wire_get_words(in, row, layout->plain_words))
        return false;
    for (size_t w = layout->plain_words; w < layout->key_words; w += CELL_WORDS) {
        struct text text;
        if (!wire_get_text(in, &text) || text.length > TEXT_LENGTH_MAX)
            return false;
        fill_cell(&row[w], text);
    }
    return (row[0] & (HEAD_OCCUPIED | HEAD_TOUCHED)) == HEAD_OCCUPIED &&
           wire_get_words(in, row + layout->key_words, words - layout->key_words);
}
