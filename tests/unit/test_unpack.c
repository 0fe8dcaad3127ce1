/* The cursor against msgpack-c, which writes the values and reads them too. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "core/hash.h"
#include "ingest/formats/pack.h"
#include "ingest/formats/unpack.h"
#include "ingest/kafka/positions.h"

static uint64_t seed;

static uint64_t random_bits(void)
{
    return hash_integer(++seed);
}

/* Of any magnitude, so that every width of a number or length is met. */
static uint64_t random_up_to_bits(unsigned bits)
{
    return random_bits() >> (64 - bits) >> random_bits() % bits;
}

static void pack_random(msgpack_packer *packer, unsigned depth)
{
    static const char bytes[1 << 17] = "some bytes";
    size_t length = random_up_to_bits(17);
    switch (random_bits() % (depth < 2 ? 11 : 9)) {
    case 0:
        msgpack_pack_nil(packer);
        break;
    case 1:
        (length % 2 ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case 2:
        msgpack_pack_uint64(packer, random_up_to_bits(64));
        break;
    case 3:
        msgpack_pack_int64(packer, -(int64_t)random_up_to_bits(63) - 1);
        break;
    case 4:
        msgpack_pack_float(packer, (float)length / 7);
        break;
    case 5:
        msgpack_pack_double(packer, (double)length / -7);
        break;
    case 6:
        msgpack_pack_str_with_body(packer, bytes, length);
        break;
    case 7:
        msgpack_pack_bin_with_body(packer, bytes, length);
        break;
    case 8:
        msgpack_pack_ext_with_body(packer, bytes, length, (int8_t)random_bits());
        break;
    case 9:
        msgpack_pack_array(packer, length % 20);
        for (size_t i = 0; i < length % 20; i++)
            pack_random(packer, depth + 1);
        break;
    default:
        msgpack_pack_map(packer, length % 20);
        for (size_t i = 0; i < length % 20 * 2; i++)
            pack_random(packer, depth + 1);
    }
}

static void assert_bytes(const struct item *item, enum item_kind kind, const char *bytes,
                         size_t length)
{
    assert_int_equal(item->kind, kind);
    assert_true(text_equal(item->bytes, (struct text){bytes, length}));
}

static void assert_reads_as(struct unpacker *in, msgpack_object object)
{
    struct item item;
    assert_true(unpack_item(in, &item));
    switch (object.type) {
    case MSGPACK_OBJECT_NIL:
        assert_int_equal(item.kind, ITEM_NIL);
        break;
    case MSGPACK_OBJECT_BOOLEAN:
        assert_true(item.kind == ITEM_BOOLEAN && item.boolean == object.via.boolean);
        break;
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        assert_true(item.kind == ITEM_INTEGER && item.integer == object.via.u64);
        break;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        assert_true(item.kind == ITEM_INTEGER && item.integer == object.via.i64);
        break;
    case MSGPACK_OBJECT_FLOAT32:
        assert_true(item.kind == ITEM_FLOAT && item.real == object.via.f64);
        break;
    case MSGPACK_OBJECT_FLOAT64:
        assert_true(item.kind == ITEM_DOUBLE && item.real == object.via.f64);
        break;
    case MSGPACK_OBJECT_STR:
        assert_bytes(&item, ITEM_STRING, object.via.str.ptr, object.via.str.size);
        break;
    case MSGPACK_OBJECT_BIN:
        assert_bytes(&item, ITEM_BINARY, object.via.bin.ptr, object.via.bin.size);
        break;
    case MSGPACK_OBJECT_EXT:
        assert_bytes(&item, ITEM_EXTENSION, object.via.ext.ptr, object.via.ext.size);
        assert_int_equal(item.extension, object.via.ext.type);
        break;
    case MSGPACK_OBJECT_ARRAY:
        assert_true(item.kind == ITEM_ARRAY && item.count == object.via.array.size);
        for (size_t i = 0; i < item.count; i++)
            assert_reads_as(in, object.via.array.ptr[i]);
        break;
    case MSGPACK_OBJECT_MAP:
        assert_true(item.kind == ITEM_MAP && item.count == object.via.map.size);
        for (size_t i = 0; i < item.count; i++) {
            assert_reads_as(in, object.via.map.ptr[i].key);
            assert_reads_as(in, object.via.map.ptr[i].val);
        }
        break;
    }
}

static void random_values_read_as_msgpack_c_reads_them(void **state)
{
    (void)state;
    struct buffer packed = {0};
    msgpack_packer packer = packer_into(&packed);
    for (int round = 0; round < 2000; round++) {
        packed.length = 0;
        pack_random(&packer, 0);
        msgpack_unpacked expected;
        msgpack_unpacked_init(&expected);
        assert_int_equal(msgpack_unpack_next(&expected, packed.bytes, packed.length, NULL),
                         MSGPACK_UNPACK_SUCCESS);
        struct unpacker in = unpacker_of(buffer_text(&packed));
        assert_reads_as(&in, expected.data);
        assert_int_equal(unpacker_left(&in), 0);
        msgpack_unpacked_destroy(&expected);

        in = unpacker_of(buffer_text(&packed));
        assert_true(unpack_skip(&in, 1) && unpacker_left(&in) == 0);
        in = unpacker_of((struct text){packed.bytes, random_bits() % packed.length});
        assert_false(unpack_skip(&in, 1));
    }
    buffer_free(&packed);
}

static void a_length_beyond_the_input_is_refused(void **state)
{
    (void)state;
    for (const char *tag = "\xc6\xc9\xdb\xdd\xdf"; *tag; tag++) {
        struct unpacker in = unpacker_of((struct text){(char[]){*tag, 2, 0, 0, 0, 1}, 6});
        struct item item;
        assert_false(unpack_item(&in, &item));
    }
}

static void timestamps_of_all_three_sizes_are_read(void **state)
{
    (void)state;
    static const msgpack_timestamp times[] = {{1, 0}, {1 << 30, 999999999}, {-5, 250000000}};
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        struct buffer packed = {0};
        msgpack_packer packer = packer_into(&packed);
        msgpack_pack_timestamp(&packer, &times[i]);
        struct unpacker in = unpacker_of(buffer_text(&packed));
        struct item item;
        int64_t utc = 0;
        assert_true(unpack_item(&in, &item) && unpack_timestamp(&item, &utc));
        assert_int_equal(item.bytes.length, 4 + 4 * i);
        assert_int_equal(utc, times[i].tv_sec * 1000000 + times[i].tv_nsec / 1000);
        buffer_free(&packed);
    }
}

