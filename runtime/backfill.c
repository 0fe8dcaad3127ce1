#include "runtime/backfill.h"

#include <sys/param.h>

#include "core/clock.h"
#include "runtime/pump.h"
#include "runtime/watchdog.h"

/* A pass this short leaves little enough for the live input to wait for. So must the last one that
 * is tried, if history is no quicker to read than new records are to come. */
static const double NEAR_SECONDS = 1;
enum { PASSES_MAX = 8 };

/* Between passes that are near, while it is not yet asked to converge. */
static const double REST_SECONDS = 2;

/* Of the memory limit. It is short of where the watchdog stops the whole process. */
static const double MEMORY_SHARE = 0.8;

/* How far each partition of a table has been read again. */
struct offsets {
    struct backfilled {
        int64_t offset;
        int64_t earlier_count, pass_count; /* of records, before the last pass and in it */
    } *items;
    size_t count;
};

struct backfill {
    struct lineage *lineage;
    const struct schema *schema;
    struct backfill_options options;
    struct pump *pump;
    struct arena arena;

    /* By table. */
    bool *is_reread, *is_new;
    struct offsets *offsets;

    bool has_new_tables;      /* that are yet to be read to their ends */
    struct buffer new_tables; /* their positions */

    struct consumer *consumer; /* of the pass under way, or NULL */
    size_t pass_count;         /* that have ended */
    double pass_started, rested_at;

    enum backfill_state state;
    bool is_converging, is_partial;
    struct error failure;
};

/* Takes each partition's `backfilled` from earlier progress, or else how far a pass has come. */
static void note_offsets(struct backfill *backfill, struct positions positions, bool is_progress)
{
    for (size_t table = 0; table < backfill->schema->table_count; table++) {
        const struct table_position *found =
            positions_find(positions, &backfill->schema->tables[table]);
        struct offsets *offsets = &backfill->offsets[table];
        for (size_t i = 0; found && i < found->partition_count; i++) {
            if (i == offsets->count) {
                offsets->items = arena_extend(&backfill->arena, offsets->items, offsets->count++,
                                              sizeof *offsets->items);
                offsets->items[i] = (struct backfilled){};
            }
            const struct partition_position *at = &found->partitions[i];
            struct backfilled *item = &offsets->items[i];
            item->offset = is_progress ? at->backfilled : at->next;
            item->pass_count = is_progress ? at->backfilled_count : at->taken_count;
        }
    }
}

struct backfill *backfill_create(struct driver *driver, struct lineage *lineage,
                                 const struct consumer *live, struct backfill_options options)
{
    struct backfill *backfill = memory_zeroed(1, sizeof *backfill);
    struct arena *arena = &backfill->arena;
    const struct schema *schema = backfill->schema = &lineage->pipeline->schema;
    backfill->lineage = lineage;
    backfill->options = options;
    backfill->pump =
        pump_create(driver, &lineage->pipeline->plan, INPUT_HISTORY, (struct file_list){0});
    backfill->is_reread = arena_array(arena, schema->table_count, sizeof(bool));
    backfill->is_new = arena_array(arena, schema->table_count, sizeof(bool));
    backfill->offsets = arena_array(arena, schema->table_count, sizeof *backfill->offsets);

    struct positions known = consumer_positions(live, arena), resumed = {0};
    for (size_t table = 0; table < schema->table_count; table++) {
        const struct table_schema *declared = &schema->tables[table];
        bool is_new = backfill->is_new[table] = !positions_find(known, declared);
        backfill->is_reread[table] = !is_new && lineage_rebuilds_table(lineage, table);
        backfill->has_new_tables |= is_new;
        if (is_new && positions_find(options.progress, declared))
            positions_add(&resumed, arena, *positions_find(options.progress, declared));
    }
    positions_write(&backfill->new_tables, resumed);
    note_offsets(backfill, options.progress, true);
    return backfill;
}

static void close_consumer(struct backfill *backfill)
{
    pump_read_topics(backfill->pump, NULL, false);
    consumer_close(backfill->consumer);
    backfill->consumer = NULL;
}

void backfill_destroy(struct backfill *backfill)
{
    if (!backfill)
        return;
    close_consumer(backfill);
    pump_destroy(backfill->pump);
    buffer_free(&backfill->new_tables);
    arena_free(&backfill->arena);
    memory_free(backfill);
}

enum backfill_state backfill_state(const struct backfill *backfill)
{
    return backfill->state;
}

const struct error *backfill_failure(const struct backfill *backfill)
{
    return &backfill->failure;
}

bool backfill_is_partial(const struct backfill *backfill)
{
    return backfill->is_partial;
}

void backfill_converge(struct backfill *backfill)
{
    backfill->is_converging = true;
}

bool backfill_is_converging(const struct backfill *backfill)
{
    return backfill->is_converging;
}

bool backfill_has_work(const struct backfill *backfill)
{
    return backfill->state < BACKFILL_MATCHED &&
           (backfill->is_converging || clock_seconds() >= backfill->rested_at);
}

