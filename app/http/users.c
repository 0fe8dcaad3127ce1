/* /api/profiles and /api/audience */
#include "app/http/routes.h"
#include "app/terminal/profile_output.h"
#include "core/format.h"

enum { AUDIENCE_USERS = 100 };

static bool check_has_profiles(struct request *request)
{
    const struct published_status *status = &request->sample->health.status;
    for (size_t i = 0; i < status->view_count; i++) {
        if (status->views[i].kind == VIEW_TAGS)
            return true;
    }
    return request_fail(request, MHD_HTTP_NOT_FOUND, "this pipeline has no profiles");
}

static bool read_profile(struct published *published, void *context, struct error *error)
{
    struct request *request = context;
    struct text user = text_of(request->name);
    struct profile profile;
    if (!profiles_read(published, &user, 1, &request->arena, &profile, error))
        return false;
    if (profile.tag_count == 0) {
        request_fail(request, MHD_HTTP_NOT_FOUND, "user '%s' has no profile", request->name);
    } else {
        profile_write_json(&request->body, &profile);
        buffer_append_byte(&request->body, '\n');
    }
    return true;
}

bool answer_profile(struct request *request)
{
    return check_has_profiles(request) &&
           request_read(request, read_profile, request, MHD_HTTP_SERVICE_UNAVAILABLE);
}

struct search {
    struct request *request;
    struct condition condition;
    const char *by; /* or NULL */
    int64_t limit;
    bool is_csv;
};

static void write_users(struct buffer *out, const struct audience *audience, size_t total,
                        bool is_ranked)
{
    buffer_printf(out, "{\"count\":%zu,\"users\":[", total);
    for (size_t i = 0; i < audience->count; i++) {
        buffer_append_string(out, i > 0 ? ",{\"user_id\":" : "{\"user_id\":");
        format_json(out, user_id_type(audience->has_numeric_users),
                    (struct value){.text = audience->users[i]});
        if (is_ranked) {
            buffer_append_string(out, ",\"weight\":");
            format_json(out, type_of(TYPE_DOUBLE), (struct value){.real = audience->weights[i]});
        }
        buffer_append_byte(out, '}');
    }
    buffer_append_string(out, "]}\n");
}

static bool read_audience(struct published *published, void *context, struct error *error)
{
    const struct search *search = context;
    struct request *request = search->request;
    struct audience audience;
    if (!audience_find(published, &search->condition, &request->arena, &audience, error))
        return false;
    if (search->by &&
        !audience_rank(published, text_of(search->by), SIZE_MAX, &request->arena, &audience, error))
        return false;

    size_t total = audience.count;
    if (total > (size_t)search->limit)
        audience.count = (size_t)search->limit;
    if (!search->is_csv) {
        write_users(&request->body, &audience, total, search->by != NULL);
        return true;
    }
    struct output *output = output_open_buffer(&request->body, OUTPUT_CSV);
    audience_output(output, &audience, search->by != NULL);
    return output_close(output, error);
}

bool answer_audience(struct request *request)
{
    struct search search = {.request = request, .by = request_parameter(request, "by")};
    const char *where = request_parameter(request, "where");
    struct error error;
    if (!where)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "an audience needs a condition, such as where=cart and not buy");
    if (!condition_parse(where, &request->arena, &search.condition, &error))
        return request_fail(request, MHD_HTTP_BAD_REQUEST, "%s", error.message);
    if (!check_has_profiles(request) || !request_format(request, "audience", &search.is_csv))
        return false;
    search.limit = search.is_csv ? INT32_MAX : AUDIENCE_USERS;
    return request_integer(request, "limit", 0, INT32_MAX, &search.limit) &&
           request_claim_bulk(request) &&
           request_read(request, read_audience, &search, MHD_HTTP_BAD_REQUEST);
}
