#include "app/http/routes.h"

enum { PARAMETERS_MAX = 5 };

static bool answer_status(struct request *request)
{
    health_write_json(&request->body, &request->sample->health);
    buffer_append_byte(&request->body, '\n');
    return true;
}

static bool answer_alive(struct request *request)
{
    buffer_append_string(&request->body, "{\"ok\":true}\n");
    return true;
}

/* Anyone may ask, so the cause is left to /api/status. */
static bool answer_ready(struct request *request)
{
    if (request->sample->failure)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "there is no snapshot to read");
    if (health_is_disconnected(&request->sample->health))
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "Kafka does not answer");
    if (health_is_stale(&request->sample->health))
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the snapshot is stale");
    return answer_alive(request);
}

enum need {
    NEEDS_NOTHING,
    NEEDS_TOKEN,
    NEEDS_SNAPSHOT, /* and the token */
};

struct route {
    const char *path; /* one that ends in a slash is followed by a name */
    bool (*answer)(struct request *request);
    enum need need;
    const char *parameters[PARAMETERS_MAX + 1];
};

static const struct route ROUTES[] = {
    {"/api/views/", answer_rows, NEEDS_SNAPSHOT, {"cursor", "limit", "group", "key", "format"}},
    {"/api/profiles/", answer_profile, NEEDS_SNAPSHOT, {0}},
    {"/api/groups/", answer_groups, NEEDS_SNAPSHOT, {"cursor", "limit"}},
    {"/api/views", answer_views, NEEDS_SNAPSHOT, {0}},
    {"/api/audience", answer_audience, NEEDS_SNAPSHOT, {"where", "by", "limit", "format"}},
    {"/api/status", answer_status, NEEDS_SNAPSHOT, {0}},
    {"/api/events", answer_events, NEEDS_TOKEN, {0}},
    {"/metrics", answer_metrics, NEEDS_TOKEN, {0}},
    {"/healthz", answer_alive, NEEDS_NOTHING, {0}},
    {"/readyz", answer_ready, NEEDS_NOTHING, {0}},
};

static const struct route *find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(ROUTES); i++) {
        size_t length = strlen(ROUTES[i].path);
        if (strncmp(path, ROUTES[i].path, length) == 0 &&
            (path[length - 1] == '/' || path[length] == '\0'))
            return &ROUTES[i];
    }
    return NULL;
}

bool routes_answer(struct request *request, const struct access *access, const char *path)
{
    if (!access_allows_host(access, request_header(request, MHD_HTTP_HEADER_HOST)))
        return request_fail(request, MHD_HTTP_FORBIDDEN,
                            "with no token, tally answers only to localhost, 127.0.0.1 and [::1]");
    if (request->has_nul || !utf8_is_valid(text_of(path)))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "a URL must be UTF-8, with no NUL");

    const struct route *route = find_route(path);
    request->name = route ? path + strlen(route->path) : path;
    if (!route)
        return answer_asset(request);
    if (route->need != NEEDS_NOTHING &&
        !access_allows_bearer(access, request_header(request, MHD_HTTP_HEADER_AUTHORIZATION)))
        return request_fail(request, MHD_HTTP_UNAUTHORIZED,
                            "this needs the token, in the header 'Authorization: Bearer TOKEN'");
    if (!request_check_parameters(request, route->parameters))
        return false;

    request->sample = status_poller_latest(request->site->poller);
    if (route->need == NEEDS_SNAPSHOT && request->sample->failure)
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", request->sample->failure);
    return route->answer(request);
}
