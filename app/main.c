#include <signal.h>
#include <string.h>

#include "app/command.h"
#include "core/log.h"
#include "core/memory.h"
#include "core/text.h"
#include "core/version.h"

extern const struct command init_command;
extern const struct command check_command;
extern const struct command run_command;
extern const struct command replay_command;
extern const struct command serve_command;
extern const struct command top_command;
extern const struct command profile_command;
extern const struct command audience_command;
extern const struct command forget_command;
extern const struct command dead_letters_command;
extern const struct command status_command;
extern const struct command web_command;

static const struct command *const COMMANDS[] = {
    &init_command,   &check_command,        &run_command,     &replay_command,
    &serve_command,  &top_command,          &profile_command, &audience_command,
    &forget_command, &dead_letters_command, &status_command,  &web_command,
};

static void print_help(FILE *out)
{
    fputs("tally keeps SQL reports current as events arrive.\n\n"
          "Usage: tally COMMAND [ARGUMENTS]\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++)
        fprintf(out, "  %-13s %s\n", COMMANDS[i]->name, COMMANDS[i]->summary);
    fputs("\nExamples:\n"
          "  tally run shop.sql                   print every view, straight from the files\n"
          "  tally replay shop.sql                send the files to Kafka\n"
          "  tally serve shop.sql --state state   keep the views current in Redis\n"
          "  tally top top_items --watch          watch a leaderboard\n\n"
          "`tally COMMAND --help` says more.\n",
          out);
}

static enum exit_status unknown_command(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (text_distance(text_of(name), text_of(COMMANDS[i]->name)) <= 2) {
            log_error("there is no command \"%s\"; did you mean \"%s\"?", name, COMMANDS[i]->name);
            return EXIT_USAGE;
        }
    }
    log_error("there is no command \"%s\"; `tally --help` lists them", name);
    return EXIT_USAGE;
}

int main(int argc, char **argv)
{
    /* A closed pipe or socket, or a file at its size limit, is reported where the write fails. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    memory_use_huge_pages();

    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *name = argv[1];
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
        print_help(stdout);
        return EXIT_DONE;
    }
    if (strcmp(name, "--version") == 0) {
        puts("tally " TALLY_VERSION);
        return EXIT_DONE;
    }
    for (size_t i = 0; i < COUNT_OF(COMMANDS); i++) {
        if (strcmp(name, COMMANDS[i]->name) == 0)
            return command_main(COMMANDS[i], argc - 1, argv + 1);
    }
    return unknown_command(name);
}
