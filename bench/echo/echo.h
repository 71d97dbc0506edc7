/* The network rows. A driver echoes on a loopback port; the client, a process of its own, loads it,
 * measures the driver and prints the row. */
#ifndef BENCH_ECHO_H
#define BENCH_ECHO_H

#include "support/driver.h"

enum {
    ECHO_BUFFER_BYTES = 1024,
    ECHO_STREAM_BYTES = 65536,
    ECHO_COSTLY_MARK = '!' /* the first byte of a request that takes ECHO_COST_NS */
};

#define ECHO_COST_NS MS
#define ECHO_IDLE_NS (60 * SEC)

/* What the running row asks of its server. */
struct echo_rules {
    size_t buffer_bytes;
    bool has_idle_timeout, has_costly_requests;
};

extern struct echo_rules echo_rules;

static inline bool echo_is_costly(const char *request)
{
    return echo_rules.has_costly_requests && request[0] == ECHO_COSTLY_MARK;
}

/* Set `echo_rules`. Return: a listening socket on loopback. Its connections inherit TCP_NODELAY. */
int echo_listen(void);

/* Run the client against @p listener for this long, and exit as it does. */
_Noreturn void echo_measure(int listener, size_t milliseconds);

/* The client gives the unit. */
#define ECHO_WORKLOAD(name, run) \
    {                            \
        name, "", run, 1000      \
    }
#define ECHO_WORKLOADS(run)                                                                      \
    ECHO_WORKLOAD("echo_1", run), ECHO_WORKLOAD("sparse", run), ECHO_WORKLOAD("piped", run),     \
        ECHO_WORKLOAD("stream", run), ECHO_WORKLOAD("churn", run), ECHO_WORKLOAD("netmix", run), \
        ECHO_WORKLOAD("idle", run)

#endif
