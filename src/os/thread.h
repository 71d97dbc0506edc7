/* thread.h - starts threads, and asks the kernel what one is doing. */
#ifndef RQ_OS_THREAD_H
#define RQ_OS_THREAD_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

/* Start a joinable thread that takes none of the program's asynchronous signals.
 * A @stack_size of 0 is the default. Return: 0 or a negative errno. */
int rq_thread_start(pthread_t *thread, size_t stack_size, void *(*body)(void *), void *arg);

size_t rq_thread_default_stack_size(void);

/* The calling thread's CPU clock, and a reading of one; 0 once its thread has ended. */
clockid_t rq_thread_cpu_clock(void);
uint64_t rq_thread_cpu_ns(clockid_t clock);

/* If the caller is on @cpu, move it to another. Its affinity ends as it was. */
void rq_thread_leave_cpu(int cpu);

/* Return: 1 if it is asleep in the kernel, which a preempted or throttled thread is not; else 0; or
 * a negative errno if /proc cannot be read. */
int rq_thread_is_blocked(int tid);

/* How many CPUs the main thread may run on. */
int rq_thread_main_cpu_count(void);

/* Take on the main thread's affinity. Return: 0 or a negative errno. */
int rq_thread_adopt_main_affinity(void);

#endif
