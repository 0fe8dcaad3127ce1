/* State that lacks a row stops tally with an error when that row is retracted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "aggregators/engine.h"
#include "core/log.h"
#include "sql/lineage.h"
#include "sql/pipeline.h"

static const char TABLE[] = "CREATE TABLE t (k BIGINT);"
                            "CREATE VIEW v AS "
                            "WITH counts AS (SELECT k, count(*) AS n FROM t GROUP BY k) ";

static void push_and_tick(struct engine *engine, struct arena *arena)
{
    struct batch batch = batch_create(arena, &(struct type){.id = TYPE_BIGINT}, 1);
    batch_add_row(&batch);
    engine_push(engine, 0, (struct engine_table){.index = 0}, &batch, NULL);
    engine_tick(engine, NO_TIME);
}

static void empty_last_of_kind(struct engine *engine, const struct plan *plan, enum node_kind kind)
{
    size_t id = plan->node_count - 1;
    while (plan->nodes[id]->kind != kind)
        id--;
    struct op_set set = engine_ops(engine);
    struct op *op = set.ops[op_set_find(set, plan->nodes[id]->state_key, 0)];
    for (size_t shard = 0; shard < SHARD_COUNT; shard++)
        op->class->clear(op, shard);
}

/* The second event retracts the count of 1. */
static void count_twice(const char *query, enum node_kind kind, bool loses_state)
{
    struct arena arena = {0};
    struct error error;
    const char *sql = arena_printf(&arena, "%s%s", TABLE, query);
    struct pipeline *pipeline = pipeline_parse(text_of(sql), "test.sql", NULL, &error);
    if (!pipeline || !lineage_plan(pipeline, (struct saved_lineage){0}, &error))
        log_fatal("%s", error.message);
    plan_settle(&pipeline->plan);
    struct engine *engine = engine_create(&pipeline->plan, NULL, pool_create(1));
    push_and_tick(engine, &arena);
    if (loses_state)
        empty_last_of_kind(engine, &pipeline->plan, kind);
    push_and_tick(engine, &arena);
}

static void check(const char *query, enum node_kind kind)
{
    for (int loses_state = 0; loses_state <= 1; loses_state++) {
        int ends[2];
        assert_int_equal(pipe(ends), 0);
        pid_t child = fork();
        if (child == 0) {
            dup2(ends[1], STDERR_FILENO);
            count_twice(query, kind, loses_state);
            _exit(0);
        }
        close(ends[1]);
        int status;
        char said[1024] = "";
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(read(ends[0], said, sizeof said - 1) >= 0);
        close(ends[0]);
        assert_true(WIFEXITED(status));
        assert_int_equal(WEXITSTATUS(status), loses_state);
        assert_int_equal(strstr(said, "retracted more often") != NULL, loses_state);
    }
}

static void a_view_notices(void **state)
{
    (void)state;
    check("SELECT * FROM counts", NODE_VIEW);
}

static void a_group_notices(void **state)
{
    (void)state;
    check("SELECT n, max(k) FROM counts GROUP BY n", NODE_GROUP);
    check("SELECT DISTINCT n FROM counts", NODE_GROUP);
}

static void an_accumulator_notices_when_its_group_adds_up(void **state)
{
    (void)state;
    check("SELECT count(CASE WHEN n = 1 THEN k END) FROM counts", NODE_GROUP);
    check("SELECT histogram(n) FROM counts", NODE_GROUP);
}

static void a_join_notices_with_no_match_to_show_it(void **state)
{
    (void)state;
    check("SELECT a.k, b.n FROM counts a JOIN counts b ON a.n = b.k", NODE_JOIN);
}

static void a_rank_notices(void **state)
{
    (void)state;
    check("SELECT k, row_number() OVER (PARTITION BY n ORDER BY k) FROM counts", NODE_RANK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_view_notices),
        cmocka_unit_test(a_group_notices),
        cmocka_unit_test(an_accumulator_notices_when_its_group_adds_up),
        cmocka_unit_test(a_join_notices_with_no_match_to_show_it),
        cmocka_unit_test(a_rank_notices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
