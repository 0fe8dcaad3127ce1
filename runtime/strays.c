#include "runtime/strays.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "core/calendar.h"
#include "core/clock.h"
#include "core/log.h"
#include "core/thread.h"
#include "core/timezone.h"
#include "runtime/intake.h"
#include "runtime/margin.h"
#include "runtime/time_census.h"

struct table_strays {
    int64_t margin;
    _Atomic int64_t last_lead;

    /* The rest is for files, under the lock. */
    pthread_mutex_t lock;
    struct file_list files;
    bool is_piped;
    struct time_census *census; /* NULL if `future_margin` settles it */
    int64_t counted_at;         /* when regular files were counted; 0 before that */
    bool has_warned;

    /* Of a pipe: the greatest lead that it has been allowed, and the instant that this reached. */
    int64_t allowed_lead, allowed_until;
    atomic_bool has_counted_stray;
};

struct strays {
    const struct plan *plan;
    struct table_strays *tables;
    struct arena arena;
};

static struct file_list files_of(struct file_list files, size_t table, struct arena *arena)
{
    struct file_list own = {arena_array(arena, files.count, sizeof *own.sources), 0};
    for (size_t i = 0; i < files.count; i++) {
        if (files.sources[i].table == table)
            own.sources[own.count++] = files.sources[i];
    }
    return own;
}

struct strays *strays_create(const struct plan *plan, struct file_list files)
{
    struct strays *strays = memory_zeroed(1, sizeof *strays);
    struct arena *arena = &strays->arena;
    strays->plan = plan;
    strays->tables = arena_array(arena, plan->schema->table_count, sizeof *strays->tables);
    for (size_t i = 0; i < plan->schema->table_count; i++) {
        const struct table_schema *schema = &plan->schema->tables[i];
        struct table_strays *table = &strays->tables[i];
        pthread_mutex_init(&table->lock, NULL);
        if (schema->time_column == NO_COLUMN)
            continue;
        table->margin =
            schema->has_future_margin ? schema->future_margin_micros : margin_default(plan, i);
        table->files = files_of(files, i, arena);
        table->is_piped = !file_list_is_regular(table->files);
        if (table->files.count > 0 && !schema->has_future_margin)
            table->census = arena_array(arena, 1, sizeof *table->census);
    }
    return strays;
}

void strays_destroy(struct strays *strays)
{
    if (!strays)
        return;
    for (size_t i = 0; i < strays->plan->schema->table_count; i++)
        pthread_mutex_destroy(&strays->tables[i].lock);
    arena_free(&strays->arena);
    memory_free(strays);
}

/* One batch under judgement. All times are instants. */
struct trial {
    const struct table_schema *schema;
    struct table_strays *table;
    const struct batch *batch;
    int64_t now, newest;
};

static int64_t time_at(const struct trial *trial, size_t row)
{
    const struct vector *times = &trial->batch->columns[trial->schema->time_column];
    return times->missing[row] ? NO_TIME : table_time(trial->schema, times->integers[row]);
}

static bool is_any_ahead(const struct trial *trial)
{
    return trial->newest > trial->now + trial->table->margin;
}

/* Of a batch with nothing ahead, the first and the newest event tell enough. */
static void count_batch(const struct trial *trial)
{
    const struct table_strays *table = trial->table;
    size_t counted = is_any_ahead(trial) ? trial->batch->row_count : 1;
    for (size_t row = 0; row < counted; row++) {
        if (time_at(trial, row) != NO_TIME)
            time_census_add(table->census, time_at(trial, row), 1, trial->now, table->margin);
    }
    time_census_add(table->census, trial->newest, (int64_t)(trial->batch->row_count - counted),
                    trial->now, table->margin);
}

static void skip_bad_row(void *context, const struct rejected_row *row)
{
    (void)context;
    (void)row;
}

/* Whatever is wrong with the files, the reading proper will meet and report. */
static void count_files(const struct plan *plan, struct trial trial)
{
    struct error ignored;
    struct file_options options = {.reader_count = 1};
    struct file_input *input = file_input_open(plan->schema, trial.table->files, options, &ignored);
    trial.table->counted_at = trial.now;
    if (!input)
        return;
    file_input_divert_bad_rows(input, skip_bad_row, NULL);
    struct intake *intake = intake_create(plan, file_input_reader(input, 0), NULL);
    for (enum read_result result = READ_IDLE; result == READ_IDLE || result == READ_BATCH;) {
        size_t table;
        result = intake_next(intake, &table, &trial.batch, &ignored);
        trial.newest =
            result == READ_BATCH ? table_newest_time(trial.schema, trial.batch) : NO_TIME;
        if (trial.newest != NO_TIME)
            count_batch(&trial);
    }
    intake_destroy(intake);
    file_input_destroy(input);
}

