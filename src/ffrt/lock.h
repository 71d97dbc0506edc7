/* lock.h - takes a mutex for a caller that has no way to report a failure. */
#ifndef RQ_FFRT_LOCK_H
#define RQ_FFRT_LOCK_H

#include <ringq/sync.h>

static inline void rq_ffrt_lock(rq_mutex *mutex)
{
    while (rq_mutex_lock(mutex)) {
    }
}

#endif
