#include "app/http/request.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/format.h"
#include "core/parse.h"

enum { STREAMS_MAX = 128, BULK_READS_MAX = 2 };

static const char JSON_TYPE[] = "application/json";

static const char *const HEADERS[][2] = {
    {"Cache-Control", "no-store"},
    {"Content-Security-Policy",
     "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "no-referrer"},
    {"X-Content-Type-Options", "nosniff"},
};

struct request *request_create(struct site *site, struct MHD_Connection *connection)
{
    struct request *request = memory_alloc(sizeof *request);
    *request = (struct request){
        .site = site, .connection = connection, .status = MHD_HTTP_OK, .type = JSON_TYPE};
    return request;
}

void request_destroy(struct request *request)
{
    if (!request)
        return;
    if (request->quota)
        --*request->quota;
    status_sample_release(request->sample);
    buffer_free(&request->body);
    arena_free(&request->arena);
    memory_free(request);
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

const char *request_parameter(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);
}

struct key_parts {
    const char *name;
    struct buffer joined;
    size_t count;
};

static enum MHD_Result join_part(void *context, enum MHD_ValueKind kind, const char *name,
                                 const char *value)
{
    (void)kind;
    struct key_parts *parts = context;
    if (value && strcmp(name, parts->name) == 0)
        key_append_given(&parts->joined, parts->count++, text_of(value));
    return MHD_YES;
}

size_t request_key(struct request *request, const char *name, struct text *key)
{
    struct key_parts parts = {.name = name};
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, join_part, &parts);
    *key = arena_text(&request->arena, buffer_text(&parts.joined));
    buffer_free(&parts.joined);
    return parts.count;
}

bool request_fail(struct request *request, unsigned status, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    error_vset(&error, ERROR_FAILED, format, arguments);
    va_end(arguments);

    /* A long message may have been cut in the middle of a character. */
    struct text message = text_of(error.message);
    while (!utf8_is_valid(message))
        message.length--;

    request->status = status;
    request->type = JSON_TYPE;
    request->download = NULL;
    request->body.length = 0;
    buffer_append_string(&request->body, "{\"error\":");
    format_json_string(&request->body, message);
    buffer_append_string(&request->body, "}\n");
    return false;
}

struct parameter_check {
    struct request *request;
    const char *const *known;
};

static enum MHD_Result check_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       const char *value)
{
    (void)kind;
    struct parameter_check *check = context;
    const char *const *known = check->known;
    while (*known && strcmp(*known, name) != 0)
        known++;
    if (!*known)
        request_fail(check->request, MHD_HTTP_BAD_REQUEST,
                     "there is no parameter '%s' here; /api/openapi.json lists them", name);
    else if (!value || !utf8_is_valid(text_of(value)))
        request_fail(check->request, MHD_HTTP_BAD_REQUEST, "%s needs a value, in UTF-8", name);
    return check->request->status == MHD_HTTP_OK ? MHD_YES : MHD_NO;
}

bool request_check_parameters(struct request *request, const char *const *known)
{
    MHD_get_connection_values(request->connection, MHD_GET_ARGUMENT_KIND, check_parameter,
                              &(struct parameter_check){request, known});
    return request->status == MHD_HTTP_OK;
}

bool request_integer(struct request *request, const char *name, int64_t min, int64_t max,
                     int64_t *out)
{
    const char *given = request_parameter(request, name);
    if (!given)
        return true;
    struct value value;
    if (given[strspn(given, "0123456789")] ||
        parse_value(text_of(given), type_of(TYPE_BIGINT), NULL, &value) != PARSE_OK ||
        value.integer < min || value.integer > max)
        return request_fail(request, MHD_HTTP_BAD_REQUEST,
                            "%s takes a whole number from %" PRId64 " to %" PRId64, name, min, max);
    *out = value.integer;
    return true;
}

bool request_format(struct request *request, const char *file_stem, bool *is_csv)
{
    const char *format = request_parameter(request, "format");
    *is_csv = format && strcmp(format, "csv") == 0;
    if (*is_csv) {
        request->type = "text/csv; charset=utf-8";
        request->download = arena_printf(&request->arena, "%s.csv", file_stem);
    }
    return !format || *is_csv || strcmp(format, "json") == 0 ||
           request_fail(request, MHD_HTTP_BAD_REQUEST, "format takes json or csv");
}

static bool claim(struct request *request, atomic_size_t *count, size_t max, const char *what)
{
    if (++*count > max) {
        --*count;
        return request_fail(request, MHD_HTTP_TOO_MANY_REQUESTS,
                            "%zu %s are in progress, which is the limit: try again", max, what);
    }
    request->quota = count;
    return true;
}

bool request_claim_stream(struct request *request)
{
    return claim(request, &request->site->stream_count, STREAMS_MAX, "event streams");
}

bool request_claim_bulk(struct request *request)
{
    return claim(request, &request->site->bulk_count, BULK_READS_MAX, "downloads or audiences");
}

bool request_read(struct request *request, bool (*read)(struct published *, void *, struct error *),
                  void *context, unsigned refusal)
{
    struct error error;
    const struct site *site = request->site;
    if (connections_use(site->connections, request->sample->health.pipeline, read, context, &error))
        return true;
    unsigned status = error.kind == ERROR_UNAVAILABLE ? MHD_HTTP_SERVICE_UNAVAILABLE : refusal;
    return request_fail(request, status, "%s", error.message);
}

/* A view may have any name, so the name is percent-encoded, as RFC 8187 provides. */
static void add_disposition(struct MHD_Response *response, const char *name)
{
    struct buffer value = {0};
    buffer_append_string(&value, "attachment; filename*=UTF-8''");
    for (const unsigned char *byte = (const unsigned char *)name; *byte; byte++) {
        if (isalnum(*byte) || strchr("._-", *byte))
            buffer_append_byte(&value, *byte);
        else
            buffer_printf(&value, "%%%02X", *byte);
    }
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_DISPOSITION, buffer_string(&value));
    buffer_free(&value);
}

static void add_headers(struct MHD_Response *response, const struct request *request)
{
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, request->type);
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++)
        MHD_add_response_header(response, HEADERS[i][0], HEADERS[i][1]);
    if (request->download)
        add_disposition(response, request->download);
    if (request->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (request->status == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    if (request->status == MHD_HTTP_TOO_MANY_REQUESTS ||
        request->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
}

enum MHD_Result request_send(struct request *request)
{
    struct MHD_Response *response = request->response;
    if (!response)
        response = MHD_create_response_from_buffer(request->body.length, request->body.bytes,
                                                   MHD_RESPMEM_PERSISTENT);
    if (!response)
        return MHD_NO;
    add_headers(response, request);
    enum MHD_Result result = MHD_queue_response(request->connection, request->status, response);
    MHD_destroy_response(response);
    return result;
}
