#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <assert.h>
#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "aggregators/accumulators/accumulators.h"
#include "sql/optimiser/optimise.h"
#include "state/checkpoint/checkpoint.h"
#include "state/checkpoint/format.h"

enum { SECTIONS = 3, NONE = -1, REFUSED = -2 };

static char path[32];
static struct state_directory directory;
static struct error error;

static int make_directory(void **state)
{
    (void)state;
    snprintf(path, sizeof path, "/tmp/tally-test-XXXXXX");
    return !mkdtemp(path) || !state_directory_open(&directory, path, &error);
}

static int remove_directory(void **state)
{
    (void)state;
    const char *const names[] = {CHECKPOINT_NEWEST, CHECKPOINT_PREVIOUS, "identity"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        unlinkat(directory.descriptor, names[i], 0);
    state_directory_close(&directory);
    return rmdir(path); /* fails if a test left any other file */
}

/* Section i holds the mark, 100 * i times. */
static bool save(char mark, bool keep_previous)
{
    struct checkpoint_writer *writer = checkpoint_begin(&directory, SECTIONS, keep_previous);
    for (size_t section = SECTIONS; section-- > 0;) {
        struct buffer bytes = {0};
        while (bytes.length < 100 * section)
            buffer_append_byte(&bytes, mark);
        checkpoint_add(writer, section, &bytes);
    }
    uint64_t size;
    return checkpoint_finish(writer, &size, &error);
}

/* The mark of the checkpoint that opens, all of whose bytes are checked; or NONE, or REFUSED. */
static int load(void)
{
    struct checkpoint *checkpoint;
    if (!checkpoint_open(path, SECTIONS, &checkpoint, &error))
        return REFUSED;
    int mark = NONE;
    struct buffer bytes = {0};
    for (size_t section = 0; checkpoint && section < SECTIONS; section++) {
        assert_true(checkpoint_read(checkpoint, section, &bytes));
        assert_int_equal(bytes.length, 100 * section);
        for (size_t i = 0; i < bytes.length; i++) {
            mark = mark == NONE ? (unsigned char)bytes.bytes[i] : mark;
            assert_int_equal(bytes.bytes[i], mark);
        }
    }
    buffer_free(&bytes);
    checkpoint_close(checkpoint);
    return mark;
}

static int open_newest(void)
{
    int file = openat(directory.descriptor, CHECKPOINT_NEWEST, O_RDWR);
    assert(file >= 0);
    return file;
}

static void flip(int file, off_t bit)
{
    unsigned char byte;
    assert_int_equal(pread(file, &byte, 1, bit / 8), 1);
    byte ^= 1U << bit % 8;
    assert_int_equal(pwrite(file, &byte, 1, bit / 8), 1);
}

static void the_newest_opens_and_else_the_one_before(void **state)
{
    (void)state;
    assert_int_equal(load(), NONE);
    assert_true(save('a', false) && save('b', false) && save('c', false));
    assert_int_equal(load(), 'c');

    assert_true(save('d', true));
    assert_int_equal(load(), 'd');
    unlinkat(directory.descriptor, CHECKPOINT_NEWEST, 0);
    assert_int_equal(load(), 'b');
}

static void every_flipped_bit_and_every_cut_is_noticed(void **state)
{
    (void)state;
    assert_true(save('a', false));
    int file = open_newest();
    off_t size = lseek(file, 0, SEEK_END);
    for (off_t bit = 0; bit < 8 * size; bit++) {
        flip(file, bit);
        assert_int_equal(load(), REFUSED);
        flip(file, bit);
    }
    assert_int_equal(load(), 'a');
    while (size-- > 0) {
        assert_int_equal(ftruncate(file, size), 0);
        assert_int_equal(load(), REFUSED);
    }
    close(file);
}

static void a_later_format_is_refused_and_not_passed_over(void **state)
{
    (void)state;
    assert_true(save('a', false) && save('b', false));
    struct file_header header = {CHECKPOINT_MAGIC, CHECKPOINT_VERSION + 1, SECTIONS, 0};
    header.checksum = file_checksum(header);
    int file = open_newest();
    assert_int_equal(write(file, &header, sizeof header), sizeof header);
    close(file);
    assert_int_equal(load(), REFUSED);
    assert_non_null(strstr(error.message, "run a later release"));
}

static void a_failed_write_leaves_the_others_and_no_litter(void **state)
{
    (void)state;
    assert_true(save('a', false));
    assert_int_equal(symlinkat("/dev/full", directory.descriptor, "checkpoint.unfinished"), 0);
    assert_false(save('b', false));
    assert_non_null(strstr(error.message, "No space left"));
    assert_int_equal(load(), 'a');
}

static void a_directory_has_one_user_and_keeps_its_identity(void **state)
{
    (void)state;
    struct state_directory first = directory, second;
    assert_false(state_directory_open(&second, path, &error));
    state_directory_close(&second);

    state_directory_close(&directory);
    assert_true(state_directory_open(&directory, path, &error));
    assert_int_equal(strlen(directory.identity), 32);
    assert_string_equal(directory.identity, first.identity);
}

static bool plan_uses(const struct plan *plan, const struct accumulator *accumulator)
{
    for (size_t id = 0; id < plan->node_count; id++) {
        const struct node *node = plan->nodes[id];
        for (size_t i = 0; i < node->group.aggregate_count; i++) {
            bool retracting = node->inputs[0].source->retracting;
            if (aggregate_accumulator(&node->group.aggregates[i], retracting) == accumulator)
                return true;
        }
    }
    return false;
}

static void the_crash_tests_pipeline_uses_every_operator_and_accumulator(void **state)
{
    (void)state;
    struct pipeline *pipeline = pipeline_load("tests/checkpoints/everything.sql", NULL, &error);
    assert_non_null(pipeline);
    pipeline_optimise(pipeline, NULL);
    unsigned kinds = 0;
    for (size_t id = 0; id < pipeline->plan.node_count; id++)
        kinds |= 1U << pipeline->plan.nodes[id]->kind;
    assert_int_equal(kinds, (2U << NODE_VIEW) - 1);

    const struct accumulator *const all[] = {
        &accumulator_count,
        &accumulator_total,
        &accumulator_integer_sum,
        &accumulator_wide_sum,
        &accumulator_real_sum,
        &accumulator_exact_real_sum,
        &accumulator_deviation,
        &accumulator_exact_deviation,
        &accumulator_decayed_sum,
        &accumulator_exact_decayed_sum,
        &accumulator_narrow_extreme,
        &accumulator_wide_extreme,
        &accumulator_text_extreme,
        &accumulator_counted_extreme,
        &accumulator_counted_distinct,
        &accumulator_counted_quantile,
        &accumulator_histogram,
        &accumulator_hyperloglog,
        &accumulator_quantile_sketch,
    };
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (!plan_uses(&pipeline->plan, all[i]))
            fail_msg("accumulator %zu is not used", i);
    }
    pipeline_destroy(pipeline);
}

#define IN_DIRECTORY(test) cmocka_unit_test_setup_teardown(test, make_directory, remove_directory)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_DIRECTORY(the_newest_opens_and_else_the_one_before),
        IN_DIRECTORY(every_flipped_bit_and_every_cut_is_noticed),
        IN_DIRECTORY(a_later_format_is_refused_and_not_passed_over),
        IN_DIRECTORY(a_failed_write_leaves_the_others_and_no_litter),
        IN_DIRECTORY(a_directory_has_one_user_and_keeps_its_identity),
        cmocka_unit_test(the_crash_tests_pipeline_uses_every_operator_and_accumulator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
