#include "app/http/access.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/text.h"

enum { TOKEN_LENGTH_MIN = 16, TOKEN_LENGTH_MAX = 1024, PORT_MAX = 65535 };

static const char DIGITS[] = "0123456789";

struct authority {
    char host[NI_MAXHOST];
    const char *port; /* digits, or empty */
};

static bool split_authority(const char *text, struct authority *authority)
{
    bool is_bracketed = text[0] == '[';
    const char *host = text + is_bracketed;
    size_t length = strcspn(host, is_bracketed ? "]" : ":");
    if (length >= sizeof authority->host || (is_bracketed && host[length] != ']'))
        return false;
    memcpy(authority->host, host, length);
    authority->host[length] = '\0';

    const char *rest = host + length + is_bracketed;
    authority->port = rest + (*rest == ':');
    return (*rest == ':' || *rest == '\0') && !authority->port[strspn(authority->port, DIGITS)];
}

static bool is_loopback(const char *numeric_host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, numeric_host, &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, numeric_host, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}

/* Sets `url`, and returns whether the address is loopback. */
static bool describe_address(struct access *access)
{
    char host[INET6_ADDRSTRLEN + 16] = "", port[sizeof "65535"] = "";
    getnameinfo(&access->address.any, access->address_size, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    bool is_v6 = access->address.any.sa_family == AF_INET6;
    snprintf(access->url, sizeof access->url, "http://%s%s%s:%s/", is_v6 ? "[" : "", host,
             is_v6 ? "]" : "", port);
    return is_loopback(host);
}

static bool resolve(struct access *access, const char *text, struct error *error)
{
    struct authority authority = {.port = text};
    bool is_port_alone = !text[strspn(text, DIGITS)];
    if ((!is_port_alone && !split_authority(text, &authority)) || !authority.port[0] ||
        strtol(authority.port, NULL, 10) > PORT_MAX)
        return error_set(error, "--http takes PORT, HOST:PORT or [HOST]:PORT, not \"%s\"", text);

    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *found;
    const char *host = authority.host[0] ? authority.host : "127.0.0.1";
    int failure = getaddrinfo(host, authority.port, &hints, &found);
    if (failure)
        return error_set(error, "--http %s: %s", text, gai_strerror(failure));
    access->address_size = found->ai_addrlen;
    memcpy(&access->address, found->ai_addr, found->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

static bool keep_token(struct access *access, struct text token, const char *origin,
                       struct error *error)
{
    bool is_valid = token.length >= TOKEN_LENGTH_MIN && token.length <= TOKEN_LENGTH_MAX;
    for (size_t i = 0; i < token.length; i++)
        is_valid &= token.bytes[i] > ' ' && token.bytes[i] <= '~';
    if (!is_valid)
        return error_set(error,
                         "%s: a token is %d to %d visible ASCII characters; `openssl rand -hex 16` "
                         "makes one",
                         origin, TOKEN_LENGTH_MIN, TOKEN_LENGTH_MAX);
    SHA256((const unsigned char *)token.bytes, token.length, access->token_digest);
    access->has_token = true;
    return true;
}

static bool read_token(struct access *access, const char *path, struct error *error)
{
    if (!path) {
        const char *token = getenv("TALLY_HTTP_TOKEN");
        return !token || !token[0] || keep_token(access, text_of(token), "TALLY_HTTP_TOKEN", error);
    }
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, "--http-token-file: cannot read %s: %s", path, strerror(errno));
    char bytes[2 * TOKEN_LENGTH_MAX];
    struct text contents = {bytes, fread(bytes, 1, sizeof bytes, file)};
    fclose(file);
    return keep_token(access, text_trim(contents), path, error);
}

bool access_configure(struct access *access, const char *address, const char *token_file,
                      struct error *error)
{
    *access = (struct access){.socket = -1};
    if (!resolve(access, address, error) || !read_token(access, token_file, error))
        return false;
    return describe_address(access) || access->has_token ||
           error_set(error,
                     "--http %s would show the views and profiles to other machines: give a token "
                     "in --http-token-file or TALLY_HTTP_TOKEN, or listen on 127.0.0.1",
                     address);
}

bool access_listen(struct access *access, struct error *error)
{
    struct sockaddr *address = &access->address.any;
    int listener = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, address, access->address_size) || listen(listener, SOMAXCONN) ||
        getsockname(listener, address, &access->address_size)) {
        error_set(error, "cannot listen at %s: %s; --http chooses the address", access->url,
                  strerror(errno));
        if (listener >= 0)
            close(listener);
        return false;
    }
    access->socket = listener;
    describe_address(access); /* port 0 has become a real one */
    return true;
}

bool access_allows_host(const struct access *access, const char *host)
{
    struct authority authority;
    return access->has_token ||
           (host && split_authority(host, &authority) &&
            (strcasecmp(authority.host, "localhost") == 0 || is_loopback(authority.host)));
}

/* Digests are compared, so that the time taken tells nothing of the token, not even its length. */
bool access_allows_bearer(const struct access *access, const char *authorization)
{
    static const char SCHEME[] = "Bearer ";
    if (!access->has_token)
        return true;
    if (!authorization || strncasecmp(authorization, SCHEME, strlen(SCHEME)) != 0)
        return false;
    struct text token = text_trim(text_of(authorization + strlen(SCHEME)));
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)token.bytes, token.length, digest);
    return CRYPTO_memcmp(digest, access->token_digest, sizeof digest) == 0;
}
