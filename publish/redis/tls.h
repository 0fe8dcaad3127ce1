/* TLS to Redis, when tally is built with hiredis_ssl. */
#ifndef PUBLISH_REDIS_TLS_H
#define PUBLISH_REDIS_TLS_H

#include <hiredis/hiredis.h>

bool tls_is_available(void);

/* Secures a fresh connection. The server must prove that it is `host`, by a certificate that
 * OpenSSL's default store (or SSL_CERT_FILE) trusts. Returns NULL, or why it failed. */
const char *tls_start(redisContext *context, const char *host);

#endif
