/* tally top */
#include <inttypes.h>
#include <unistd.h>

#include "app/command.h"
#include "app/terminal/output.h"
#include "core/clock.h"
#include "core/log.h"
#include "publish/health.h"
#include "publish/redis/published.h"
#include "runtime/signals.h"

static const double WATCH_SECONDS = 0.1;

struct top {
    const struct arguments *arguments;
    enum output_format format;
    int64_t limit;
    struct published *published;
    struct health health;
    const struct published_view *view; /* NULL when listing the views */
    struct buffer selection;
    struct arena arena;
};

static void list_views(const struct top *top, struct output *output)
{
    const struct column columns[] = {
        {.name = "view", .type = type_of(TYPE_TEXT)},
        {.name = "kind", .type = type_of(TYPE_TEXT)},
        {.name = "rows", .type = type_of(TYPE_BIGINT)},
        {.name = "failed_rows", .type = type_of(TYPE_BIGINT)},
    };
    output_begin(output, columns, COUNT_OF(columns));
    for (size_t i = 0; i < top->health.status.view_count; i++) {
        const struct published_view *view = &top->health.status.views[i];
        const char *kind = view->group_column_count > 0 ? "per group" : view_kind_name(view->kind);
        output_row(output, (const struct value[]){{.text = text_of(view->name)},
                                                  {.text = text_of(kind)},
                                                  {.integer = view->rows},
                                                  {.integer = view->failed_rows}});
    }
    output_end(output);
}

/* Spells the values of a repeated flag as keys do, and returns how many there are. */
static size_t select_by(struct top *top, const char *flag)
{
    top->selection.length = 0;
    size_t count = 0;
    for (const char *given; (given = flag_nth(top->arguments, flag, count)); count++)
        key_append_given(&top->selection, count, text_of(given));
    return count;
}

static bool read_rows(struct top *top, struct page *page, struct error *error)
{
    const struct published_view *view = top->view;
    if (select_by(top, "key") > 0) {
        if (view->kind != VIEW_HASH)
            return error_set(error, "--key: view '%s' is a %s, not a hash", view->name,
                             view_kind_name(view->kind));
        return published_look_up(top->published, view, buffer_text(&top->selection), &top->arena,
                                 page, error);
    }
    size_t given = select_by(top, "group");
    if (given > 0 && given != view->group_column_count)
        return error_set(error, "--group: view '%s' has %zu group columns, but %zu given",
                         view->name, view->group_column_count, given);

    /* Only a hash that is read whole can be cut in key order. */
    struct text group = buffer_text(&top->selection);
    page->limit = view->kind == VIEW_HASH ? 0 : (size_t)top->limit;
    if (!published_read_rows(top->published, view, given > 0 ? &group : NULL, &top->arena, page,
                             error))
        return false;
    if (view->kind == VIEW_HASH && top->limit > 0 && page->count > (size_t)top->limit)
        page->count = (size_t)top->limit;
    return true;
}

static bool show_view(struct top *top, struct output *output, struct error *error)
{
    const struct published_view *view = top->view;
    if (!published_check_view(view, error)) {
        if (!flag_given(top->arguments, "watch"))
            return false;
        log_warning("%s", error->message);
    }
    struct page page = {0};
    if (!read_rows(top, &page, error))
        return false;

    bool valid = output_published(output, top->published, view, &page, error);
    if (top->health.views[view - top->health.status.views].is_partial)
        log_warning("view '%s' is partial: earlier events were gone when it was built", view->name);
    return valid;
}

static bool show(struct top *top, bool in_place, struct error *error)
{
    if (in_place)
        fputs("\033[H\033[2J", stdout);
    struct output *output = output_open(NULL, top->format, error);
    bool shown = true;
    if (top->view)
        shown = show_view(top, output, error);
    else
        list_views(top, output);
    return output_close(output, error) && shown;
}

static bool refresh(struct top *top, struct error *error)
{
    arena_reset(&top->arena);
    if (!health_read(top->published, &top->arena, &top->health, error))
        return false;
    if (top->arguments->operand_count == 0)
        return true;
    top->view = published_find_view(&top->health.status, top->arguments->operands[0], error);
    return top->view != NULL;
}

/* Grows whenever something that is shown changes. */
static int64_t version_shown(const struct top *top)
{
    int64_t version = 0;
    for (size_t i = 0; i < top->health.status.view_count; i++) {
        const struct published_view *view = &top->health.status.views[i];
        if ((!top->view || top->view == view) && view->changed > version)
            version = view->changed;
    }
    return version;
}

static bool watch(struct top *top, struct error *error)
{
    bool in_place = top->format == OUTPUT_TABLE && isatty(STDOUT_FILENO);
    stop_on_signal();
    for (int64_t shown = -1; !stop_requested(); clock_sleep(WATCH_SECONDS)) {
        if (!refresh(top, error))
            return stop_requested();
        if (version_shown(top) != shown && !show(top, in_place, error))
            return stop_requested();
        shown = version_shown(top);
    }
    return true;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct top top = {.arguments = arguments};
    if (!output_parse_format(flag_text(arguments, "format"), &top.format, error) ||
        !flag_integer(arguments, "limit", 1, INT32_MAX, &top.limit, error))
        return false;
    if (arguments->operand_count == 0 &&
        (flag_given(arguments, "group") || flag_given(arguments, "key") || top.limit > 0))
        return error_set_as(error, ERROR_USAGE, "--group, --key and --limit need a view");

    top.published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    bool done = top.published &&
                (flag_given(arguments, "watch") ? watch(&top, error)
                                                : refresh(&top, error) && show(&top, false, error));
    published_close(top.published);
    buffer_free(&top.selection);
    arena_free(&top.arena);
    return done;
}

static const struct flag FLAGS[] = {
    {"group", "VALUE", "one group of a top-N per group; once per column, \\N for NULL", NULL, NULL},
    {"key", "VALUE", "one row of a view with no ORDER BY; likewise", NULL, NULL},
    {"limit", "N", "at most this many rows, or this many of each group", NULL, NULL},
    {"watch", NULL, "show it again whenever it changes", NULL, NULL},
    FLAG_FORMAT,
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command top_command = {
    .name = "top",
    .operands = "[VIEW]",
    .operands_max = 1,
    .summary = "read a leaderboard from Redis, or list them",
    .flags = FLAGS,
    .examples = "  tally top\n"
                "  tally top top_items --watch\n"
                "  tally top brand_top_items --group 1360 --format json\n",
    .run = run,
};
