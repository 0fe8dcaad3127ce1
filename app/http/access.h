/* Where the server listens, and whom it answers.
 *
 * With no token it is for this machine alone: it listens on loopback, and answers only to loopback
 * names, so that a web page cannot reach it by pointing a name of its own at 127.0.0.1. With a
 * token, which such a page lacks, any address and any name will do. */
#ifndef APP_HTTP_ACCESS_H
#define APP_HTTP_ACCESS_H

#include <netinet/in.h>
#include <openssl/sha.h>

#include "core/error.h"

struct access {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } address;
    socklen_t address_size;
    char url[96];
    int socket;

    bool has_token;
    unsigned char token_digest[SHA256_DIGEST_LENGTH];
};

/* The address is PORT, HOST:PORT or [HOST]:PORT. With no file, the token is TALLY_HTTP_TOKEN. */
bool access_configure(struct access *access, const char *address, const char *token_file,
                      struct error *error);

/* Opens `socket`, which the caller then owns, and sets `url`. */
bool access_listen(struct access *access, struct error *error);

/* These judge the headers Host and Authorization, which are NULL when absent. */
bool access_allows_host(const struct access *access, const char *host);
bool access_allows_bearer(const struct access *access, const char *authorization);

#endif
