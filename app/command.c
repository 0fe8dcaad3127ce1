#include "app/command.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "core/buffer.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"

enum { GETOPT_OPERAND = 1, GETOPT_LACKS_VALUE = ':', GETOPT_REFUSED = '?' };

struct given_flag {
    const struct flag *flag;
    const char *value;
};

struct unit {
    const char *suffix;
    double factor;
};

static const char *dashes(const char *name)
{
    return name[1] ? "--" : "-";
}

static const struct flag *find_flag(const struct command *command, struct text name)
{
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (text_equal(text_of(flag->name), name))
            return flag;
    }
    return NULL;
}

static void print_help(const struct command *command)
{
    printf("tally %s: %s\n\nUsage: tally %s", command->name, command->summary, command->name);
    if (command->operands)
        printf(" %s", command->operands);
    puts(" [OPTIONS]");
    if (command->details)
        printf("\n%s\n", command->details);
    puts("\nOptions:");
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        char usage[64];
        snprintf(usage, sizeof usage, "%s%s %s", dashes(flag->name), flag->name,
                 flag->value ? flag->value : "");
        printf("  %-27s %s", usage, flag->help);
        if (flag->variable && flag->fallback)
            printf(" (default: $%s or %s)", flag->variable, flag->fallback);
        else if (flag->variable)
            printf(" (default: $%s)", flag->variable);
        else if (flag->fallback)
            printf(" (default: %s)", flag->fallback);
        putchar('\n');
    }
    printf("  %-27s show this help\n\nExamples:\n%s", "--help", command->examples);
}

static bool unknown_flag(const struct command *command, struct text name, struct error *error)
{
    error_set(error, "there is no option \"%.*s\"", (int)name.length, name.bytes);
    for (const struct flag *flag = command->flags; flag && flag->name; flag++) {
        if (flag->name[1] && text_distance(name, text_of(flag->name)) <= 2)
            return error_append(error, "; did you mean --%s?", flag->name);
    }
    return false;
}

/* A command's flags as getopt_long() wants them. Release with getopt_table_free(). */
struct getopt_table {
    struct buffer letters;
    struct option *options;
};

static struct getopt_table getopt_table_of(const struct command *command)
{
    size_t count = 0;
    while (command->flags && command->flags[count].name)
        count++;
    struct getopt_table table = {.options = memory_zeroed(count + 1, sizeof(struct option))};

    /* Words come in order, and nothing is printed. A digit takes the rest of its word, which is
     * a negative number. */
    buffer_append_string(&table.letters, "-:0::1::2::3::4::5::6::7::8::9::");
    for (size_t i = 0; i < count; i++) {
        const struct flag *flag = &command->flags[i];
        table.options[i] = (struct option){
            .name = flag->name,
            .has_arg = flag->value ? required_argument : no_argument,
        };
        if (!flag->name[1])
            buffer_printf(&table.letters, "%s%s", flag->name, flag->value ? ":" : "");
    }
    return table;
}

static void getopt_table_free(struct getopt_table *table)
{
    buffer_free(&table->letters);
    memory_free(table->options);
}

/* `code` is what getopt_long() made of the word. It takes any prefix for a name, but we do not:
 * a script that relied on one would break when a flag is added. */
static bool take_word(struct arguments *arguments, const char *word, int code, struct error *error)
{
    if (code == GETOPT_OPERAND || isdigit(code)) {
        arguments->operands[arguments->operand_count++] = word;
        return true;
    }
    struct text name = word[1] == '-' ? (struct text){word + 2, strcspn(word + 2, "=")}
                                      : (struct text){word + 1, 1};
    const struct flag *flag = find_flag(arguments->command, name);
    if (!flag)
        return unknown_flag(arguments->command, name, error);
    if (code == GETOPT_REFUSED)
        return error_set(error, "%s%s takes no value", dashes(flag->name), flag->name);
    if (code == GETOPT_LACKS_VALUE)
        return error_set(error, "%s%s needs its %s", dashes(flag->name), flag->name, flag->value);
    arguments->given[arguments->given_count++] = (struct given_flag){flag, optarg};
    return true;
}

static bool take_words(struct arguments *arguments, int argc, char **argv, struct error *error)
{
    struct getopt_table table = getopt_table_of(arguments->command);
    bool ok = true;
    while (ok) {
        const char *word = argv[optind];
        int code = getopt_long(argc, argv, buffer_string(&table.letters), table.options, NULL);
        if (code == -1)
            break;
        ok = take_word(arguments, word, code, error);
    }
    getopt_table_free(&table);
    for (int i = optind; ok && i < argc; i++) /* after "--" */
        arguments->operands[arguments->operand_count++] = argv[i];
    return ok;
}

