/* exit.h - makes exit() wait a little for the tasks that are on a thread, as FFRT's does. */
#ifndef RQ_FFRT_EXIT_H
#define RQ_FFRT_EXIT_H

#include <stdatomic.h>
#include <stdbool.h>

extern __attribute__((visibility("hidden"))) atomic_bool rq_ffrt_exit_is_watched;

void rq_ffrt_add_exit_handler(void);

/* Call this before making a task or a queue. Exit handlers run in reverse order, so the wait then
 * comes before the destructors of the static objects that the program has made so far. */
static inline void rq_ffrt_watch_exit(void)
{
    /* Only a hint that spares the call, so it has no partner. */
    if (__builtin_expect(!atomic_load_explicit(&rq_ffrt_exit_is_watched, memory_order_relaxed), 0))
        rq_ffrt_add_exit_handler();
}

#endif
