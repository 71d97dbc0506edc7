/* Waiting without a thread. In a queue created with `.fibers = true`, every ringq wait suspends
 * the task and frees its worker. The task may resume on another thread of its class.
 *
 * It keeps its errno, its C++ exception state and its floating-point modes. It does not keep
 * thread-locals, and must not hold a pthread lock across a wait. */
#ifndef RINGQ_FIBER_H
#define RINGQ_FIBER_H

#include <ringq/types.h>

/** A task's stack, in bytes. A size is rounded up to a power of two of at least RQ_STACK_MIN. */
#define RQ_STACK_MIN ((size_t)32 << 10)
#define RQ_STACK_DEFAULT ((size_t)256 << 10)
#define RQ_STACK_MAX ((size_t)1 << 30)

/**
 * Sleep for at least the time asked. A fiber is suspended; a task on a thread keeps it, and another
 * worker runs the class's tasks meanwhile; any other thread just sleeps. So that sleeps can share a
 * wake-up, a fiber's may last up to 1/16 longer, and at most about 1 ms longer.
 * Blocking: for @p duration_ns, or until @p deadline_ns.
 * Return: 0; or -ECANCELED or -ETIMEDOUT if the caller is stopped first; see scope.h.
 */
RQ_API int rq_sleep(uint64_t duration_ns);
RQ_API int rq_sleep_until(uint64_t deadline_ns);

/** Let the other work that is waiting in a fiber's class go first. Elsewhere, sched_yield(). */
RQ_API void rq_yield(void);

/**
 * With true, keep the calling task on its thread until a matching false, or its end. Meanwhile it
 * is no fiber: its waits block the thread, and it may keep thread-locals and pthread locks across
 * them. Calls nest. Outside a task it does nothing.
 * Return: 0, -ENOMEM, or -ERANGE for a false that matches nothing.
 */
RQ_API int rq_current_stay_on_thread(bool stays);

/* libc lets the compiler find errno's address once for a whole function, and after a wait that
 * address may be another thread's. This definition finds it anew at each use. It is not static,
 * since C's inline functions may use nothing static. */
extern __inline __attribute__((gnu_inline, always_inline)) int *rq_errno_location(void)
{
    int *(*locate)(void) = __errno_location;
    __asm__ __volatile__("" : "+r"(locate));
    return locate();
}
#undef errno
#define errno (*rq_errno_location())

#endif
