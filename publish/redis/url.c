#include "publish/redis/url.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>

enum { DEFAULT_PORT = 6379 };

static bool take_prefix(const char **at, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(*at, prefix, length) != 0)
        return false;
    *at += length;
    return true;
}

static bool take_number(const char **at, long min, long max, int *out)
{
    if (!isdigit((unsigned char)**at))
        return false;
    char *end;
    long number = strtol(*at, &end, 10);
    *at = end;
    *out = (int)number;
    return number >= min && number <= max;
}

static struct text take_until(const char **at, const char *stops)
{
    struct text text = {*at, strcspn(*at, stops)};
    *at += text.length;
    return text;
}

static struct text decode(struct arena *arena, const char *at, const char *end)
{
    char *bytes = arena_bytes(arena, (size_t)(end - at) + 1);
    size_t length = 0;
    for (; at < end; at++) {
        if (*at == '%' && end - at > 2 && isxdigit((unsigned char)at[1]) &&
            isxdigit((unsigned char)at[2])) {
            bytes[length++] = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else {
            bytes[length++] = *at;
        }
    }
    return (struct text){bytes, length};
}

/* They end at the last "@", so that a password with any character in it is never shown as a host.
 * With no colon they are a password, as redis-cli reads them. */
static void take_credentials(const char **at, struct arena *arena, struct redis_url *url)
{
    const char *end = strrchr(*at, '@');
    if (!end)
        return;
    const char *colon = memchr(*at, ':', (size_t)(end - *at));
    if (colon)
        url->user = decode(arena, *at, colon);
    url->password = decode(arena, colon ? colon + 1 : *at, end);
    *at = end + 1;
}

static bool parse_socket(const char *at, struct arena *arena, struct redis_url *url)
{
    if (*at != '/')
        take_credentials(&at, arena, url);
    url->address = url->socket = arena_string(arena, take_until(&at, "?"));
    if (take_prefix(&at, "?db=") && !take_number(&at, 0, INT32_MAX, &url->database))
        return false;
    return url->socket[0] == '/' && *at == '\0';
}

static bool parse_host(const char *at, struct arena *arena, struct redis_url *url)
{
    take_credentials(&at, arena, url);
    bool is_ipv6 = take_prefix(&at, "[");
    struct text host = take_until(&at, is_ipv6 ? "]" : ":/?");
    if (is_ipv6 && !take_prefix(&at, "]"))
        return false;
    if (take_prefix(&at, ":") && !take_number(&at, 1, UINT16_MAX, &url->port))
        return false;
    if (take_prefix(&at, "/") && *at != '\0' && !take_number(&at, 0, INT32_MAX, &url->database))
        return false;
    url->host = host.length > 0 ? arena_string(arena, host) : "localhost";
    url->address = arena_printf(arena, is_ipv6 ? "[%s]:%d" : "%s:%d", url->host, url->port);
    return *at == '\0';
}

bool redis_url_parse(const char *text, struct arena *arena, struct redis_url *url,
                     struct error *error)
{
    *url = (struct redis_url){.port = DEFAULT_PORT};
    bool valid;
    if (take_prefix(&text, "unix://") || *text == '/') {
        valid = parse_socket(text, arena, url);
    } else {
        url->tls = take_prefix(&text, "rediss://");
        bool known_scheme = url->tls || take_prefix(&text, "redis://") || !strstr(text, "://");
        valid = known_scheme && parse_host(text, arena, url);
    }
    return valid || error_set(error, "the Redis URL is malformed: write "
                                     "redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE] or "
                                     "unix://[[USER]:PASSWORD@]/PATH[?db=DATABASE]");
}
