/* tally profile */
#include <sys/param.h>

#include "app/arguments/user_ids.h"
#include "app/terminal/profile_output.h"
#include "core/log.h"

struct reading {
    struct published *published;
    struct output *output;
    struct profile_output *printer;
    size_t unknown_count;
    struct arena arena;
};

static bool print_some(struct reading *reading, const struct text *users, size_t count,
                       bool must_exist, struct error *error)
{
    struct profile profiles[PROFILES_PER_READ];
    arena_reset(&reading->arena);
    if (!profiles_read(reading->published, users, count, &reading->arena, profiles, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        if (must_exist && profiles[i].tag_count == 0) {
            log_error("user '%.*s' has no profile", (int)users[i].length, users[i].bytes);
            reading->unknown_count++;
        }
        /* Begun late, so that an unknown id does not print an empty table. */
        if (!reading->printer &&
            (profiles[i].tag_count > 0 || output_format_of(reading->output) == OUTPUT_JSON))
            reading->printer = profile_output_begin(reading->output);
        if (reading->printer)
            profile_output_add(reading->printer, &profiles[i]);
    }
    return output_flush(reading->output, error);
}

static bool print_named(struct reading *reading, const struct arguments *arguments,
                        struct error *error)
{
    struct user_ids users = {.arguments = arguments};
    bool done;
    do
        done = user_ids_next(&users, error) &&
               (users.count == 0 || print_some(reading, users.ids, users.count, true, error));
    while (done && users.count > 0);
    user_ids_free(&users);
    return done;
}

static bool print_all(struct reading *reading, struct error *error)
{
    struct arena arena = {0};
    struct profile tags;
    struct text *fields, *users;
    size_t count = 0;
    bool done = profiles_read_all_tags(reading->published, &arena, &tags, &fields, error) &&
                profiles_read_users(reading->published, &arena, &users, &count, error);
    if (done)
        reading->printer = profile_output_begin_wide(reading->output, &tags);
    for (size_t start = 0; done && start < count; start += PROFILES_PER_READ) {
        size_t size = MIN(count - start, PROFILES_PER_READ);
        done = print_some(reading, users + start, size, false, error);
    }
    arena_free(&arena);
    return done;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    enum output_format format;
    if (!output_parse_format(flag_text(arguments, "format"), &format, error))
        return false;
    bool all = flag_given(arguments, "all");
    if (all == (arguments->operand_count > 0))
        return error_set_as(error, ERROR_USAGE,
                            "give user ids, or - to read them from standard input, or --all");

    struct reading reading = {0};
    reading.published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    if (!reading.published)
        return false;
    reading.output = output_open(NULL, format, error);
    bool done = published_check_tags(reading.published, error) &&
                (all ? print_all(&reading, error) : print_named(&reading, arguments, error));
    if (reading.printer)
        profile_output_end(reading.printer);
    done = output_close(reading.output, error) && done;
    published_close(reading.published);
    arena_free(&reading.arena);
    if (done)
        error->message[0] = '\0'; /* each unknown id has been named */
    return done && reading.unknown_count == 0;
}

static const struct flag FLAGS[] = {
    {"all", NULL, "the wide table of all users, in place of ids", NULL, NULL},
    FLAG_FORMAT,
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command profile_command = {
    .name = "profile",
    .operands = "ID ...",
    .operands_max = SIZE_MAX,
    .summary = "show users' current tags and weights",
    .details =
        "With - for ID, ids come from standard input, one a line, and in CSV or JSON each is\n"
        "answered at once. An unknown id is reported, and makes the exit status 1.",
    .flags = FLAGS,
    .examples = "  tally profile 1042\n"
                "  tally profile - --format json < ids.txt\n"
                "  tally profile --all --format csv > profiles.csv\n",
    .run = run,
};
