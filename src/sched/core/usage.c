/* usage.c - asks the kernel only when someone reads the figures, and when a thread ends. */
#include "sched/core/usage.h"

#include "os/proc.h"
#include "os/thread.h"

#include <stdlib.h>
#include <unistd.h>

static struct rq_usage usage_of(int tid, clockid_t clock)
{
    char text[80], *rest; /* the time on a CPU as of the last tick, then the time in a run queue */
    (void)rq_proc_read(tid, "schedstat", text, sizeof text);
    (void)strtoull(text, &rest, 10);
    return (struct rq_usage){rq_thread_cpu_ns(clock), strtoull(rest, NULL, 10)};
}

static uint64_t keep_rising(struct rq_worker_time *time, uint64_t ns)
{
    uint64_t shown = rq_atomic_raise(&time->shown, ns);
    return rq_max(ns, shown);
}

/* Read .ended, then .tid; a thread that ends does the reverse, so it is never counted twice. */
void rq_usage_add(struct rq_worker *worker, struct rq_usage *sum)
{
    uint64_t cpu_ns = atomic_load(&worker->cpu.ended),
             run_delay_ns = atomic_load(&worker->run_delay.ended);
    int tid = atomic_load(&worker->tid);
    struct rq_usage live =
        tid ? usage_of(tid, rq_read_once(&worker->cpu_clock)) : (struct rq_usage){0};
    sum->cpu_ns += keep_rising(&worker->cpu, cpu_ns + live.cpu_ns);
    sum->run_delay_ns += keep_rising(&worker->run_delay, run_delay_ns + live.run_delay_ns);
}

void rq_usage_retire(struct rq_worker *worker)
{
    struct rq_usage own = usage_of(gettid(), CLOCK_THREAD_CPUTIME_ID);
    atomic_fetch_add(&worker->cpu.ended, own.cpu_ns);
    atomic_fetch_add(&worker->run_delay.ended, own.run_delay_ns);
}
