/* One request and its answer. It belongs to its connection's thread. */
#ifndef APP_HTTP_REQUEST_H
#define APP_HTTP_REQUEST_H

#include <microhttpd.h>

#include "app/http/connections.h"
#include "app/http/status_poller.h"

/* What all requests share. */
struct site {
    struct status_poller *poller;
    struct connections *connections;
    atomic_size_t stream_count, bulk_count; /* in progress */
};

struct request {
    struct site *site;
    struct MHD_Connection *connection;
    bool has_nul, is_complete;
    const char *name;             /* what follows the route's prefix in the path */
    struct status_sample *sample; /* as the request came */
    atomic_size_t *quota;         /* that it counts against, or NULL */
    struct arena arena;

    /* The answer: by default 200, with JSON in the body. */
    unsigned status;
    const char *type;
    const char *download; /* a name to save it as, or NULL */
    struct buffer body;
    struct MHD_Response *response; /* in place of the body, or NULL */
};

struct request *request_create(struct site *site, struct MHD_Connection *connection);

/* Accepts NULL. */
void request_destroy(struct request *request);

/* NULL when absent. */
const char *request_header(const struct request *request, const char *name);
const char *request_parameter(const struct request *request, const char *name);

/* Joins the values of a repeated parameter as keys are spelled, and returns how many there are. */
size_t request_key(struct request *request, const char *name, struct text *key);

/* The functions below return false after making the answer an error. */
bool request_fail(struct request *request, unsigned status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Every parameter must be UTF-8, and be named in the list, which ends with NULL. */
bool request_check_parameters(struct request *request, const char *const *known);

/* Leaves `*out` alone when the parameter is absent. */
bool request_integer(struct request *request, const char *name, int64_t min, int64_t max,
                     int64_t *out);

/* Reads `format`. For CSV, makes the answer a download with this name. */
bool request_format(struct request *request, const char *file_stem, bool *is_csv);

/* Claim, until the answer is sent, one of the few places for an event stream, or for a read whose
 * cost grows with the data. */
bool request_claim_stream(struct request *request);
bool request_claim_bulk(struct request *request);

/* Calls `read` with a connection to Redis. If it fails on a sound one, the status is `refusal`. */
bool request_read(struct request *request, bool (*read)(struct published *, void *, struct error *),
                  void *context, unsigned refusal);

enum MHD_Result request_send(struct request *request);

#endif
