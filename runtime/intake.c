#include "runtime/intake.h"

#include "aggregators/expressions/program.h"
#include "aggregators/functions/folded.h"
#include "core/calendar.h"
#include "core/format.h"
#include "core/timezone.h"

struct table_intake {
    struct program *program; /* NULL if no generated column is needed */
    size_t *slots;           /* per column */
    struct batch out;        /* the reader's vectors, and the program's */
};

struct intake {
    const struct plan *plan;
    struct reader *reader;
    struct strays *strays;
    struct table_intake *tables;
    struct arena arena;

    /* The last batch. */
    size_t table;
    struct batch *stored;
    bool has_dropped;
    uint16_t origins[BATCH_ROWS]; /* if so, where the rows that are left were */
    bool has_strays;
    int64_t leads[BATCH_ROWS]; /* if so, as strays_find() gives them */
    struct faults faults;
};

static bool is_computed(const struct plan *plan, size_t table, size_t column)
{
    return plan->generated[table][column] && plan->schema->tables[table].columns[column].needed;
}

struct intake *intake_create(const struct plan *plan, struct reader *reader, struct strays *strays)
{
    struct intake *intake = memory_zeroed(1, sizeof *intake);
    intake->plan = plan;
    intake->reader = reader;
    intake->strays = strays;
    struct expr_context context = {&intake->arena, .timezone = plan->schema->timezone};
    intake->tables = arena_array(&intake->arena, plan->schema->table_count, sizeof *intake->tables);
    for (size_t t = 0; t < plan->schema->table_count; t++) {
        const struct table_schema *schema = &plan->schema->tables[t];
        struct table_intake *table = &intake->tables[t];
        table->slots = arena_array(&intake->arena, schema->column_count, sizeof *table->slots);
        table->out.column_count = table_batch_width(schema);
        table->out.columns =
            arena_array(&intake->arena, table->out.column_count, sizeof(struct vector));
        for (size_t i = 0; i < schema->column_count; i++) {
            if (!is_computed(plan, t, i))
                continue;
            if (!table->program)
                table->program = program_create();
            table->slots[i] =
                program_add(table->program, expr_over_folded(&context, plan->generated[t][i]));
        }
    }
    return intake;
}

void intake_destroy(struct intake *intake)
{
    if (!intake)
        return;
    for (size_t t = 0; t < intake->plan->schema->table_count; t++)
        program_destroy(intake->tables[t].program);
    arena_free(&intake->faults.arena);
    arena_free(&intake->arena);
    memory_free(intake);
}

static void generate(struct intake *intake, size_t index, const struct batch *stored)
{
    struct table_intake *table = &intake->tables[index];
    table->out.row_count = stored->row_count;
    memcpy(table->out.columns, stored->columns, table->out.column_count * sizeof(struct vector));
    if (!table->program)
        return;
    program_start(table->program, stored);
    for (size_t i = 0; i < intake->plan->schema->tables[index].column_count; i++) {
        if (is_computed(intake->plan, index, i))
            table->out.columns[i] = *program_result(table->program, table->slots[i]);
    }
}

/* The flags that a generated column must not have. */
static uint8_t forbidden_flags(const struct column *column)
{
    return MISSING_FAILED | (column->not_null ? MISSING_NULL : 0);
}

static bool looks_clean(const struct intake *intake, size_t index)
{
    const struct table_schema *table = &intake->plan->schema->tables[index];
    const struct batch *batch = &intake->tables[index].out;
    for (size_t i = 0; i < table->column_count; i++) {
        if (is_computed(intake->plan, index, i) &&
            vector_any_missing(&batch->columns[i], batch->row_count,
                               forbidden_flags(&table->columns[i])))
            return false;
    }
    return !intake->has_strays;
}

static void explain_stray(const struct table_schema *schema, struct value time, int64_t lead,
                          struct buffer *cause)
{
    const struct column *column = &schema->columns[schema->time_column];
    buffer_printf(cause, "column %s: ", column->name);
    if (table_has_mask(schema))
        buffer_append_string(cause, "the value");
    else
        format_text(cause, column->type, time);
    buffer_append_string(cause, " is beyond the table's future_margin: it is dated ");
    strays_describe_lead(cause, (double)lead / MICROS_PER_SECOND, timezone_name(schema->timezone));
}

/* Appends what is wrong with the row, if anything. In a table with a mask it shows no value, since
 * a raw one may have landed in the wrong column. */
static void find_fault(struct intake *intake, size_t index, size_t row, struct buffer *cause)
{
    const struct table_schema *schema = &intake->plan->schema->tables[index];
    struct table_intake *table = &intake->tables[index];
    const struct vector *columns = table->out.columns;
    if (schema->primary_key.count > 0 &&
        columns[schema->column_count + KEYED_DELETED].integers[row])
        return;

    for (size_t i = 0; i < schema->column_count; i++) {
        const struct column *column = &schema->columns[i];
        if (!is_computed(intake->plan, index, i) ||
            !(columns[i].missing[row] & forbidden_flags(column)))
            continue;
        buffer_printf(cause, "generated column %s: ", column->name);
        if (!(columns[i].missing[row] & MISSING_FAILED))
            buffer_append_string(cause, "it is NULL, which it must not be");
        else if (table_has_mask(schema))
            program_name_failure(table->program, table->slots[i], row, cause);
        else
            program_explain_failure(table->program, table->slots[i], row, cause);
        return;
    }
    if (intake->has_strays && intake->leads[row] > 0)
        explain_stray(schema, vector_get(&columns[schema->time_column], row), intake->leads[row],
                      cause);
}

static void find_faults(struct intake *intake)
{
    struct buffer cause = {0};
    for (size_t row = 0; row < intake->stored->row_count; row++) {
        cause.length = 0;
        find_fault(intake, intake->table, row, &cause);
        if (cause.length > 0)
            faults_add(&intake->faults, row, buffer_text(&cause));
    }
    buffer_free(&cause);
}

bool intake_reject(struct intake *intake, struct faults *faults, struct error *error)
{
    uint16_t kept[BATCH_ROWS];
    size_t count = 0;
    bool ok = true;
    for (size_t row = 0; ok && row < intake->stored->row_count; row++) {
        uint16_t origin = intake->has_dropped ? intake->origins[row] : (uint16_t)row;
        if (faults->causes[row]) {
            ok = intake->reader->reject(intake->reader, origin, faults->causes[row], error);
        } else {
            intake->origins[count] = origin;
            kept[count++] = (uint16_t)row;
        }
    }
    faults_clear(faults);
    intake->has_dropped = true;
    batch_keep_rows(intake->stored, kept, count);
    generate(intake, intake->table, intake->stored);
    return ok;
}

enum read_result intake_next(struct intake *intake, size_t *table, const struct batch **batch,
                             struct error *error)
{
    enum read_result result = intake->reader->next(intake->reader, table, &intake->stored, error);
    if (result != READ_BATCH)
        return result;

    intake->table = *table;
    intake->has_dropped = false;
    *batch = &intake->tables[*table].out;
    generate(intake, *table, intake->stored);
    intake->has_strays = intake->strays &&
                         strays_find(intake->strays, intake->reader, *table, *batch, intake->leads);
    if (intake->strays && !strays_check(intake->strays, *table, error))
        return READ_FAILED;
    if (looks_clean(intake, *table))
        return READ_BATCH;
    find_faults(intake);
    return intake_reject(intake, &intake->faults, error) ? READ_BATCH : READ_FAILED;
}
