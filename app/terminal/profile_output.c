#include "app/terminal/profile_output.h"

#include <math.h>

#include "core/format.h"
#include "state/tables/dictionary.h"

/* A count is JSON so that a whole one prints with no fraction. */
static const struct column TAG_COLUMNS[] = {
    {.name = "tag_id", .type = {.id = TYPE_TEXT}},
    {.name = "tag_name", .type = {.id = TYPE_TEXT}},
    {.name = "tag_type", .type = {.id = TYPE_TEXT}},
    {.name = "count", .type = {.id = TYPE_JSON}},
    {.name = "weight", .type = {.id = TYPE_DOUBLE}},
};
enum { TAG_COLUMN_COUNT = COUNT_OF(TAG_COLUMNS) };

/* A column of the wide table. */
struct tag_type {
    size_t column;
    struct buffer names; /* of the user in hand */
};

struct profile_output {
    struct output *output;
    bool is_wide, has_tag_rows;
    struct dictionary types;
    struct column *columns;
    struct value *values;
    size_t column_count;
    struct buffer text;
    struct arena arena;
};

struct type user_id_type(bool is_numeric)
{
    return type_of(is_numeric ? TYPE_JSON : TYPE_TEXT);
}

static void load_tag(struct value *values, const struct profile_tag *tag, struct buffer *count)
{
    count->length = 0;
    count_write(count, tag->measure.count);
    values[0] = tag->id;
    values[1] = tag->name;
    values[2] = tag->type;
    values[3] =
        (struct value){.text = buffer_text(count), .is_null = !isfinite(tag->measure.count)};
    values[4] = (struct value){.real = tag->measure.weight, .is_null = isnan(tag->measure.weight)};
}

void profile_write_json(struct buffer *out, const struct profile *profile)
{
    buffer_append_string(out, "{\"user_id\":");
    format_json(out, user_id_type(profile_has_numeric_user(profile)),
                (struct value){.text = profile->user});
    buffer_append_string(out, profile->tag_count > 0 ? ",\"tags\":[" : ",\"tags\":null");
    struct buffer count = {0};
    for (size_t i = 0; i < profile->tag_count; i++) {
        struct value values[TAG_COLUMN_COUNT];
        load_tag(values, &profile->tags[i], &count);
        for (size_t j = 0; j < TAG_COLUMN_COUNT; j++) {
            buffer_append_string(out, j == 0 ? "{\"" : ",\"");
            buffer_append_string(out, TAG_COLUMNS[j].name);
            buffer_append_string(out, "\":");
            format_json(out, TAG_COLUMNS[j].type, values[j]);
        }
        buffer_append_string(out, i + 1 < profile->tag_count ? "}," : "}]");
    }
    buffer_append_byte(out, '}');
    buffer_free(&count);
}

static struct profile_output *create(struct output *output)
{
    struct profile_output *printer = memory_alloc(sizeof *printer);
    *printer = (struct profile_output){.output = output,
                                       .types = dictionary_create(sizeof(struct tag_type))};
    return printer;
}

static void begin(struct profile_output *printer, struct type user_type)
{
    struct arena *arena = &printer->arena;
    size_t count = 1 + printer->types.count + (printer->has_tag_rows ? TAG_COLUMN_COUNT : 0);
    printer->column_count = count;
    printer->columns = arena_array(arena, count, sizeof *printer->columns);
    printer->values = arena_array(arena, count, sizeof *printer->values);
    printer->columns[0] = (struct column){.name = "user_id", .type = user_type};

    const struct text *types = dictionary_sorted_keys(&printer->types, arena);
    for (size_t i = 0; i < printer->types.count; i++) {
        ((struct tag_type *)dictionary_find(&printer->types, types[i]))->column = 1 + i;
        printer->columns[1 + i] =
            (struct column){.name = types[i].bytes, .type = type_of(TYPE_TEXT)};
    }
    if (printer->has_tag_rows)
        memcpy(printer->columns + count - TAG_COLUMN_COUNT, TAG_COLUMNS, sizeof TAG_COLUMNS);
    output_begin(printer->output, printer->columns, count);
}

struct profile_output *profile_output_begin(struct output *output)
{
    struct profile_output *printer = create(output);
    printer->has_tag_rows = true;
    begin(printer, type_of(TYPE_TEXT));
    return printer;
}

static struct text type_of_tag(const struct profile_tag *tag)
{
    return tag->type.is_null ? tag->view->name : tag->type.text;
}

struct profile_output *profile_output_begin_wide(struct output *output,
                                                 const struct profile *all_tags)
{
    struct profile_output *printer = create(output);
    printer->is_wide = true;
    for (size_t i = 0; i < all_tags->tag_count; i++) {
        if (all_tags->tags[i].view->is_measured)
            printer->has_tag_rows = true;
        else
            dictionary_add(&printer->types, type_of_tag(&all_tags->tags[i]));
    }
    begin(printer, user_id_type(profile_has_numeric_user(all_tags)));
    return printer;
}

/* Several tags of one type share its cell. */
static void load_types(struct profile_output *printer, const struct profile *profile)
{
    for (size_t i = 0; i < printer->types.count; i++)
        printer->values[1 + i] = (struct value){.text = {0}, .is_null = true};
    for (size_t i = 0; i < profile->tag_count; i++) {
        const struct profile_tag *tag = &profile->tags[i];
        struct tag_type *type = dictionary_find(&printer->types, type_of_tag(tag));
        if (!type || tag->view->is_measured || tag->name.is_null)
            continue;
        struct value *cell = &printer->values[type->column];
        if (cell->is_null)
            type->names.length = 0;
        else
            buffer_append_string(&type->names, ", ");
        buffer_append_text(&type->names, tag->name.text);
        *cell = (struct value){.text = buffer_text(&type->names)};
    }
}

void profile_output_add(struct profile_output *printer, const struct profile *profile)
{
    if (!printer->is_wide && output_format_of(printer->output) == OUTPUT_JSON) {
        printer->text.length = 0;
        profile_write_json(&printer->text, profile);
        output_line(printer->output, buffer_text(&printer->text));
        return;
    }
    printer->values[0] = (struct value){.text = profile->user};
    load_types(printer, profile);
    if (!printer->has_tag_rows && profile->tag_count > 0)
        output_row(printer->output, printer->values);
    for (size_t i = 0; printer->has_tag_rows && i < profile->tag_count; i++) {
        if (printer->is_wide && !profile->tags[i].view->is_measured)
            continue;
        load_tag(printer->values + printer->column_count - TAG_COLUMN_COUNT, &profile->tags[i],
                 &printer->text);
        output_row(printer->output, printer->values);
    }
}

void profile_output_end(struct profile_output *printer)
{
    output_end(printer->output);
    size_t cursor = 0;
    for (struct tag_type *type; (type = dictionary_next(&printer->types, &cursor));)
        buffer_free(&type->names);
    dictionary_free(&printer->types);
    buffer_free(&printer->text);
    arena_free(&printer->arena);
    memory_free(printer);
}

void audience_output(struct output *output, const struct audience *audience, bool is_ranked)
{
    const struct column columns[] = {
        {.name = "user_id", .type = user_id_type(audience->has_numeric_users)},
        {.name = "weight", .type = type_of(TYPE_DOUBLE)},
    };
    output_begin(output, columns, is_ranked ? 2 : 1);
    for (size_t i = 0; i < audience->count; i++)
        output_row(output, (const struct value[]){{.text = audience->users[i]},
                                                  {.real = is_ranked ? audience->weights[i] : 0}});
    output_end(output);
}
