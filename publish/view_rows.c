#include "publish/view_rows.h"

#include "core/decay.h"
#include "core/format.h"

static enum storage storage_of(const struct view_schema *view, size_t column)
{
    return type_storage(view->columns[column].type);
}

void row_load(struct value *values, const struct batch *batch, size_t row)
{
    for (size_t i = 0; i < batch->column_count; i++)
        values[i] = vector_get(&batch->columns[i], row);
}

void row_encode(struct buffer *out, const struct view_schema *view, const struct value *values)
{
    for (size_t i = 0; i < view->order_count; i++) {
        struct sort_column sort = view->order[i];
        ordered_write(out, storage_of(view, sort.column), sort.direction, values[sort.column]);
    }
    for (size_t i = 0; i < view->column_count; i++)
        ordered_write(out, storage_of(view, i), ASCENDING, values[i]);
}

void row_decode(struct value *values, const struct view_schema *view, struct text encoded,
                struct arena *arena)
{
    for (size_t i = 0; i < view->order_count; i++)
        ordered_skip(&encoded, storage_of(view, view->order[i].column), view->order[i].direction);
    for (size_t i = 0; i < view->column_count; i++)
        values[i] = ordered_read(&encoded, storage_of(view, i), ASCENDING, arena);
}

struct column *view_shown_columns(const struct view_schema *view, struct arena *arena)
{
    struct column *columns = arena_copy(arena, view->columns, view->column_count * sizeof *columns);
    for (size_t i = 0; i < view->column_count; i++) {
        if (columns[i].type.id == TYPE_DECAYED)
            columns[i].type = type_of(TYPE_DOUBLE);
    }
    return columns;
}

void row_finish(struct value *values, const struct view_schema *view, const int64_t *stream_times)
{
    for (size_t i = 0; i < view->column_count; i++) {
        struct type type = view->columns[i].type;
        if (type.id == TYPE_DECAYED && !values[i].is_null)
            values[i].real =
                decay_value_at(type.decay, values[i].wide,
                               decay_time(type.decay, stream_times[type.decay->table]));
    }
}

struct row_writer row_writer_create(const struct column *columns, size_t column_count,
                                    struct arena *arena)
{
    struct text *labels = arena_array(arena, column_count, sizeof *labels);
    struct buffer label = {0};
    for (size_t i = 0; i < column_count; i++) {
        label.length = 0;
        if (i > 0)
            buffer_append_byte(&label, ',');
        format_json_string(&label, text_of(columns[i].name));
        buffer_append_byte(&label, ':');
        labels[i] = arena_text(arena, buffer_text(&label));
    }
    buffer_free(&label);
    return (struct row_writer){columns, labels, column_count};
}

void row_write_json(struct buffer *out, const struct row_writer *writer, const struct value *values)
{
    buffer_append_byte(out, '{');
    for (size_t i = 0; i < writer->column_count; i++) {
        buffer_append_text(out, writer->labels[i]);
        format_json(out, writer->columns[i].type, values[i]);
    }
    buffer_append_byte(out, '}');
}