static bool parse(struct arguments *arguments, int argc, char **argv, struct error *error)
{
    if (!take_words(arguments, argc, argv, error))
        return false;
    const struct command *command = arguments->command;
    if (arguments->operand_count < command->operands_min)
        return error_set(error, "usage: tally %s %s", command->name, command->operands);
    if (arguments->operand_count > command->operands_max)
        return error_set(error, "\"%s\" is one argument too many",
                         arguments->operands[command->operands_max]);
    return true;
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && strcmp(argv[i], "--") != 0; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return true;
    }
    return false;
}

static enum exit_status report_failure(const struct command *command, const struct error *error)
{
    if (error->message[0])
        log_error("%s", error->message);
    if (error->kind != ERROR_USAGE)
        return EXIT_FAILED;
    log_info("`tally %s --help` lists the options", command->name);
    return EXIT_USAGE;
}

enum exit_status command_main(const struct command *command, int argc, char **argv)
{
    if (asks_for_help(argc, argv)) {
        print_help(command);
        return EXIT_DONE;
    }
    struct arguments arguments = {
        .command = command,
        .operands = memory_zeroed((size_t)argc, sizeof(const char *)),
        .given = memory_zeroed((size_t)argc, sizeof(struct given_flag)),
    };
    struct error error = {};
    bool is_done = parse(&arguments, argc, argv, &error) ? command->run(&arguments, &error)
                                                         : error_mark(&error, ERROR_USAGE);
    memory_free(arguments.operands);
    memory_free(arguments.given);
    return is_done ? EXIT_DONE : report_failure(command, &error);
}

bool flag_given(const struct arguments *arguments, const char *name)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].flag->name, name) == 0)
            return true;
    }
    return false;
}

const char *flag_nth(const struct arguments *arguments, const char *name, size_t index)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        if (strcmp(arguments->given[i].flag->name, name) == 0 && index-- == 0)
            return arguments->given[i].value;
    }
    return NULL;
}

const char *flag_text(const struct arguments *arguments, const char *name)
{
    const struct flag *flag = find_flag(arguments->command, text_of(name));
    if (!flag)
        return NULL;
    for (size_t i = arguments->given_count; i-- > 0;) {
        if (arguments->given[i].flag == flag)
            return arguments->given[i].value;
    }
    const char *value = flag->variable ? getenv(flag->variable) : NULL;
    return value && *value ? value : flag->fallback;
}

bool flag_integer(const struct arguments *arguments, const char *name, int64_t min, int64_t max,
                  int64_t *out, struct error *error)
{
    const char *text = flag_text(arguments, name);
    if (!text)
        return true;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (end == text || *end || errno || number < min || number > max)
        return error_set_as(error, ERROR_USAGE,
                            "--%s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                            name, min, max, text);
    *out = number;
    return true;
}

/* A positive number followed by one of the units, which end with a NULL suffix. */
static bool flag_quantity(const struct arguments *arguments, const char *name,
                          const struct unit *units, const char *wanted, double *out,
                          struct error *error)
{
    const char *text = flag_text(arguments, name);
    if (!text)
        return true;
    char *suffix;
    double number = strtod(text, &suffix);
    for (; number > 0 && number < 1e15 && units->suffix; units++) {
        if (strcasecmp(suffix, units->suffix) == 0) {
            *out = number * units->factor;
            return true;
        }
    }
    return error_set_as(error, ERROR_USAGE, "--%s takes %s, not \"%s\"", name, wanted, text);
}

bool flag_number(const struct arguments *arguments, const char *name, double *out,
                 struct error *error)
{
    static const struct unit UNITS[] = {{"", 1}, {0}};
    return flag_quantity(arguments, name, UNITS, "a number above 0", out, error);
}

bool flag_seconds(const struct arguments *arguments, const char *name, double *out,
                  struct error *error)
{
    static const struct unit UNITS[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"h", 3600}, {0}};
    return flag_quantity(arguments, name, UNITS, "a time such as 250ms, 2s or 5m", out, error);
}

bool flag_bytes(const struct arguments *arguments, const char *name, uint64_t *out,
                struct error *error)
{
    static const struct unit UNITS[] = {
        {"", 1},       {"K", 0x1p10},  {"KB", 0x1p10}, {"M", 0x1p20},  {"MB", 0x1p20},
        {"G", 0x1p30}, {"GB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40}, {0},
    };
    double bytes = 0;
    if (!flag_quantity(arguments, name, UNITS, "a size such as 512M or 4G", &bytes, error))
        return false;
    if (bytes > 0)
        *out = (uint64_t)fmin(bytes, 0x1p62);
    return true;
}
