#include "sql/statements/options.h"

#include "core/calendar.h"
#include "core/parse.h"

static const char *value_text(struct binder *binder, const PgQuery__Node *value, int location)
{
    switch (tree_case(value)) {
    case NODE_CASE(STRING):
        return arena_string(binder->arena, text_of(value->string->sval));
    case NODE_CASE(INTEGER):
        return arena_printf(binder->arena, "%d", value->integer->ival);
    case NODE_CASE(FLOAT):
        return arena_string(binder->arena, text_of(value->float_->fval));
    case NODE_CASE(TYPE_NAME): /* how the grammar takes a bare word */
        if (value->type_name->n_names == 1)
            return binder_spelling(binder, location, tree_last_name(value->type_name->names, 1));
        break;
    case PG_QUERY__NODE__NODE__NOT_SET:
        return "true";
    default:
        break;
    }
    return binder_fail(binder, location, "put this value in single quotes");
}

static const char *joined(struct binder *binder, const char *const *words, size_t count)
{
    const char *text = words[0];
    for (size_t i = 1; i < count; i++)
        text = arena_printf(binder->arena, "%s%s%s", text, i + 1 < count ? ", " : " or ", words[i]);
    return text;
}

static bool fail_unknown(struct binder *binder, const PgQuery__DefElem *element, const char *owner,
                         const char *const *names, size_t count)
{
    struct suggestion suggestion = {.wanted = element->defname};
    for (size_t i = 0; i < count; i++)
        suggestion_offer(&suggestion, names[i]);
    const char *all = arena_printf(binder->arena, "; use %s", joined(binder, names, count));
    return binder_fail(binder, element->location, "there is no %s option named \"%s\"%s", owner,
                       element->defname, suggestion_text(&suggestion, binder->arena, all));
}

bool options_read(struct binder *binder, PgQuery__Node *const *given, size_t given_count,
                  const char *owner, const char *const *names, struct option *options, size_t count)
{
    for (size_t i = 0; i < count; i++)
        options[i] = (struct option){.name = names[i]};

    for (size_t i = 0; i < given_count; i++) {
        const PgQuery__DefElem *element = given[i]->def_elem;
        size_t known = 0;
        while (known < count && !same_name(names[known], element->defname))
            known++;
        if (known == count)
            return fail_unknown(binder, element, owner, names, count);

        struct option *option = &options[known];
        if (option->value)
            return binder_fail(binder, element->location, "the option %s is given twice",
                               option->name);
        size_t name = source_token_at(binder->source, element->location);
        option->location = source_token(binder->source, element->arg ? name + 2 : name).start;
        option->value = value_text(binder, element->arg, option->location);
        if (!option->value)
            return false;
    }
    return true;
}

static bool parse_option(struct option option, enum type_id type, struct value *out)
{
    return parse_value(text_of(option.value), type_of(type), NULL, out) == PARSE_OK;
}

bool option_boolean(struct binder *binder, struct option option, bool *out)
{
    if (!option.value)
        return true;
    struct value value;
    if (!parse_option(option, TYPE_BOOLEAN, &value))
        return binder_fail(binder, option.location, "%s must be true or false", option.name);
    *out = value.integer;
    return true;
}

bool option_integer(struct binder *binder, struct option option, size_t least, size_t most,
                    size_t *out)
{
    if (!option.value)
        return true;
    struct value value;
    if (strchr(option.value, '.') || !parse_option(option, TYPE_BIGINT, &value) ||
        value.integer < (int64_t)least || value.integer > (int64_t)most)
        return binder_fail(binder, option.location, "%s must be a whole number from %zu to %zu",
                           option.name, least, most);
    *out = (size_t)value.integer;
    return true;
}

bool option_choice(struct binder *binder, struct option option, const char *const *choices,
                   size_t *out)
{
    if (!option.value)
        return true;
    size_t count = 0;
    for (; choices[count]; count++) {
        if (same_name(choices[count], option.value)) {
            *out = count;
            return true;
        }
    }
    return binder_fail(binder, option.location, "%s must be %s", option.name,
                       joined(binder, choices, count));
}

bool option_micros(struct binder *binder, struct option option, int64_t *out)
{
    enum { YEARS_MAX = 10000 };
    if (!option.value)
        return true;
    struct value value;
    if (parse_option(option, TYPE_INTERVAL, &value)) {
        int128 micros = interval_length(interval_unpack(value.wide));
        if (micros >= 0 && micros <= MICROS_PER_DAY * 366 * YEARS_MAX) {
            *out = (int64_t)micros;
            return true;
        }
    }
    return binder_fail(binder, option.location,
                       "%s must be a length of time such as '30 days', of at most %d years",
                       option.name, YEARS_MAX);
}

bool option_columns(struct binder *binder, struct option option, const struct column *columns,
                    size_t column_count, struct column_list *out)
{
    if (!option.value)
        return true;
    *out = (struct column_list){0};
    for (const char *rest = option.value;; rest++) {
        struct text part = {rest, strcspn(rest, ",")};
        const char *name = arena_string(binder->arena, text_trim(part));
        size_t column = columns_find(columns, column_count, name);
        if (column == NO_COLUMN) {
            struct suggestion suggestion = {.wanted = name};
            for (size_t i = 0; i < column_count; i++)
                suggestion_offer(&suggestion, columns[i].name);
            return binder_fail(binder, option.location, "%s names \"%s\", which is no column%s",
                               option.name, name, suggestion_text(&suggestion, binder->arena, ""));
        }
        if (column_list_has(*out, column))
            return binder_fail(binder, option.location, "%s names \"%s\" twice", option.name, name);
        column_list_add(binder, out, column);
        rest += part.length;
        if (!*rest)
            return true;
    }
}

bool option_column(struct binder *binder, struct option option, const struct column *columns,
                   size_t column_count, size_t *out)
{
    struct column_list list = {0};
    if (!option_columns(binder, option, columns, column_count, &list))
        return false;
    if (list.count > 1)
        return binder_fail(binder, option.location, "%s takes one column", option.name);
    if (list.count == 1)
        *out = list.indexes[0];
    return true;
}

size_t columns_find(const struct column *columns, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (same_name(columns[i].name, name))
            return i;
    }
    return NO_COLUMN;
}

void column_list_add(struct binder *binder, struct column_list *list, size_t column)
{
    if (column_list_has(*list, column))
        return;
    list->indexes = arena_extend(binder->arena, list->indexes, list->count, sizeof *list->indexes);
    list->indexes[list->count++] = column;
}
