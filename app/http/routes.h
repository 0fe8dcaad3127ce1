/* What the server answers. A new endpoint is a handler here, a row in routes.c, and an entry in
 * openapi.json. A handler fills the request's answer, and returns whether that is a success. */
#ifndef APP_HTTP_ROUTES_H
#define APP_HTTP_ROUTES_H

#include "app/http/access.h"
#include "app/http/request.h"

/* Checks the request, and calls its handler. */
bool routes_answer(struct request *request, const struct access *access, const char *path);

/* views.c */
bool answer_views(struct request *request);
bool answer_rows(struct request *request);
bool answer_groups(struct request *request);

/* users.c */
bool answer_profile(struct request *request);
bool answer_audience(struct request *request);

bool answer_events(struct request *request);
bool answer_metrics(struct request *request);

/* A file that is compiled in; `name` is the whole path. */
bool answer_asset(struct request *request);

#endif
