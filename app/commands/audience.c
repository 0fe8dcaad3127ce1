/* tally audience */
#include "publish/profiles/audience.h"
#include "app/command.h"
#include "app/terminal/profile_output.h"

static void print_count(struct output *output, const struct audience *audience)
{
    const struct column column = {.name = "users", .type = type_of(TYPE_BIGINT)};
    output_begin(output, &column, 1);
    output_row(output, &(struct value){.integer = (int64_t)audience->count});
    output_end(output);
}

static bool print(const struct arguments *arguments, enum output_format format,
                  const struct audience *audience, struct error *error)
{
    bool bare = flag_given(arguments, "ids");
    struct output *output = output_open(NULL, bare ? OUTPUT_TABLE : format, error);
    if (bare) {
        for (size_t i = 0; i < audience->count; i++)
            output_line(output, audience->users[i]);
    } else if (flag_given(arguments, "count")) {
        print_count(output, audience);
    } else {
        audience_output(output, audience, flag_given(arguments, "by"));
    }
    return output_close(output, error);
}

static bool answer(const struct arguments *arguments, const struct condition *condition,
                   size_t limit, struct arena *arena, struct audience *audience,
                   struct error *error)
{
    const char *by = flag_text(arguments, "by");
    struct published *published =
        published_open(flag_text(arguments, "redis"), flag_text(arguments, "pipeline"), error);
    bool found = published && audience_find(published, condition, arena, audience, error) &&
                 (!by || audience_rank(published, text_of(by), limit, arena, audience, error));
    published_close(published);
    return found;
}

static bool check_flags(const struct arguments *arguments, struct error *error)
{
    if (flag_given(arguments, "top") && !flag_given(arguments, "by"))
        return error_set(error, "--top needs --by TAG");
    if (flag_given(arguments, "ids") &&
        (flag_given(arguments, "count") || flag_given(arguments, "format")))
        return error_set(error, "--ids goes with neither --count nor --format");
    return true;
}

static bool run(const struct arguments *arguments, struct error *error)
{
    struct buffer words = {0};
    for (size_t i = 0; i < arguments->operand_count; i++)
        buffer_printf(&words, "%s%s", i > 0 ? " " : "", arguments->operands[i]);

    struct arena arena = {0};
    enum output_format format;
    int64_t limit = INT64_MAX;
    struct condition condition;
    struct audience audience;
    bool is_understood = check_flags(arguments, error) &&
                         output_parse_format(flag_text(arguments, "format"), &format, error) &&
                         flag_integer(arguments, "top", 1, INT64_MAX, &limit, error) &&
                         condition_parse(buffer_string(&words), &arena, &condition, error);
    bool done = (is_understood || error_mark(error, ERROR_USAGE)) &&
                answer(arguments, &condition, (size_t)limit, &arena, &audience, error) &&
                print(arguments, format, &audience, error);
    arena_free(&arena);
    buffer_free(&words);
    return done;
}

static const struct flag FLAGS[] = {
    {"count", NULL, "print how many users match", NULL, NULL},
    {"ids", NULL, "print bare ids, one a line", NULL, NULL},
    {"by", "TAG", "rank the users who have this tag by its weight", NULL, NULL},
    {"top", "N", "keep the first N of that ranking", NULL, NULL},
    FLAG_FORMAT,
    FLAG_REDIS,
    FLAG_PIPELINE,
    {0},
};

const struct command audience_command = {
    .name = "audience",
    .operands = "CONDITION",
    .operands_min = 1,
    .operands_max = SIZE_MAX,
    .summary = "find the users who have some tags and lack others",
    .details =
        "A condition joins tags with and, or, not and brackets. A tag is its id or its name,\n"
        "in quotes if that has spaces or brackets, or VIEW:ID.",
    .flags = FLAGS,
    .examples = "  tally audience 'cart and not buy' --count\n"
                "  tally audience '(gold or diamond) and buy' --by buy --top 100\n"
                "  tally audience cart --ids | tally profile - --format json\n",
    .run = run,
};
