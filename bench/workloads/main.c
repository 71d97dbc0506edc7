/* The workloads of the files beside this one. */
#include "workloads/workloads.h"

#ifdef BENCH_FIBERS
#include "fibers/fibers.h"
#endif
#ifdef BENCH_NATIVE
#include "native/native.h"
#endif

WORKLOADS = {
    {"serial", "ns/task", run_serial, 400000},
    {"producers", "ns/task", run_producers, 400000},
    {"many_queues", "ns/task", run_many_queues, 400000},
    {"concurrent", "ns/task", run_concurrent, 400000},
    {"hops", "ns/task", run_hops, 400000},
    {"round_trip", "ns", run_round_trip, 10000},
    {"idle_wake", "us(p50)", run_idle_wake, 500},
    {"trickle_cpu", "us/task", run_trickle_cpu, 500},
    {"late_sparse", "us(p50)", run_late_sparse, 500},
    {"late_dense", "us(p99)", run_late_dense, 100000},
    {"cancel", "ns/pair", run_cancel, 20000},
    {"task_bytes", "bytes", run_task_bytes, 400000},
    {"queue_bytes", "bytes", run_queue_bytes, 20000},
    {"urgent", "us(p99)", run_urgent, 1000},
    {"urgent_flood", "us(p99)", run_urgent_flood, 1000},
    {"urgent_default", "us(p99)", run_urgent_default, 1000},
    {"urgent_cost", "%", run_urgent_cost, 1000},
    {"blocked", "ms", run_blocked, 16},
#ifdef BENCH_FIBERS
    {"ping_pong", "ns/turn", run_ping_pong, 2000000},
    {"sleepers", "CPU-ns/sleep", run_sleepers, 10000},
#endif
#ifdef BENCH_NATIVE
    {"jobs", "ns/job", run_jobs, 400000},
    {"watchdog_late", "%margin(p99)", run_watchdog_late, 100},
    {"watchdog_busy", "%margin(p99)", run_watchdog_busy, 100},
    {"batch", "ns/unit", run_batch, BATCH_UNITS},
    {"batch_scaling", "%lost", run_batch_scaling, 20000},
    {"shares", "%error", run_shares, 1000},
    {"shares_cgroup", "%error", run_shares_cgroup, 1000},
#endif
};
