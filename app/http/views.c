/* /api/views and /api/groups */
#include <inttypes.h>

#include "app/http/routes.h"
#include "app/terminal/output.h"
#include "core/format.h"

enum {
    PAGE_ROWS = 100,
    PAGE_ROWS_MAX = 10000,
    CSV_ROWS_MAX = (1 << 20) - 1, /* with the heading, all that a spreadsheet holds */
};

static const int64_t CURSOR_MAX = INT64_C(1) << 53;

struct query {
    struct request *request;
    const struct published_view *view;
    struct page page; /* as asked for */
    struct text group, key;
    bool has_group, has_key, is_csv;
};

bool answer_views(struct request *request)
{
    const struct published_status *status = &request->sample->health.status;
    buffer_append_string(&request->body, "{\"views\":[");
    for (size_t i = 0; i < status->view_count; i++) {
        if (i > 0)
            buffer_append_byte(&request->body, ',');
        buffer_append_text(&request->body, status->views[i].description);
    }
    buffer_append_string(&request->body, "]}\n");
    return true;
}

static bool begin_query(struct query *query, struct request *request)
{
    struct error error;
    *query = (struct query){
        .request = request,
        .view = published_find_view(&request->sample->health.status, request->name, &error),
    };
    if (!query->view) {
        request_fail(request, MHD_HTTP_NOT_FOUND, "%s", error.message);
        return false;
    }
    if (!published_check_view(query->view, &error))
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.message);
    int64_t cursor = 0, limit = PAGE_ROWS;
    bool is_valid = request_integer(request, "cursor", 0, CURSOR_MAX, &cursor) &&
                    request_integer(request, "limit", 1, PAGE_ROWS_MAX, &limit);
    query->page = (struct page){.cursor = (uint64_t)cursor, .limit = (size_t)limit};
    return is_valid;
}

/* Ends a list, and says where the next page starts. The object stays open. */
static void end_page(struct buffer *out, const struct page *page)
{
    if (page->has_more)
        buffer_printf(out, "],\"next\":%" PRIu64, page->cursor);
    else
        buffer_append_string(out, "],\"next\":null");
}

static void write_rows(struct buffer *out, const struct query *query, const struct page *page)
{
    const struct health *health = &query->request->sample->health;
    buffer_append_string(out, "{\"rows\":[");
    for (size_t i = 0; i < page->count; i++) {
        if (i > 0)
            buffer_append_byte(out, ',');
        buffer_append_text(out, page->items[i]);
    }
    end_page(out, page);
    buffer_printf(out, ",\"failed_rows\":%" PRId64 ",\"partial\":%s,\"stale\":%s}\n",
                  query->view->failed_rows,
                  health->views[query->view - health->status.views].is_partial ? "true" : "false",
                  health_is_stale(health) ? "true" : "false");
}

static bool read_rows(struct published *published, void *context, struct error *error)
{
    const struct query *query = context;
    struct request *request = query->request;
    struct page page = query->page;
    const struct text *group = query->has_group ? &query->group : NULL;
    if (query->has_key
            ? !published_look_up(published, query->view, query->key, &request->arena, &page, error)
            : !published_read_rows(published, query->view, group, &request->arena, &page, error))
        return false;
    if (!query->is_csv) {
        write_rows(&request->body, query, &page);
        return true;
    }
    struct output *output = output_open_buffer(&request->body, OUTPUT_CSV);
    bool is_valid = output_published(output, published, query->view, &page, error);
    return output_close(output, error) && is_valid;
}

static bool select_rows(struct query *query)
{
    struct request *request = query->request;
    const struct published_view *view = query->view;
    size_t group_parts = request_key(request, "group", &query->group);
    query->has_group = group_parts > 0;
    query->has_key = request_key(request, "key", &query->key) > 0;
    if (view->kind == VIEW_TAGS)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "view '%s' holds tags: read them at /api/profiles/ID", view->name);
    if (query->has_key && view->kind != VIEW_HASH)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "key: view '%s' is a %s, not a hash",
                            view->name, view_kind_name(view->kind));
    if (query->has_group && group_parts != view->group_column_count)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "group: view '%s' has %zu group columns, but %zu given", view->name,
                            view->group_column_count, group_parts);
    return true;
}

/* A read of the whole view is one transaction in Redis, and is held in memory until it is sent. */
static bool check_size(struct query *query)
{
    struct request *request = query->request;
    const struct published_view *view = query->view;
    if (query->is_csv) {
        if (request_parameter(request, "cursor") || request_parameter(request, "limit"))
            return request_fail(request, MHD_HTTP_BAD_REQUEST, "CSV comes whole, not in pages");
        query->page.limit = 0;
        if (view->rows > CSV_ROWS_MAX && !query->has_group && !query->has_key)
            return request_fail(request, MHD_HTTP_BAD_REQUEST,
                                "view '%s' has over %d rows: use `tally top --format csv`",
                                view->name, CSV_ROWS_MAX);
        return view->rows <= PAGE_ROWS_MAX || request_claim_bulk(request);
    }
    if (view->group_column_count > 0 && !query->has_group && view->rows > PAGE_ROWS_MAX)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "view '%s' has over %d rows: choose a group from /api/groups/%s",
                            view->name, PAGE_ROWS_MAX, view->name);
    return true;
}

bool answer_rows(struct request *request)
{
    struct query query;
    return begin_query(&query, request) && request_format(request, request->name, &query.is_csv) &&
           select_rows(&query) && check_size(&query) &&
           request_read(request, read_rows, &query, MHD_HTTP_SERVICE_UNAVAILABLE);
}

static bool read_groups(struct published *published, void *context, struct error *error)
{
    const struct query *query = context;
    struct arena *arena = &query->request->arena;
    struct page page = query->page;
    if (!published_read_groups(published, query->view, arena, &page, error))
        return false;

    struct buffer *out = &query->request->body;
    buffer_append_string(out, "{\"groups\":[");
    for (size_t i = 0; i < page.count; i++) {
        buffer_append_string(out, i > 0 ? ",[" : "[");
        for (size_t part = 0; part < query->view->group_column_count; part++) {
            if (part > 0)
                buffer_append_byte(out, ',');
            format_json(out, type_of(TYPE_TEXT), key_take_part(&page.items[i], arena));
        }
        buffer_append_byte(out, ']');
    }
    end_page(out, &page);
    buffer_append_string(out, "}\n");
    return true;
}

bool answer_groups(struct request *request)
{
    struct query query;
    if (!begin_query(&query, request))
        return false;
    if (query.view->group_column_count == 0)
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "view '%s' is not a top-N per group",
                            request->name);
    return request_read(request, read_groups, &query, MHD_HTTP_SERVICE_UNAVAILABLE);
}
