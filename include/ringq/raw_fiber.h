/* Raw fibers: a bare switch between stacks that the caller owns, for generators and for schedulers
 * of one's own. They need no runtime. A switch keeps what a function call keeps; errno, C++
 * exception state and floating-point modes stay with the thread. */
#ifndef RINGQ_RAW_FIBER_H
#define RINGQ_RAW_FIBER_H

#include <ringq/types.h>

/** What a raw fiber needs of its stack to start at all. Its function's frames come on top. */
#define RQ_RAW_FIBER_STACK_MIN 256

/** A point at which execution can go on. It may not be moved while in use, and holds nothing. */
typedef struct rq_raw_fiber {
    uintptr_t opaque[8];
} rq_raw_fiber;

/**
 * Have the first switch to @p fiber call fn(arg) on the @p size bytes at @p stack, which get no
 * guard. If it returns, this and every later switch to @p fiber goes back to where it came from.
 * Return: 0, or -EINVAL for a NULL pointer or a size below RQ_RAW_FIBER_STACK_MIN.
 */
RQ_API int rq_raw_fiber_init(rq_raw_fiber *fiber, rq_fn fn, void *arg, void *stack, size_t size);

/**
 * Save the caller's state in @p from, which need not have been initialized, and go on at @p to.
 * Blocking: until some thread switches to @p from.
 */
RQ_API void rq_raw_fiber_switch(rq_raw_fiber *from, rq_raw_fiber *to);

#endif
