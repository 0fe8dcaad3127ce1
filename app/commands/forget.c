/* tally forget */
#include "app/arguments/user_ids.h"
#include "core/log.h"
#include "publish/profiles/erasure.h"

static bool forget(struct erasure *erasure, const struct arguments *arguments, double seconds,
                   struct error *error)
{
    struct user_ids users = {.arguments = arguments};
    size_t count = 0, deleted = 0;
    bool ok;
    do {
        ok = user_ids_next(&users, error) &&
             erasure_request(erasure, users.ids, users.count, &deleted, error);
        count += users.count;
    } while (ok && users.count > 0);
    user_ids_free(&users);
    if (!ok || !erasure_await(erasure, flag_text(arguments, "state"), seconds, error))
        return false;
    log_info("forgot %zu user%s, of whom %zu had a profile", count, plural(count), deleted);
    return true;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    double seconds = 0;
    if (!flag_seconds(arguments, "timeout", &seconds, error))
        return false;
    struct published *published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    struct erasure *erasure = published ? erasure_begin(published, error) : NULL;
    bool ok = erasure && forget(erasure, arguments, seconds, error);
    erasure_destroy(erasure);
    published_close(published);
    return ok;
}

static const struct flag FLAGS[] = {
    {"state", "DIR", "a stopped pipeline's state directory, if it has moved", "TALLY_STATE", NULL},
    {"timeout", "TIME", "how long to wait until the erasure is durable", NULL, "1m"},
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command forget_command = {
    .name = "forget",
    .operands = "ID ...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "erase users' profiles for good",
    .details =
        "The profile leaves Redis at once, and no later event, restart or republishing brings\n"
        "it back. The user's events stay in Kafka and still count in the other views.\n"
        "It succeeds only once the erasure is stored with the pipeline's state. A masked id\n"
        "may be given as the value, with TALLY_MASK_KEY set; only its digest is kept.\n"
        "With - for ID, ids come from standard input, one a line.",
    .flags = FLAGS,
    .examples = "  tally forget 1042\n"
                "  tally forget - < erasure_requests.txt\n",
    .run = run,
};
