/* retry.h - repeats a wait that failed for lack of threads or memory. FFRT's waits return no error,
 * and their callers go on to free what the awaited tasks use. */
#ifndef RQ_FFRT_RETRY_H
#define RQ_FFRT_RETRY_H

#include <ringq/ringq.h>

/* A stop ends none of FFRT's waits, so those that it would end run outside the caller's scope. */
static inline void rq_ffrt_unstoppably(rq_fn wait, void *arg)
{
    (void)rq_scope_run(rq_scope_never(), wait, arg); /* with this scope it cannot fail */
}

void rq_ffrt_sleep(uint64_t duration_ns);

/* Return: whether to make the wait that gave @err again. If so, it has paused first. */
static inline bool rq_ffrt_should_retry(int err)
{
    if (err != -EAGAIN && err != -ENOMEM)
        return false;
    rq_ffrt_sleep(RQ_MS(1));
    return true;
}

/* The result of @wait, once that is not a lack of resources. */
#define RQ_FFRT_RETRY(wait)                           \
    __extension__({                                   \
        int err_;                                     \
        while (rq_ffrt_should_retry(err_ = (wait))) { \
        }                                             \
        err_;                                         \
    })

#endif
