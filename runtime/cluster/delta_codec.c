#include "runtime/cluster/delta_codec.h"

#include <openssl/evp.h>
#include <zstd.h>

#include "core/log.h"

enum { NUMBER_BYTES = sizeof(int64_t), LEVEL = 3, PLAIN_BYTES_MAX = 64 << 20 };

/* Makes differences near 0 small, whatever their sign. */
static uint64_t zigzag(uint64_t difference)
{
    return difference << 1 ^ -(difference >> 63);
}

static uint64_t unzigzag(uint64_t code)
{
    return code >> 1 ^ -(code & 1);
}

static size_t place_of(struct number_rows rows, size_t index, size_t byte)
{
    return (index % rows.width * NUMBER_BYTES + byte) * rows.row_count + index / rows.width;
}

static uint64_t number_above(struct number_rows rows, size_t index)
{
    return index < rows.width ? 0 : (uint64_t)rows.numbers[index - rows.width];
}

void delta_encode(struct buffer *out, struct number_rows rows)
{
    size_t count = rows.row_count * rows.width;
    size_t plain_size = count * NUMBER_BYTES;
    size_t capacity = ZSTD_compressBound(plain_size);
    uint8_t *plain = memory_alloc(plain_size + capacity);
    for (size_t i = 0; i < count; i++) {
        uint64_t code = zigzag((uint64_t)rows.numbers[i] - number_above(rows, i));
        for (size_t byte = 0; byte < NUMBER_BYTES; byte++)
            plain[place_of(rows, i, byte)] = (uint8_t)(code >> 8 * byte);
    }

    uint8_t *frame = plain + plain_size;
    size_t size = ZSTD_compress(frame, capacity, plain, plain_size, LEVEL);
    if (ZSTD_isError(size))
        log_fatal("cannot compress: %s", ZSTD_getErrorName(size));
    unsigned char *word = (unsigned char *)buffer_reserve(out, EVP_ENCODE_LENGTH(size));
    out->length += (size_t)EVP_EncodeBlock(word, frame, (int)size);
    memory_free(plain);
}

/* The bytes are NULL if the word is damaged. */
static struct text expand(struct text word, struct arena *arena)
{
    unsigned char *frame = (unsigned char *)arena_bytes(arena, word.length + 1);
    int padded_size = EVP_DecodeBlock(frame, (const unsigned char *)word.bytes, (int)word.length);
    if (padded_size < 0)
        return (struct text){};
    size_t size = ZSTD_findFrameCompressedSize(frame, (size_t)padded_size);
    size_t plain_size = ZSTD_getFrameContentSize(frame, (size_t)padded_size);
    if (ZSTD_isError(size) || plain_size > PLAIN_BYTES_MAX)
        return (struct text){};
    char *plain = arena_bytes(arena, plain_size + 1);
    if (ZSTD_decompress(plain, plain_size, frame, size) != plain_size)
        return (struct text){};
    return (struct text){plain, plain_size};
}

bool delta_decode(struct text word, size_t width, struct arena *arena, struct number_rows *out)
{
    struct text plain = expand(word, arena);
    if (!plain.bytes || plain.length % (width * NUMBER_BYTES) != 0)
        return false;
    size_t count = plain.length / NUMBER_BYTES;
    int64_t *numbers = arena_array(arena, count, sizeof *numbers);
    *out = (struct number_rows){numbers, count / width, width};
    for (size_t i = 0; i < count; i++) {
        uint64_t code = 0;
        for (size_t byte = 0; byte < NUMBER_BYTES; byte++)
            code |= (uint64_t)(uint8_t)plain.bytes[place_of(*out, i, byte)] << 8 * byte;
        numbers[i] = (int64_t)(number_above(*out, i) + unzigzag(code));
    }
    return true;
}
