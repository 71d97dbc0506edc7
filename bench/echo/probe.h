/* What the client can see of its server, which is its parent process. */
#ifndef BENCH_PROBE_H
#define BENCH_PROBE_H

#include <stdbool.h>
#include <stdint.h>

uint64_t server_cpu_time(void);

/* Resident memory and page tables. What the kernel keeps for sockets is not in it. */
double server_bytes(void);

/* This slows the server. Return: whether the kernel allows it. */
bool start_counting_system_calls(void);
uint64_t server_system_calls(void);

#endif
