#include "publish/redis/view_kind.h"

enum view_kind view_kind_of(const struct view_schema *view)
{
    if (view->tags)
        return VIEW_TAGS;
    if (view->key.count == 0)
        return VIEW_LIST;
    if (view->order_count > 0 || view->group.count > 0)
        return VIEW_BOARD;
    return view->single_row ? VIEW_LIST : VIEW_HASH;
}

const char *view_kind_name(enum view_kind kind)
{
    static const char *const NAMES[] = {
        [VIEW_BOARD] = "board", [VIEW_LIST] = "list", [VIEW_HASH] = "hash", [VIEW_TAGS] = "tags"};
    return NAMES[kind];
}

const struct sort_column *view_leading_order(const struct view_schema *view)
{
    for (size_t i = 0; i < view->order_count; i++) {
        if (!column_list_has(view->group, view->order[i].column))
            return &view->order[i];
    }
    return NULL;
}

size_t view_score_column(const struct view_schema *view)
{
    const struct sort_column *sort = view_leading_order(view);
    if (!sort)
        return NO_COLUMN;
    struct type type = view->columns[sort->column].type;
    return type_is_number(type) || type.id == TYPE_DECAYED ? sort->column : NO_COLUMN;
}
