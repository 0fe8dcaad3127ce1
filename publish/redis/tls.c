#include "publish/redis/tls.h"

#ifdef HAVE_HIREDIS_SSL

#include <hiredis/hiredis_ssl.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

bool tls_is_available(void)
{
    return true;
}

/* hiredis's own set-up checks the certificate's issuer, but not whose it is. */
static SSL *create_session(const char *host)
{
    SSL_CTX *settings = SSL_CTX_new(TLS_client_method());
    SSL *session =
        settings && SSL_CTX_set_default_verify_paths(settings) ? SSL_new(settings) : NULL;
    SSL_CTX_free(settings);
    if (!session)
        return NULL;
    SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) ||
        (SSL_set1_host(session, host) && SSL_set_tlsext_host_name(session, host)))
        return session;
    SSL_free(session);
    return NULL;
}

const char *tls_start(redisContext *context, const char *host)
{
    SSL *session = create_session(host);
    if (!session)
        return "OpenSSL could not be set up";
    if (redisInitiateSSL(context, session) == REDIS_OK)
        return NULL;
    long verdict = SSL_get_verify_result(session);
    SSL_free(session);
    return verdict == X509_V_OK ? context->errstr : X509_verify_cert_error_string(verdict);
}

#else

bool tls_is_available(void)
{
    return false;
}

const char *tls_start(redisContext *context, const char *host)
{
    (void)context;
    (void)host;
    return "this tally was built without hiredis_ssl";
}

#endif
