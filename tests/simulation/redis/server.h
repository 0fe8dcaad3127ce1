/* The simulated Redis. server.c takes the place of the functions of hiredis that use a socket. */
#ifndef TESTS_SIMULATION_REDIS_SERVER_H
#define TESTS_SIMULATION_REDIS_SERVER_H

/* `observe` is called after each transaction, by the process that made it. */
void redis_server_start(void (*observe)(void));

/* Breaks every connection, and takes no new one for that long. */
void redis_server_go_down(double seconds);

/* When it was last down; 0 for never. */
double redis_server_down_until(void);

#endif
