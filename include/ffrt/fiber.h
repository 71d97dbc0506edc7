/* FFRT's names for raw fibers. <ringq/raw_fiber.h> has the rules. */
#ifndef RINGQ_FFRT_FIBER_H
#define RINGQ_FFRT_FIBER_H

#include <ffrt/type_def.h>

/** The caller owns the stack. Return: 0; EINVAL for NULL, or for a stack of under 256 bytes. */
FFRT_C_API int ffrt_fiber_init(ffrt_fiber_t *fiber, void (*func)(void *), void *arg, void *stack,
                               size_t stack_size);

/** Save the caller's state in @p from, which needs no ffrt_fiber_init(), and go on at @p to. */
FFRT_C_API void ffrt_fiber_switch(ffrt_fiber_t *from, ffrt_fiber_t *to);

#endif
