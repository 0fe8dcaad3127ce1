#include "sql/statements/view.h"

#include "sql/binder/query.h"
#include "sql/statements/options.h"

enum view_option { OPTION_PUBLISH, OPTION_KEY, OPTION_PROFILE, OPTION_WEIGHTING, OPTION_COUNT };

static const char *const OPTION_NAMES[OPTION_COUNT] = {
    [OPTION_PUBLISH] = "publish",
    [OPTION_KEY] = "key",
    [OPTION_PROFILE] = "profile",
    [OPTION_WEIGHTING] = "weighting",
};

static void describe_columns(struct binder *binder, struct view_schema *view,
                             struct relation relation, const char *const *names)
{
    view->column_count = relation.column_count;
    view->columns = arena_array(binder->arena, view->column_count, sizeof *view->columns);
    for (size_t i = 0; i < view->column_count; i++) {
        const char *name =
            i < view->visible_count ? names[i] : arena_printf(binder->arena, "#%zu", i + 1);
        view->columns[i] =
            (struct column){.name = name, .type = relation.columns[i]->type, .needed = true};
    }
}

/* A top-N per group with no ORDER BY is in the order of its ranking. */
static void order_by_place(struct binder *binder, struct view_schema *view, size_t place)
{
    view->order = arena_array(binder->arena, view->group.count + 1, sizeof *view->order);
    for (size_t i = 0; i < view->group.count; i++)
        view->order[view->order_count++].column = view->group.indexes[i];
    if (place != NO_COLUMN)
        view->order[view->order_count++].column = place;
}

static bool read_key(struct binder *binder, struct option option, struct relation relation,
                     struct view_schema *view)
{
    struct column_list given = {0};
    if (!option_columns(binder, option, view->columns, view->visible_count, &given))
        return false;
    if (given.count == 0)
        return true;
    view->key = (struct column_list){0};
    for (size_t i = 0; i < view->group.count; i++) {
        if (!column_list_has(given, view->group.indexes[i]))
            column_list_add(binder, &view->key, view->group.indexes[i]);
    }
    for (size_t i = 0; i < given.count; i++) {
        if (view->columns[given.indexes[i]].type.id == TYPE_DECAYED)
            return binder_fail(binder, option.location,
                               "a decayed value changes as time passes, so it cannot be a key");
        column_list_add(binder, &view->key, given.indexes[i]);
    }
    bool *in_key = arena_array(binder->arena, view->column_count, sizeof *in_key);
    for (size_t i = 0; i < view->key.count; i++)
        in_key[view->key.indexes[i]] = true;
    view->key_may_repeat = !relation_is_unique(relation, in_key);
    return true;
}

static bool find_tag_column(struct binder *binder, int location, const struct view_schema *view,
                            const char *name, size_t *out)
{
    *out = columns_find(view->columns, view->visible_count, name);
    if (*out == NO_COLUMN)
        return binder_fail(binder, location,
                           "a tag view needs a column named %s; write ... AS %s in its select list",
                           name, name);
    return true;
}

static bool check_tag_types(struct binder *binder, int location, const struct view_schema *view,
                            const struct tag_columns *tags)
{
    for (size_t i = 0; i < view->visible_count; i++) {
        const struct column *column = &view->columns[i];
        const char *wanted = NULL;
        bool is_label = i == tags->user || i == tags->id || i == tags->name || i == tags->type;
        if (is_label && column->type.id == TYPE_DECAYED)
            wanted = "text";
        else if (i == tags->count && !type_is_integer(column->type))
            wanted = "an integer";
        else if (i == tags->weight && !type_is_number(column->type) &&
                 column->type.id != TYPE_DECAYED)
            wanted = "a number or a decayed_sum()";
        if (wanted)
            return binder_fail(binder, location, "a tag's %s must be %s, and this one is %s",
                               column->name, wanted, type_name(column->type).text);
    }
    return true;
}

static bool read_tags(struct binder *binder, const struct option *options, struct view_schema *view)
{
    static const char *const WEIGHTINGS[] = {"none", "tfidf", NULL};

    struct option profile = options[OPTION_PROFILE], weighting = options[OPTION_WEIGHTING];
    if (!profile.value)
        return !weighting.value ||
               binder_fail(binder, weighting.location,
                           "weighting is for tag views; add profile = 'the user's column'");
    if (options[OPTION_KEY].value)
        return binder_fail(binder, options[OPTION_KEY].location,
                           "a tag view's key is always its user and tag_id; remove this option");

    struct tag_columns *tags = arena_array(binder->arena, 1, sizeof *tags);
    size_t choice = 0;
    tags->count = columns_find(view->columns, view->visible_count, "count");
    tags->weight = columns_find(view->columns, view->visible_count, "weight");
    if (!option_column(binder, profile, view->columns, view->visible_count, &tags->user) ||
        !find_tag_column(binder, profile.location, view, "tag_id", &tags->id) ||
        !find_tag_column(binder, profile.location, view, "tag_name", &tags->name) ||
        !find_tag_column(binder, profile.location, view, "tag_type", &tags->type) ||
        !option_choice(binder, weighting, WEIGHTINGS, &choice) ||
        !check_tag_types(binder, profile.location, view, tags))
        return false;
    tags->tfidf = choice == 1;
    if (tags->tfidf && tags->count == NO_COLUMN)
        return binder_fail(binder, weighting.location,
                           "TF and IDF are taken over counts; add count(*) AS count to the view");

    view->tags = tags;
    view->key = view->group = (struct column_list){0};
    column_list_add(binder, &view->key, tags->user);
    column_list_add(binder, &view->key, tags->id);
    return true;
}

bool bind_view(struct binder *binder, const struct view_statement *statement,
               struct view_schema *view, struct relation *relation)
{
    int location = statement->name->location;
    struct option options[OPTION_COUNT];
    *view = (struct view_schema){.name = binder_new_name(binder, statement->name), .publish = true};
    if (!view->name ||
        !options_read(binder, statement->options, statement->option_count, "view", OPTION_NAMES,
                      options, OPTION_COUNT) ||
        !option_boolean(binder, options[OPTION_PUBLISH], &view->publish))
        return false;

    struct query query;
    bool needs_identity = !options[OPTION_PROFILE].value;
    if (!bind_query(binder, statement->query->select_stmt, NULL, needs_identity, &query) ||
        !query_rename(binder, location, statement->aliases, statement->alias_count,
                      query.visible_count, &query.rows.names))
        return false;
    if (view->publish && !binder_add_view(binder, location, query.rows.relation))
        return false;
    struct rows table = query_table(binder, &query);
    binder_declare(binder, view->name, table);

    *relation = query.rows.relation;
    view->visible_count = query.visible_count;
    describe_columns(binder, view, *relation, table.names);
    view->order = query.order;
    view->order_count = query.order_count;
    view->key = query.identity.key;
    view->group = query.identity.group;
    view->single_row =
        relation_is_unique(*relation, arena_array(binder->arena, view->column_count, sizeof(bool)));
    if (view->group.count > 0 && view->order_count == 0)
        order_by_place(binder, view, query.identity.place);
    return read_key(binder, options[OPTION_KEY], *relation, view) &&
           read_tags(binder, options, view);
}
