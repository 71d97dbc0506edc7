/* The echo rows. A driver serves a loopback port; the client, a process of its own, loads it,
 * measures the driver's CPU time and prints the row. */
#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include <stddef.h>

enum {
    ECHO_BUFFER_BYTES = 1024
};

/* Return: a listening socket on loopback. Its connections inherit TCP_NODELAY. */
int echo_listen(void);

/* Run the client against @p listener for this long, and exit as it does. @p row is "echo_N". */
_Noreturn void echo_measure(int listener, const char *row, size_t milliseconds);

/* ringq's server. */
void run_echo_1(size_t milliseconds);
void run_echo_64(size_t milliseconds);
void run_echo_1000(size_t milliseconds);

#endif
