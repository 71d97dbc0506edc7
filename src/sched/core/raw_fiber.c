/* raw_fiber.c - the context switch, for stacks that belong to the program. */
#include <ringq/raw_fiber.h>

#include "base/error.h"
#include "sched/core/internal.h"

struct __attribute__((may_alias)) raw_fiber {
    struct rq_cpu_context context;
    struct raw_fiber *resumer; /* who switched to it last */
    rq_fn fn;
    void *arg;
};

_Static_assert(sizeof(struct raw_fiber) <= sizeof(rq_raw_fiber), "it must fit");

/* Only ASan knows the bounds of a stack that was never initialized, and only once it is left. */
static RQ_ALWAYS_INLINE void arrive(struct raw_fiber *self)
{
    if (rq_unlikely(__sanitizer_finish_switch_fiber)) {
        struct rq_cpu_context *left = &self->resumer->context;
        __sanitizer_finish_switch_fiber(self->context.sanitizer, (const void **)&left->bottom,
                                        &left->size);
    }
}

static RQ_ALWAYS_INLINE void switch_to(struct raw_fiber *from, struct raw_fiber *to)
{
    to->resumer = from;
#if RQ_TSAN
    from->context.sanitizer = __tsan_get_current_fiber();
#endif
    rq_cpu_context_leave(&from->context, &to->context);
    arrive(from);
}

static void begin(void *fiber)
{
    struct raw_fiber *self = fiber;
    arrive(self);
    self->fn(self->arg);
    for (;;)
        switch_to(self, self->resumer);
}

int rq_raw_fiber_init(rq_raw_fiber *fiber, rq_fn fn, void *arg, void *stack, size_t size)
{
    if (!fiber || !fn || !stack)
        return rq_fail(EINVAL, "the fiber, its function or its stack is NULL");
    if (size < RQ_RAW_FIBER_STACK_MIN)
        return rq_failf(EINVAL, "the stack has %zu bytes, but needs at least %d", size,
                        RQ_RAW_FIBER_STACK_MIN);
    struct rq_strand *caller = rq_current_strand();
    if (caller->stack_order &&
        (uintptr_t)stack - (uintptr_t)caller->stack->bottom < caller->stack->size)
        rq_store_relaxed(&fiber_of(caller)->holds_a_stack, true); /* its waits publish this */
    struct raw_fiber *self = (struct raw_fiber *)fiber;
    *self = (struct raw_fiber){.context = {.bottom = stack, .size = size}, .fn = fn, .arg = arg};
    self->context.sp = rq_prepare_stack((char *)stack + size, begin, self);
#if RQ_TSAN
    self->context.sanitizer = __tsan_create_fiber(0);
#endif
    return 0;
}

void rq_raw_fiber_switch(rq_raw_fiber *from, rq_raw_fiber *to)
{
    if (from != to)
        switch_to((struct raw_fiber *)from, (struct raw_fiber *)to);
}
