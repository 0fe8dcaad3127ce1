/* /api/events. A stream writes its next events only when the last are sent, from the newest
 * snapshot at that moment. So a slow client skips snapshots, and nothing queues for it. */
#include "app/http/routes.h"
#include "core/format.h"

enum { BLOCK_BYTES = 16 << 10 };

struct stream {
    struct status_poller *poller;
    struct status_sample *seen; /* NULL at first */
    struct buffer events;
    size_t sent;
};

static bool has_same_views(const struct published_status *a, const struct published_status *b)
{
    bool same = a->view_count == b->view_count;
    for (size_t i = 0; same && i < a->view_count; i++)
        same = text_equal(a->views[i].description, b->views[i].description);
    return same;
}

/* With no `before`, every view has changed. */
static void write_change(struct buffer *out, const struct published_status *now,
                         const struct published_status *before)
{
    size_t count = 0;
    for (size_t i = 0; i < now->view_count; i++) {
        if (before && now->views[i].changed == before->views[i].changed)
            continue;
        buffer_append_string(out, count++ > 0 ? "," : "event: change\ndata: {\"views\":[");
        format_json_string(out, text_of(now->views[i].name));
    }
    if (count > 0)
        buffer_append_string(out, "]}\n\n");
}

static void write_events(struct buffer *out, const struct status_sample *now,
                         const struct status_sample *seen)
{
    if (now->failure) {
        buffer_append_string(out, "event: unavailable\ndata: {\"error\":");
        format_json_string(out, text_of(now->failure));
        buffer_append_string(out, "}\n\n");
        return;
    }
    const struct published_status *status = &now->health.status;
    const struct published_status *before = seen && !seen->failure ? &seen->health.status : NULL;
    if (!before || !has_same_views(status, before)) {
        buffer_append_string(out, "event: views\ndata: {}\n\n");
        before = NULL;
    }
    buffer_append_string(out, "event: status\ndata: ");
    health_write_json(out, &now->health);
    buffer_append_string(out, "\n\n");

    /* Snapshots are numbered from the start again after Redis has lost its data. */
    if (now != seen)
        write_change(out, status, before && before->snapshot < status->snapshot ? before : NULL);
}

static ssize_t read_stream(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct stream *stream = context;
    if (stream->sent == stream->events.length) {
        struct status_sample *now = status_poller_next(stream->poller, stream->seen);
        if (!now)
            return MHD_CONTENT_READER_END_OF_STREAM;
        stream->sent = stream->events.length = 0;
        write_events(&stream->events, now, stream->seen);
        status_sample_release(stream->seen);
        stream->seen = now;
    }
    size_t left = stream->events.length - stream->sent;
    size_t size = left < room ? left : room;
    memcpy(out, stream->events.bytes + stream->sent, size);
    stream->sent += size;
    return (ssize_t)size;
}

static void end_stream(void *context)
{
    struct stream *stream = context;
    status_sample_release(stream->seen);
    buffer_free(&stream->events);
    memory_free(stream);
}

bool answer_events(struct request *request)
{
    if (!request_claim_stream(request))
        return false;
    struct stream *stream = memory_zeroed(1, sizeof *stream);
    stream->poller = request->site->poller;
    request->response = MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, BLOCK_BYTES,
                                                          read_stream, stream, end_stream);
    if (!request->response) {
        end_stream(stream);
        return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "out of memory");
    }
    request->type = "text/event-stream";
    MHD_add_response_header(request->response, "X-Accel-Buffering", "no"); /* for nginx */
    return true;
}
