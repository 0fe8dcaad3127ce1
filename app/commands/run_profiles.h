/* Profiles straight from the engine, for `tally run`. */
#ifndef APP_COMMANDS_RUN_PROFILES_H
#define APP_COMMANDS_RUN_PROFILES_H

#include "aggregators/engine.h"
#include "app/command.h"
#include "app/terminal/output.h"

/* Prints the users of --profile, or the wide table of --profiles. Fails on an unknown id. */
bool run_print_profiles(const struct arguments *arguments, const struct schema *schema,
                        struct engine *engine, struct output *output, struct error *error);

#endif
