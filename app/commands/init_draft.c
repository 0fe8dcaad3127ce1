#include "app/commands/init_draft.h"

#include <stdlib.h>

#include "app/commands/init_names.h"
#include "app/commands/init_table.h"
#include "core/calendar.h"
#include "core/utf8.h"

enum {
    STEM_CHARACTERS_MAX = 14, /* of a column's name within a view's */
    LEADERBOARDS_MAX = 3,
};

struct draft {
    struct buffer *sql;
    struct arena arena;
    struct name_list names; /* of tables and views so far */
    bool has_zone;
    int64_t zone_offset;
};

static bool plan_table(struct draft *draft, const struct init_file *file, struct init_table *table,
                       struct error *error)
{
    struct arena *arena = &draft->arena;
    const struct sample *sample = &file->sample;
    *table = (struct init_table){.file = file};
    if (!infer_table(sample, arena, &table->inference, error))
        return false;
    table->stem = unused_name(arena, &draft->names, table_stem(arena, file->path));
    table->name = identifier(arena, table->stem);

    bool has_any = false;
    table->names = arena_array(arena, sample->column_count, sizeof *table->names);
    for (size_t i = 0; i < sample->column_count; i++) {
        table->names[i] = column_name(arena, sample, i);
        has_any |= table->names[i] != NULL;
        if (!table->names[i] && i == table->inference.time_column)
            table->inference.time_column = NO_COLUMN;
    }
    return has_any ||
           error_set(error, "%s: no column has a name of its own; try --no-header", file->path);
}

/* A time with an offset should count on the day that it names. The pipeline's zone sees to that for
 * the first offset that a whole column shares. */
static void choose_zone(struct draft *draft, struct init_table *table)
{
    if (table->inference.time_column == NO_COLUMN)
        return;
    struct column_guess *guess = &table->inference.guesses[table->inference.time_column];
    if (guess->type.id != TYPE_TIMESTAMPTZ)
        return;
    const struct offsets offsets = guess->offsets;
    if (!offsets.differ && (!draft->has_zone || draft->zone_offset == offsets.micros)) {
        draft->has_zone = true;
        draft->zone_offset = offsets.micros;
    } else if (offsets.has_iso_dates) {
        table->keeps_time_as_written = true;
    } else {
        guess->note = "its offsets differ, and days are counted in the zone of SET timezone";
    }
}

static void write_zone(struct draft *draft)
{
    const int minutes = abs((int)(draft->zone_offset / MICROS_PER_MINUTE));
    if (minutes > 0)
        buffer_printf(
            draft->sql,
            "\n-- The sample's offset. If its clocks change in summer, name the place, such "
            "as 'Europe/Oslo'.\nSET timezone = 'GMT%c%02d:%02d';\n",
            draft->zone_offset < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

/* The first column from `start` on that has the role, or NO_COLUMN. */
static size_t find_role(const struct init_table *table, enum column_role role, size_t start)
{
    for (size_t i = start; i < table->file->sample.column_count; i++) {
        if (table->names[i] && table->inference.guesses[i].role == role)
            return i;
    }
    return NO_COLUMN;
}

/* A name made from a column's. */
static const char *prefixed(struct arena *arena, const char *prefix, const char *column)
{
    const char *stem = snake_case(arena, utf8_head(text_of(column), 2 * STEM_CHARACTERS_MAX));
    if (strlen(prefix) + strlen(stem) >= NAME_BYTES_MAX)
        stem = snake_case(arena, utf8_head(text_of(column), STEM_CHARACTERS_MAX));
    return arena_printf(arena, "%s%s", prefix, stem);
}

/* Starts a view that counts rows and adds up the first measure, by `key` unless that is NULL. */
static void write_view(struct draft *draft, const struct init_table *table, const char *wish,
                       const char *key)
{
    struct arena *arena = &draft->arena;
    buffer_printf(draft->sql, "\nCREATE VIEW %s AS\nSELECT %s%scount(*) AS row_count",
                  identifier(arena, unused_name(arena, &draft->names, wish)), key ? key : "",
                  key ? ", " : "");
    const size_t measure = find_role(table, ROLE_MEASURE, 0);
    if (measure != NO_COLUMN)
        buffer_printf(draft->sql, ", sum(%s) AS %s", identifier(arena, table->names[measure]),
                      identifier(arena, prefixed(arena, "total_", table->names[measure])));
    buffer_printf(draft->sql, "\nFROM %s", table->name);
}

static void write_views(struct draft *draft, const struct init_table *table)
{
    struct arena *arena = &draft->arena;
    write_view(draft, table, arena_printf(arena, "%s_summary", table->stem), NULL);
    buffer_append_string(draft->sql, ";\n");

    size_t key = find_role(table, ROLE_CATEGORY, 0);
    if (key == NO_COLUMN)
        key = find_role(table, ROLE_LABEL, 0);
    for (size_t count = 0; key != NO_COLUMN && count < LEADERBOARDS_MAX; count++) {
        const char *column = identifier(arena, table->names[key]);
        write_view(draft, table, prefixed(arena, "top_", table->names[key]), column);
        buffer_printf(draft->sql, "\nGROUP BY %s\nORDER BY count(*) DESC\nLIMIT 10;\n", column);
        key = find_role(table, ROLE_CATEGORY, key + 1);
    }

    if (!table->day)
        return;
    write_view(draft, table, arena_printf(arena, "%s_by_day", table->stem),
               arena_printf(arena, "%s AS day", table->day));
    buffer_append_string(draft->sql, "\nGROUP BY 1\nORDER BY 1 DESC\nLIMIT 14;\n");
}

bool init_draft(const struct init_file *files, size_t count, struct buffer *sql,
                struct error *error)
{
    struct draft draft = {.sql = sql};
    struct init_table *tables = arena_array(&draft.arena, count, sizeof *tables);
    for (size_t i = 0; i < count; i++) {
        if (!plan_table(&draft, &files[i], &tables[i], error)) {
            arena_free(&draft.arena);
            return false;
        }
        choose_zone(&draft, &tables[i]);
    }
    buffer_append_string(
        sql,
        "-- A start from `tally init`. Check the types, then write the views that you need.\n");
    write_zone(&draft);
    for (size_t i = 0; i < count; i++) {
        init_table_write(&tables[i], &draft.arena, sql);
        write_views(&draft, &tables[i]);
    }
    arena_free(&draft.arena);
    return true;
}
