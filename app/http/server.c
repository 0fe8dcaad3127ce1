#include "app/http/server.h"

#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "app/http/access.h"
#include "app/http/routes.h"
#include "core/clock.h"
#include "core/log.h"
#include "publish/redis/url.h"
#include "runtime/signals.h"

enum {
    CONNECTIONS_MAX = 256, /* each has a thread, which may wait for Redis or for a change */
    THREAD_STACK_BYTES = 1 << 19,
    HEAD_BYTES_MAX = 32 << 10,
    IDLE_SECONDS = 15,
    NICENESS_BESIDE_ENGINE = 10,
};

struct http_server {
    struct access access;
    struct site site;
    const char *redis, *pipeline;
    enum http_role role;
    struct MHD_Daemon *daemon;
};

bool http_open(const struct arguments *arguments, struct http_server **server, struct error *error)
{
    *server = NULL;
    if (!flag_text(arguments, "http"))
        return true;
    const char *redis = flag_text(arguments, "redis");
    if (!redis)
        return error_set_as(error, ERROR_USAGE,
                            "--http shows what is published to Redis, so it needs --redis URL too");
    struct arena arena = {0};
    bool is_valid = redis_url_parse(redis, &arena, &(struct redis_url){0}, error);
    arena_free(&arena);

    struct access access;
    if (!is_valid || !access_configure(&access, flag_text(arguments, "http"),
                                       flag_text(arguments, "http-token-file"), error))
        return error_mark(error, ERROR_USAGE);
    if (!access_listen(&access, error))
        return false;
    *server = memory_alloc(sizeof **server);
    **server = (struct http_server){.access = access, .redis = redis};
    return true;
}

/* The only sight of the target before it is unescaped, which would end it at a NUL. */
static void *begin_request(void *context, const char *target, struct MHD_Connection *connection)
{
    struct http_server *server = context;
    struct request *request = request_create(&server->site, connection);
    request->has_nul = strstr(target, "%00") != NULL;
    return request;
}

static void end_request(void *context, struct MHD_Connection *connection, void **request,
                        enum MHD_RequestTerminationCode reason)
{
    (void)context, (void)connection, (void)reason;
    request_destroy(*request);
    *request = NULL;
}

static enum MHD_Result continue_request(void *context, struct MHD_Connection *connection,
                                        const char *path, const char *method, const char *version,
                                        const char *upload, size_t *upload_size, void **state)
{
    (void)connection, (void)version, (void)upload;
    struct http_server *server = context;
    struct request *request = *state;
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0) {
        request_fail(request, MHD_HTTP_METHOD_NOT_ALLOWED, "the API only reads: use GET");
        return request_send(request);
    }
    if (*upload_size > 0)
        return MHD_NO;

    /* An answer at the first call, when only the head is known to be in, closes the connection. */
    if (!request->is_complete) {
        request->is_complete = true;
        return MHD_YES;
    }
    routes_answer(request, &server->access, path);
    return request_send(request);
}

/* Every thread of the server descends from this one, and inherits its signal mask and priority. */
static void *launch(void *context)
{
    struct http_server *server = context;
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    if (server->role == HTTP_BESIDE_ENGINE) {
        id_t self = (id_t)gettid();
        setpriority(PRIO_PROCESS, self, getpriority(PRIO_PROCESS, self) + NICENESS_BESIDE_ENGINE);
    }

    server->site.connections = connections_create(server->redis);
    server->site.poller =
        status_poller_start(server->redis, server->pipeline, server->role == HTTP_ALONE);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->access.socket, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS_MAX, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, HEAD_BYTES_MAX, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL, NULL,
        continue_request, server, MHD_OPTION_ARRAY, options, MHD_OPTION_URI_LOG_CALLBACK,
        begin_request, server, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL, MHD_OPTION_END);
    return NULL;
}

bool http_start(struct http_server *server, const char *pipeline, enum http_role role,
                struct error *error)
{
    if (!server)
        return true;
    server->pipeline = pipeline;
    server->role = role;
    pthread_t launcher;
    if (pthread_create(&launcher, NULL, launch, server) == 0)
        pthread_join(launcher, NULL);
    if (!server->daemon)
        return error_set(error, "cannot start the HTTP server's threads");
    log_info("the dashboard is at %s", server->access.url);
    return true;
}

void http_wait_for_stop(void)
{
    while (!stop_requested())
        clock_sleep(0.1);
}

void http_close(struct http_server *server)
{
    if (!server)
        return;
    status_poller_stop(
        server->site.poller); /* ends the event streams, whose threads are joined next */
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    else
        close(server->access.socket);
    status_poller_destroy(server->site.poller);
    connections_destroy(server->site.connections);
    memory_free(server);
}