static void add_new_tables(const struct backfill *backfill, struct positions *progress,
                           struct arena *arena)
{
    struct positions added;
    struct error impossible;
    positions_read(arena_text(arena, buffer_text(&backfill->new_tables)), arena, &added,
                   &impossible);
    for (size_t table = 0; table < added.table_count; table++) {
        struct partition_position *partitions = added.tables[table].partitions;
        for (size_t i = 0; i < added.tables[table].partition_count; i++) {
            partitions[i].backfilled = partitions[i].next;
            partitions[i].backfilled_count = partitions[i].taken_count;
        }
        positions_add(progress, arena, added.tables[table]);
    }
}

struct positions backfill_progress(const struct backfill *backfill, const struct consumer *live,
                                   struct arena *arena)
{
    const struct schema *schema = backfill->schema;
    struct positions progress = consumer_positions(live, arena);
    for (size_t table = 0; table < schema->table_count; table++) {
        const struct table_position *found = positions_find(progress, &schema->tables[table]);
        struct offsets offsets = backfill->offsets[table];
        for (size_t i = 0; found && i < found->partition_count; i++) {
            struct partition_position *partition = &found->partitions[i];
            struct backfilled item = i < offsets.count ? offsets.items[i] : (struct backfilled){};
            partition->backfilled = MIN(MAX(partition->first, item.offset), partition->next);
            partition->backfilled_count = item.earlier_count + item.pass_count;
        }
    }
    add_new_tables(backfill, &progress, arena);
    return progress;
}

struct backfill_extent backfill_measure(const struct lineage *lineage, struct positions progress)
{
    const struct schema *schema = &lineage->pipeline->schema;
    struct backfill_extent extent = {0};
    for (size_t table = 0; table < schema->table_count; table++) {
        const struct table_position *found = positions_find(progress, &schema->tables[table]);
        if (!found || !lineage_rebuilds_table(lineage, table))
            continue;
        for (size_t i = 0; i < found->partition_count; i++) {
            const struct partition_position *at = &found->partitions[i];
            extent.done += MAX(at->backfilled - at->first, 0);
            extent.total += at->next - at->first;
        }
    }
    return extent;
}

static bool is_level(const struct backfill *backfill, const struct consumer *live)
{
    struct arena scratch = {0};
    struct backfill_extent extent =
        backfill_measure(backfill->lineage, backfill_progress(backfill, live, &scratch));
    arena_free(&scratch);
    return extent.done == extent.total;
}

/* The error says which records the new views lack. */
static bool refuse_partial(struct error *error)
{
    struct error lack = *error;
    return error_set(error,
                     "the new and changed views cannot be built in full: %s\nUndo the edit, or "
                     "pass --accept-partial to build them from what is left and mark them as "
                     "partial",
                     lack.message);
}

static bool has_all_records(const struct consumer *consumer, struct error *error)
{
    return !consumer_loss(consumer) || error_set(error, "%s", consumer_loss(consumer));
}

/* Dead letters are passed over, so a record that fails here was counted before the edit, unless
 * its letter is gone. Later passes read only records too new for that. */
static bool all_records_fit(const struct backfill *backfill, bool is_done, struct error *error)
{
    for (size_t table = 0; table < backfill->schema->table_count; table++) {
        const char *name = backfill->schema->tables[table].name;
        int64_t failed = consumer_table(backfill->consumer, table).dead_letters;
        int64_t lost = backfill->pass_count ? 0 : consumer_lost_letters(backfill->consumer, table);
        if (failed > lost)
            return error_set(error, "records that were counted no longer fit table %s, as at %s",
                             name, consumer_last_cause(backfill->consumer, table));
        if (is_done && failed > 0 && failed < lost)
            return error_set(error,
                             "records do not fit table %s, and the dead letters that would show "
                             "whether they were counted are gone",
                             name);
    }
    return true;
}

static bool check_history(struct backfill *backfill, bool is_done, struct error *error)
{
    if (has_all_records(backfill->consumer, error) && all_records_fit(backfill, is_done, error))
        return true;
    if (!backfill->options.accepts_partial)
        return refuse_partial(error);
    backfill->is_partial = true;
    lineage_mark_partial(backfill->lineage);
    return true;
}

static bool open_consumer(struct backfill *backfill, struct consumer_options source,
                          struct error *error)
{
    backfill->pass_started = clock_seconds();
    backfill->consumer = consumer_open(backfill->schema, &source, error);
    pump_read_topics(backfill->pump, backfill->consumer, true);
    return backfill->consumer;
}

/* A mistyped topic would put empty views in the place of full ones. */
static bool check_topics_exist(const struct backfill *backfill, struct positions read,
                               struct error *error)
{
    for (size_t i = 0; !backfill->is_converging && i < read.table_count; i++) {
        struct text topic = read.tables[i].topic;
        if (read.tables[i].partition_count == 0)
            return error_set(error, "topic %.*s does not exist", (int)topic.length, topic.bytes);
    }
    return true;
}

