/* tally web */
#include "app/http/server.h"
#include "runtime/signals.h"

static bool run(const struct arguments *arguments, struct error *error)
{
    struct http_server *server;
    if (!http_open(arguments, &server, error))
        return false;
    stop_on_signal();
    bool started = http_start(server, flag_text(arguments, "pipeline"), HTTP_ALONE, error);
    if (started)
        http_wait_for_stop();
    http_close(server);
    return started;
}

static const struct flag FLAGS[] = {
    {"http", "ADDR", "where to listen: PORT or HOST:PORT", NULL, "127.0.0.1:8080"},
    FLAG_HTTP_TOKEN,
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command web_command = {
    .name = "web",
    .summary = "serve the dashboard, the HTTP API and metrics from Redis",
    .details =
        "Any address but loopback needs a token, from --http-token-file or TALLY_HTTP_TOKEN.",
    .flags = FLAGS,
    .examples = "  tally web\n"
                "  tally web --http 0.0.0.0:8080 --http-token-file /etc/tally/token\n",
    .run = run,
};
