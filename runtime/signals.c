#include "runtime/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static atomic_bool stopping, reloading;

static void note_signal(int number)
{
    *(number == SIGHUP ? &reloading : &stopping) = true;
}

void stop_on_signal(void)
{
    struct sigaction action = {.sa_handler = note_signal,
                               .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool stop_requested(void)
{
    return stopping;
}

void reload_on_signal(void)
{
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = note_signal, .sa_flags = SA_RESTART}, NULL);
}

bool reload_take_request(void)
{
    return atomic_exchange(&reloading, false);
}
