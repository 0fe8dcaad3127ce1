/* Stopping in good order on a signal. */
#ifndef RUNTIME_SIGNALS_H
#define RUNTIME_SIGNALS_H

/* From this call on, SIGINT and SIGTERM only make stop_requested() true. A second one kills. */
void stop_on_signal(void);
bool stop_requested(void);

#endif