static void warn_of_lead(const struct trial *trial, int64_t lead)
{
    struct buffer text = {0};
    strays_describe_lead(&text, (double)lead / MICROS_PER_SECOND,
                         timezone_name(trial->schema->timezone));
    log_warning("table %s has many events dated up to %s", trial->schema->name,
                buffer_string(&text));
    buffer_free(&text);
    trial->table->last_lead = lead;
    trial->table->has_warned = true;
}

/* A pipe's first events have nothing to be judged by. Later ones may show that they were strays. */
static void review_pipe(const struct trial *trial)
{
    struct table_strays *table = trial->table;
    int64_t lead = time_census_allowed_lead(table->census, table->margin);
    if (lead > table->allowed_lead) {
        table->allowed_lead = lead;
        table->allowed_until = trial->now + lead;
    }
    if (lead < table->allowed_lead && table->allowed_until > trial->now + table->margin)
        table->has_counted_stray = true;
}

static int64_t latest_in_files(const struct plan *plan, const struct trial *trial)
{
    struct table_strays *table = trial->table;
    int64_t latest = trial->now + table->margin;
    if (!table->is_piped && !is_any_ahead(trial))
        return latest;

    pthread_mutex_lock(&table->lock);
    if (table->is_piped) {
        count_batch(trial);
        if (table->has_warned || is_any_ahead(trial))
            review_pipe(trial);
    } else if (table->counted_at == 0) {
        count_files(plan, *trial);
    }
    if (is_any_ahead(trial)) {
        int64_t lead = time_census_allowed_lead(table->census, table->margin);
        latest = MAX(latest, (table->is_piped ? trial->now : table->counted_at) + lead);
        if (lead > table->margin && !table->has_warned)
            warn_of_lead(trial, lead);
    }
    pthread_mutex_unlock(&table->lock);
    return latest;
}

static int64_t latest_allowed(const struct plan *plan, const struct trial *trial,
                              const struct reader *reader)
{
    if (trial->table->census)
        return latest_in_files(plan, trial);
    /* What was counted once must count again, even if an earlier release allowed more. */
    return trial->now +
           (reader->is_rereading ? trial->schema->future_margin_micros : trial->table->margin);
}

/* A stray stays one when it is read after its time has come. But producers may stamp records as
 * they like, so a stamp that is more than a day older than the event says nothing. */
static int64_t lead_when_sent(const struct trial *trial, struct reader *reader, size_t row)
{
    int64_t time = time_at(trial, row), sent = reader->sent_time(reader, row);
    bool is_stray =
        sent != NO_TIME && time > sent + trial->table->margin && time <= sent + MICROS_PER_DAY;
    return is_stray ? time - sent : 0;
}

bool strays_find(struct strays *strays, struct reader *reader, size_t table,
                 const struct batch *batch, int64_t leads[BATCH_ROWS])
{
    struct trial trial = {&strays->plan->schema->tables[table], &strays->tables[table],
                          .batch = batch};
    trial.newest = table_newest_time(trial.schema, batch);
    if (trial.newest == NO_TIME)
        return false;
    trial.now = clock_utc_micros();
    int64_t latest = latest_allowed(strays->plan, &trial, reader), surely_good = latest;
    if (reader->sent_time && !reader->is_rereading)
        surely_good = MIN(latest, reader->earliest_sent_time + trial.table->margin);
    if (trial.newest <= surely_good)
        return false;

    int64_t last_lead = 0;
    for (size_t row = 0; row < batch->row_count; row++) {
        int64_t time = time_at(&trial, row);
        if (time > latest)
            leads[row] = time - trial.now;
        else
            leads[row] = time > surely_good ? lead_when_sent(&trial, reader, row) : 0;
        last_lead = leads[row] ? leads[row] : last_lead;
    }
    if (last_lead)
        trial.table->last_lead = last_lead;
    return last_lead != 0;
}

void strays_describe_lead(struct buffer *out, double seconds, const char *zone)
{
    double minutes = seconds / 60, hours = minutes / 60;
    if (minutes < 60)
        buffer_printf(out, "%.1f minutes in the future", minutes);
    else if (hours < 48)
        buffer_printf(out, "%.1f hours in the future", hours);
    else
        buffer_printf(out, "%.0f days in the future", hours / 24);

    /* Zones are at least a quarter of an hour apart, and at most 26 hours. */
    if (minutes > 10 && hours <= 26)
        buffer_printf(out,
                      ". The pipeline's time zone is %s: if the input has the local times of "
                      "another, SET timezone to that",
                      zone);
}

bool strays_check(const struct strays *strays, size_t table, struct error *error)
{
    return !strays->tables[table].has_counted_stray ||
           error_set(error,
                     "table %s: an event that is dated in the future was counted before the pipe "
                     "had shown it to be a stray; set future_margin = '5 minutes', which makes it "
                     "a bad row",
                     strays->plan->schema->tables[table].name);
}

int64_t strays_last_lead(const struct strays *strays, size_t table)
{
    return strays->tables[table].last_lead;
}
