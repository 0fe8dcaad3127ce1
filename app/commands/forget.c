/* tally forget */
#include "app/user_ids.h"
#include "core/log.h"

static enum exit_status run(const struct arguments *arguments, struct error *error)
{
    struct published *published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    if (!published)
        return EXIT_FAILED;

    struct user_ids users = {.arguments = arguments};
    size_t forgotten = 0, deleted = 0;
    bool done;
    do {
        size_t found = 0;
        done = user_ids_next(&users, error) &&
               profiles_forget(published, users.ids, users.count, &found, error);
        forgotten += done ? users.count : 0;
        deleted += found;
    } while (done && users.count > 0);
    log_info("forgot %zu user%s, of whom %zu had a profile", forgotten, plural(forgotten), deleted);
    if (deleted < forgotten)
        log_warning("an id only matches as `tally profile --all` spells it, which for a masked "
                    "column is its digest");
    user_ids_free(&users);
    published_close(published);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const struct flag FLAGS[] = {FLAG_REDIS, FLAG_PIPELINE, {0}};

const struct command forget_command = {
    .name = "forget",
    .operands = "ID ...",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "erase users' profiles for good",
    .details =
        "The profile leaves Redis at once, and no later event, restart or republishing brings\n"
        "it back. The user's events stay in Kafka and still count in the other views.\n"
        "With - for ID, ids come from standard input, one a line.",
    .flags = FLAGS,
    .examples = "  tally forget 1042\n"
                "  tally forget - < erasure_requests.txt\n",
    .run = run,
};
