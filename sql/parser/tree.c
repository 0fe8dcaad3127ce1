#include "sql/parser/tree.h"

#include <string.h>

struct search {
    bool (*test)(const PgQuery__Node *node, void *argument);
    void *argument;
    bool enter_queries;
};

static const void *field_at(const ProtobufCMessage *message, unsigned offset)
{
    return (const char *)message + offset;
}

/* The message that a node wraps. All of a node's alternatives share one address. */
static const ProtobufCMessage *node_content(const PgQuery__Node *node)
{
    return tree_case(node) == PG_QUERY__NODE__NODE__NOT_SET ? NULL : &node->alias->base;
}

static const PgQuery__Node *search_message(const ProtobufCMessage *message,
                                           const struct search *search)
{
    if (!message)
        return NULL;
    const ProtobufCMessageDescriptor *descriptor = message->descriptor;
    if (descriptor == &pg_query__node__descriptor) {
        const PgQuery__Node *node = (const PgQuery__Node *)message;
        if (search->test(node, search->argument))
            return node;
        return search_message(node_content(node), search);
    }
    if (descriptor == &pg_query__select_stmt__descriptor && !search->enter_queries)
        return NULL;

    const PgQuery__Node *found = NULL;
    for (unsigned i = 0; i < descriptor->n_fields && !found; i++) {
        const ProtobufCFieldDescriptor *field = &descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE || field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            continue;
        const ProtobufCMessage *const *children = field_at(message, field->offset);
        size_t count = 1;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = *(const size_t *)field_at(message, field->quantifier_offset);
            children = *(const ProtobufCMessage *const *const *)field_at(message, field->offset);
        }
        for (size_t j = 0; j < count && !found; j++)
            found = search_message(children[j], search);
    }
    return found;
}

static int own_location(const PgQuery__Node *node)
{
    const ProtobufCMessage *content = node_content(node);
    const ProtobufCFieldDescriptor *field =
        content ? protobuf_c_message_descriptor_get_field_by_name(content->descriptor, "location")
                : NULL;
    return field ? *(const int32_t *)field_at(content, field->offset) : -1;
}

static bool has_location(const PgQuery__Node *node, void *unused)
{
    (void)unused;
    return own_location(node) >= 0;
}

int tree_location(const PgQuery__Node *node)
{
    struct search search = {.test = has_location, .enter_queries = true};
    return own_location(search_message((const ProtobufCMessage *)node, &search));
}

const char *tree_last_name(PgQuery__Node *const *names, size_t count)
{
    return NODE_IS(names[count - 1], STRING) ? names[count - 1]->string->sval : "*";
}

const char *tree_function(const PgQuery__Node *node)
{
    if (!NODE_IS(node, FUNC_CALL))
        return NULL;
    return tree_last_name(node->func_call->funcname, node->func_call->n_funcname);
}

const char *tree_bare_name(const PgQuery__Node *node)
{
    if (!NODE_IS(node, COLUMN_REF) || node->column_ref->n_fields != 1)
        return NULL;
    return tree_last_name(node->column_ref->fields, 1);
}

const char *tree_string(const PgQuery__Node *node)
{
    if (!NODE_IS(node, A_CONST) || node->a_const->val_case != PG_QUERY__A__CONST__VAL_SVAL)
        return NULL;
    return node->a_const->sval->sval;
}

const PgQuery__Node *tree_find(const PgQuery__Node *root,
                               bool (*test)(const PgQuery__Node *node, void *argument),
                               void *argument)
{
    return search_message((const ProtobufCMessage *)root,
                          &(struct search){.test = test, .argument = argument});
}

static bool has_case(const PgQuery__Node *node, void *wanted)
{
    return node->node_case == *(PgQuery__Node__NodeCase *)wanted;
}

bool tree_has_subquery(const PgQuery__Node *root)
{
    return tree_find(root, has_case, &(PgQuery__Node__NodeCase){NODE_CASE(SUB_LINK)});
}

bool tree_has_column(const PgQuery__Node *root)
{
    return tree_find(root, has_case, &(PgQuery__Node__NodeCase){NODE_CASE(COLUMN_REF)});
}
