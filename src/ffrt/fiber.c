/* fiber.c - FFRT's names for raw fibers. */
#include <ffrt/fiber.h>
#include <ringq/ringq.h>

_Static_assert(sizeof(rq_raw_fiber) <= sizeof(ffrt_fiber_t), "it must fit");

int ffrt_fiber_init(ffrt_fiber_t *fiber, void (*func)(void *), void *arg, void *stack,
                    size_t stack_size)
{
    return -rq_raw_fiber_init((rq_raw_fiber *)fiber, func, arg, stack, stack_size);
}

void ffrt_fiber_switch(ffrt_fiber_t *from, ffrt_fiber_t *to)
{
    rq_raw_fiber_switch((rq_raw_fiber *)from, (rq_raw_fiber *)to);
}
