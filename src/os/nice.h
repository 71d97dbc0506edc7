/* nice.h - a thread's nice value, time slice and I/O priority. A @tid of 0 is the caller. */
#ifndef RQ_OS_NICE_H
#define RQ_OS_NICE_H

#include <stdbool.h>
#include <stdint.h>

enum {
    RQ_NICE_BEST = -20,
    RQ_NICE_WORST = 19
};

int rq_nice_get(int tid);

/* Return: 0 or a negative errno. */
int rq_nice_set(int tid, int nice);

/* Return: a SCHED_* value. */
int rq_policy_get(int tid);

enum {
    /* It preempts others sooner when it wakes; kernels before 6.12 ignore that. */
    RQ_NICE_SHORT_SLICE = 1,
    /* Its new threads and children get neither that slice nor a nice value below 0. */
    RQ_NICE_NOT_INHERITED = 2,
    /* SCHED_IDLE, which takes privilege to leave. */
    RQ_NICE_IDLE = 4
};

/* Put the caller under SCHED_OTHER at @nice, with those @flags. Return: 0 or a negative errno. */
int rq_nice_enter(int nice, unsigned flags);

/* Put a thread under SCHED_IDLE, or take it out if the kernel allows that. */
void rq_nice_set_idle(int tid, bool is_idle);

/* Those of the caller's flags that the kernel has accepted. */
unsigned rq_nice_flags(void);

/* Give the caller the main thread's policy, nice value and I/O priority, as far as is allowed. */
void rq_nice_adopt_main(void);

/* Give the caller the best nice value that the kernel allows it, and return that. */
int rq_nice_take_best(void);

/* Whether a thread that has gone below @nice could come back to it. */
bool rq_nice_can_return_to(int nice);

/* Give the caller the short slice, or only tell whether the kernel has such a thing.
 * Return: its length, or 0. */
uint64_t rq_nice_take_short_slice(void);
uint64_t rq_nice_expected_short_slice(void);

/* An I/O priority is the kernel's: a class and a level in one value. 0 follows the nice value. */
int rq_io_priority_get(int tid);

/* Any thread may take any priority that is not real-time. Under a filter, one that follows from
 * the nice value is left to do so. Return: 0 or a negative errno. */
int rq_io_priority_set(int tid, int priority);

/* A step that leads to the idle class, which gets a disk only while no other wants it. */
#define RQ_IO_STEP_IDLE 8

/* The priority @step levels below that of a thread with @priority and @nice. Return: 0 in place of
 * a real-time one, which a thread can inherit but may have no right to ask for. */
uint16_t rq_io_priority_below(int priority, int nice, int step);

#endif
