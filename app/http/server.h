/* The dashboard, the HTTP API and metrics; see docs/http.md.
 *
 * The server reads only Redis, on threads of its own. It shares no state and no lock with an engine
 * in the same process, so there is nothing that a client could make the engine wait for. */
#ifndef APP_HTTP_SERVER_H
#define APP_HTTP_SERVER_H

#include "app/command.h"

#define FLAG_HTTP {"http", "ADDR", "serve the dashboard and API at PORT or HOST:PORT", NULL, NULL}
#define FLAG_HTTP_TOKEN                                                                            \
    {"http-token-file", "FILE", "the token that HTTP clients must give", NULL, NULL}

struct http_server;

/* Reads those two flags and --redis, and takes the port. With no --http, `*server` is NULL. */
bool http_open(const struct arguments *arguments, struct http_server **server, struct error *error);

enum http_role {
    HTTP_ALONE,         /* logs trouble with Redis */
    HTTP_BESIDE_ENGINE, /* leaves that to the publisher, and runs at a lower priority */
};

/* Starts to answer, whether or not the pipeline has published yet. A NULL pipeline means the only
 * one in Redis. Accepts a NULL server. */
bool http_start(struct http_server *server, const char *pipeline, enum http_role role,
                struct error *error);

/* Returns once stop_requested(). */
void http_wait_for_stop(void);

/* Accepts NULL. */
void http_close(struct http_server *server);

#endif
