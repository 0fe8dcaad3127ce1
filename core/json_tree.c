/* What core/json.h does with a tree once it is parsed. */
#include "core/json.h"

#include "core/buffer.h"
#include "core/format.h"

const struct json_node *json_member(const struct json_node *object, struct text name)
{
    if (object->kind != JSON_OBJECT)
        return NULL;
    const struct json_node *key = json_first(object);
    for (size_t i = 0; i < object->count; i++, key = json_next(key + 1)) {
        if (text_equal(key->text, name))
            return key + 1;
    }
    return NULL;
}

const struct json_node *json_element(const struct json_node *array, size_t index)
{
    if (array->kind != JSON_ARRAY || index >= array->count)
        return NULL;
    const struct json_node *element = json_first(array);
    for (size_t i = 0; i < index; i++)
        element = json_next(element);
    return element;
}

static void write_container(struct buffer *out, const struct json_node *container)
{
    bool is_object = container->kind == JSON_OBJECT;
    buffer_append_byte(out, is_object ? '{' : '[');
    const struct json_node *node = json_first(container);
    for (size_t i = 0; i < container->count; i++, node = json_next(node)) {
        if (i > 0)
            buffer_append_byte(out, ',');
        if (is_object) {
            format_json_string(out, node->text);
            buffer_append_byte(out, ':');
            node++;
        }
        json_write(out, node);
    }
    buffer_append_byte(out, is_object ? '}' : ']');
}

void json_write(struct buffer *out, const struct json_node *node)
{
    if (node->kind == JSON_ARRAY || node->kind == JSON_OBJECT)
        write_container(out, node);
    else if (node->kind == JSON_STRING)
        format_json_string(out, node->text);
    else
        buffer_append_text(out, node->text);
}
