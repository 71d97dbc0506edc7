/* The workloads that need more of ringq's own API than the adapters offer. */
#ifndef BENCH_NATIVE_H
#define BENCH_NATIVE_H

#include "pools/work.h"
#include "workloads/workloads.h"

void run_watchdog_late(size_t count);
void run_watchdog_busy(size_t count);

/* @p count is the milliseconds for which each pair of classes contends. */
void run_shares(size_t count);
void run_shares_cgroup(size_t count);

void run_jobs(size_t count);

void run_batch(size_t count);
void run_batch_scaling(size_t count);

#endif