static bool read_new_tables(struct backfill *backfill, double seconds, struct error *error)
{
    struct consumer_options source = backfill->options.source;
    source.tables = backfill->is_new;
    source.resume = buffer_text(&backfill->new_tables);
    if (!backfill->consumer && !open_consumer(backfill, source, error))
        return false;
    enum read_result result = pump_run(backfill->pump, clock_seconds() + seconds, error);
    if (result == READ_FAILED || !consumer_maintain(backfill->consumer, error) ||
        !consumer_flush(backfill->consumer, error))
        return false;

    struct arena scratch = {0};
    struct positions read = consumer_positions(backfill->consumer, &scratch);
    backfill->new_tables.length = 0;
    positions_write(&backfill->new_tables, read);
    bool ok = check_topics_exist(backfill, read, error);
    arena_free(&scratch);
    if (result == READ_END) {
        backfill->has_new_tables = false;
        close_consumer(backfill);
    }
    return ok;
}

static void carry_counts(struct backfill *backfill)
{
    for (size_t table = 0; table < backfill->schema->table_count; table++) {
        for (size_t i = 0; i < backfill->offsets[table].count; i++) {
            struct backfilled *item = &backfill->offsets[table].items[i];
            item->earlier_count += item->pass_count;
            item->pass_count = 0;
        }
    }
}

static bool open_pass(struct backfill *backfill, struct consumer *live, struct error *error)
{
    struct arena scratch = {0};
    struct positions until = backfill_progress(backfill, live, &scratch);
    for (size_t table = 0; table < until.table_count; table++) {
        struct partition_position *partitions = until.tables[table].partitions;
        for (size_t i = 0; i < until.tables[table].partition_count; i++) {
            partitions[i].first = MIN(partitions[i].backfilled, partitions[i].next);
            partitions[i].taken_count =
                MAX(partitions[i].taken_count - partitions[i].backfilled_count, 0);
        }
    }
    carry_counts(backfill);
    struct consumer_options source = backfill->options.source;
    source.tables = backfill->is_reread;
    source.until = positions_text(&scratch, until);
    source.accept_data_loss = backfill->options.accepts_partial;
    bool ok = open_consumer(backfill, source, error) && check_history(backfill, false, error);
    arena_free(&scratch);
    return ok;
}

static void come_near(struct backfill *backfill, const struct consumer *live)
{
    bool is_matched = backfill->is_converging && is_level(backfill, live);
    backfill->state = is_matched ? BACKFILL_MATCHED : BACKFILL_NEAR;
    backfill->rested_at = clock_seconds() + REST_SECONDS;
}

static bool read_history(struct backfill *backfill, struct consumer *live, double seconds,
                         struct error *error)
{
    if (!backfill->consumer && is_level(backfill, live)) {
        come_near(backfill, live);
        return true;
    }
    /* A pass knows which records were set aside by their dead letters. */
    if (!backfill->consumer && !(consumer_flush(live, error) && open_pass(backfill, live, error)))
        return false;
    enum read_result result = pump_run(backfill->pump, clock_seconds() + seconds, error);
    if (result == READ_FAILED || !consumer_maintain(backfill->consumer, error) ||
        !check_history(backfill, result == READ_END, error))
        return false;

    struct arena scratch = {0};
    note_offsets(backfill, consumer_positions(backfill->consumer, &scratch), false);
    arena_free(&scratch);
    if (result != READ_END)
        return true;
    close_consumer(backfill);
    bool is_short = clock_seconds() - backfill->pass_started < NEAR_SECONDS;
    if (++backfill->pass_count >= PASSES_MAX || is_short || backfill->is_converging)
        come_near(backfill, live);
    return true;
}

static bool check_memory(const struct backfill *backfill, struct error *error)
{
    double limit = (double)backfill->pump->driver->memory_limit;
    return !backfill->consumer || backfill->is_converging ||
           (double)memory_in_use() < MEMORY_SHARE * limit ||
           error_set(error, "the new and changed views need more memory than --memory-limit "
                            "leaves beside the running ones");
}

void backfill_step(struct backfill *backfill, struct consumer *live, double seconds)
{
    struct error *error = &backfill->failure;
    bool ok = backfill->has_new_tables ? read_new_tables(backfill, seconds, error)
                                       : read_history(backfill, live, seconds, error);
    if (!ok || !check_memory(backfill, error))
        backfill->state = BACKFILL_FAILED;
}

bool backfill_hand_over(const struct lineage *lineage, struct consumer *live, struct error *error)
{
    bool ok = true;
    for (size_t table = 0; ok && table < lineage->pipeline->schema.table_count; table++)
        ok = !lineage_rebuilds_table(lineage, table) || consumer_note_rebuilt(live, table, error);
    return ok;
}

bool backfill_check(const struct lineage *lineage, struct consumer_options source,
                    struct error *error)
{
    const struct schema *schema = &lineage->pipeline->schema;
    bool *tables = arena_array(&lineage->pipeline->arena, schema->table_count, sizeof *tables);
    for (size_t table = 0; table < schema->table_count; table++)
        tables[table] = lineage_rebuilds_table(lineage, table);
    source.tables = tables;
    struct consumer *consumer = consumer_open(schema, &source, error);
    bool ok = consumer && (has_all_records(consumer, error) || refuse_partial(error));
    consumer_close(consumer);
    return ok;
}