static void saved_positions_read_back_and_cut_ones_are_refused(void **state)
{
    (void)state;
    struct partition_position partitions[] = {
        position_at(0),
        {.first = 5, .next = INT64_MAX, .last = 9, .last_mark = UINT32_MAX, .shift = INT64_MIN},
    };
    struct table_position table = {text_of("t"), text_of("topic"), 1, 2, 3, true, partitions, 2};
    struct buffer saved = {0};
    positions_write(&saved, (struct positions){&table, 1});

    struct arena arena = {0};
    struct positions read;
    struct error error;
    for (size_t length = 1; length < saved.length; length++)
        assert_false(positions_read((struct text){saved.bytes, length}, &arena, &read, &error));
    assert_true(positions_read(buffer_text(&saved), &arena, &read, &error));
    assert_null(positions_find(read, &(struct table_schema){.name = "t", .topic = "other"}));
    const struct table_position *found =
        positions_find(read, &(struct table_schema){.name = "t", .topic = "topic"});
    assert_true(found->records == 1 && found->rows == 2 && found->dead_letters == 3);
    assert_true(found->has_gaps && found->partition_count == 2);
    assert_memory_equal(found->partitions, partitions, sizeof partitions);
    arena_free(&arena);
    buffer_free(&saved);
}

static void a_position_of_the_first_release_has_only_its_last_anchor(void **state)
{
    (void)state;
    static const char SAVED[] = "\x92\x01\x97\xa1t\xa1u\x05\x05\x00\x00\x94\x02\x07\x06\x2a";
    struct arena arena = {0};
    struct positions read;
    struct error error;
    assert_true(positions_read((struct text){SAVED, sizeof SAVED - 1}, &arena, &read, &error));
    const struct partition_position *position = &read.tables[0].partitions[0];
    assert_true(position->first == 2 && position->next == 7);
    assert_true(position->last == 6 && position->last_mark == 42);
    assert_true(position->oldest == NO_ANCHOR && position->newest_time == NEWEST_TIME_UNKNOWN);
    arena_free(&arena);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_values_read_as_msgpack_c_reads_them),
        cmocka_unit_test(a_length_beyond_the_input_is_refused),
        cmocka_unit_test(timestamps_of_all_three_sizes_are_read),
        cmocka_unit_test(saved_positions_read_back_and_cut_ones_are_refused),
        cmocka_unit_test(a_position_of_the_first_release_has_only_its_last_anchor),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
