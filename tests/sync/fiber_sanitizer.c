/* fiber_sanitizer.c - a program that has AddressSanitizer is told of each switch by a ringq that
 * was built without it. The first two functions stand in for the sanitizer's. */
#include "support/native.h"

#include <ringq/raw_fiber.h>

static _Thread_local struct stack {
    const void *bottom;
    size_t size;
} current, next;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-*) */
RQ_API void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size);
RQ_API void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size);

void __sanitizer_start_switch_fiber(void **fake_stack, const void *bottom, size_t size)
{
    *fake_stack = NULL;
    next = (struct stack){bottom, size};
}

void __sanitizer_finish_switch_fiber(void *fake_stack, const void **bottom, size_t *size)
{
    (void)fake_stack;
    if (bottom) {
        *bottom = current.bottom;
        *size = current.size;
    }
    current = next;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-*) */

static __attribute__((noinline)) void assert_stack_is_known(void)
{
    assert_true((uintptr_t)__builtin_frame_address(0) - (uintptr_t)current.bottom < current.size);
}

static void run_raw_fiber(void *has_run)
{
    assert_stack_is_known();
    *(bool *)has_run = true;
}

static void switch_in_every_way(void *done)
{
    assert_stack_is_known();
    assert_ok(rq_sleep(RQ_MS(1)));
    assert_stack_is_known();

    static _Alignas(16) char stack[1 << 16];
    rq_raw_fiber own, raw;
    bool has_run = false;
    assert_ok(rq_raw_fiber_init(&raw, run_raw_fiber, &has_run, stack, sizeof stack));
    rq_raw_fiber_switch(&own, &raw);
    assert_true(has_run);
    assert_stack_is_known();
    gate_open(done);
}

static void the_sanitizer_knows_which_stack_is_in_use(void)
{
    struct gate done = {0};
    rq_queue *queue = QUEUE(.fibers = true);
    post(queue, switch_in_every_way, &done);
    gate_wait(&done);
    destroy(queue);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_sanitizer_knows_which_stack_is_in_use),
    };
    return RUN_TESTS(tests);
}
