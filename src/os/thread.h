/* thread.h - starts threads, and asks the kernel what one is doing. */
#ifndef RQ_OS_THREAD_H
#define RQ_OS_THREAD_H

#include "os/affinity.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Start a joinable thread that has the caller's priority, and takes none of the program's
 * asynchronous signals. A @stack_size of 0 is the default. Return: 0 or a negative errno. */
int rq_thread_start(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *arg);

/* Whether such a thread leaves @signal unblocked. */
bool rq_thread_takes_signal(int signal);

size_t rq_thread_default_stack_size(void);

/* The calling thread's CPU clock, and a reading of one; 0 once its thread has ended. */
clockid_t rq_thread_cpu_clock(void);
uint64_t rq_thread_cpu_ns(clockid_t clock);

/* If @wanted is all of the thread's cpuset, it goes on following that. Return: 0 or a negative
 * errno. */
int rq_thread_set_affinity(int tid, const struct rq_affinity *wanted);

/* If the caller is on @cpu and under no filter, move it to another. Its affinity ends as it was. */
void rq_thread_leave_cpu(int cpu);

/* Take @cpu out of a thread's affinity. Return: false if that fails, or is its only one. */
bool rq_thread_avoid_cpu(int tid, int cpu, struct rq_affinity *before);

/* Undo that, unless someone has given the thread another affinity since. */
void rq_thread_restore_cpu(int tid, int cpu, const struct rq_affinity *before);

/* Return: 1 if it is asleep in the kernel, which a preempted or throttled thread is not; else 0; or
 * a negative errno if /proc cannot be read. Unless @cpu is NULL, it gets the thread's latest. */
int rq_thread_state(int tid, int *cpu);

static inline int rq_thread_is_blocked(int tid)
{
    return rq_thread_state(tid, NULL);
}

/* Return: how many CPUs are in it; 1, with @mask empty, if the kernel will not tell. */
int rq_thread_affinity(int tid, struct rq_affinity *mask);

/* Keep a thread within @wanted. Return: how many of those CPUs it gets, or a negative errno. */
int rq_thread_pin(int tid, const struct rq_affinity *wanted);

/* Take on the main thread's affinity. Return: 0 or a negative errno. */
int rq_thread_adopt_main_affinity(void);

#endif
