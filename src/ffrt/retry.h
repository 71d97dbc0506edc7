/* retry.h - repeats a wait that failed for lack of threads or memory. FFRT's waits return no error,
 * and their callers go on to free what the awaited tasks use. */
#ifndef RQ_FFRT_RETRY_H
#define RQ_FFRT_RETRY_H

#include <ringq/ringq.h>

/* Return: whether to make the wait that gave @err again. If so, it has paused first. */
static inline bool rq_ffrt_should_retry(int err)
{
    if (err != -EAGAIN && err != -ENOMEM)
        return false;
    rq_sleep(RQ_MS(1));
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
