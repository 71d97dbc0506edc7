/* The echo rows. A driver serves a loopback port; the client, a process of its own, loads it,
 * measures the driver's CPU time and prints the row. */
#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include "support/driver.h"

enum {
    ECHO_BUFFER_BYTES = 1024
};

/* Return: a listening socket on loopback. Its connections inherit TCP_NODELAY. */
int echo_listen(void);

/* Run the client against @p listener for this long, and exit as it does. */
_Noreturn void echo_measure(int listener, size_t milliseconds);

/* The client gives the unit. */
#define ECHO_WORKLOADS(run)                                    \
    {                                                          \
        {"echo_1", "", run, 1000}, {"echo_64", "", run, 1000}, \
        {                                                      \
            "echo_1000", "", run, 1000                         \
        }                                                      \
    }

#endif
