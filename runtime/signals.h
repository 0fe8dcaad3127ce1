/* Stopping in good order, and loading the pipeline file again, on a signal. */
#ifndef RUNTIME_SIGNALS_H
#define RUNTIME_SIGNALS_H

/* From this call on, SIGINT and SIGTERM only make stop_requested() true. A second one kills. */
void stop_on_signal(void);
bool stop_requested(void);

/* From this call on, SIGHUP asks for a reload. Several that come together are taken as one. */
void reload_on_signal(void);
bool reload_take_request(void);

#endif
