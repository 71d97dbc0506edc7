/* cpu_context.c - the start and end of a context, as debugging tools must hear of them. */
#include "os/cpu_context.h"

#include "os/valgrind.h"

#include <pthread.h>

/* What the leak checker reads: the stack, and the rest of its top page, where its owner lies. */
#define ROOT_BYTES(size) (((size) + 4095) & ~(size_t)4095)

void rq_cpu_context_adopt_thread(struct rq_cpu_context *context)
{
    *context = (struct rq_cpu_context){0};
    pthread_attr_t attr;
    if (pthread_getattr_np(pthread_self(), &attr) == 0) {
        pthread_attr_getstack(&attr, (void **)&context->bottom, &context->size);
        pthread_attr_destroy(&attr);
    }
#if RQ_TSAN
    context->sanitizer = __tsan_get_current_fiber();
#endif
}

void rq_cpu_context_create(struct rq_cpu_context *context, char *bottom, size_t size,
                           void (*entry)(void *), void *arg)
{
    *context =
        (struct rq_cpu_context){.sp = rq_prepare_stack(bottom + size, entry, arg),
                                .bottom = bottom,
                                .size = size,
                                .valgrind_id = VALGRIND_STACK_REGISTER(bottom, bottom + size)};
    if (__lsan_register_root_region) /* a suspended task's memory has not leaked */
        __lsan_register_root_region(bottom, ROOT_BYTES(size));
#if RQ_TSAN
    context->sanitizer = __tsan_create_fiber(0);
#endif
}

void rq_cpu_context_destroy(struct rq_cpu_context *context)
{
    VALGRIND_STACK_DEREGISTER(context->valgrind_id);
    if (__lsan_unregister_root_region)
        __lsan_unregister_root_region(context->bottom, ROOT_BYTES(context->size));
    if (__asan_unpoison_memory_region)
        __asan_unpoison_memory_region(
            context->sp, (size_t)(context->bottom + context->size - (char *)context->sp));
#if RQ_TSAN
    __tsan_destroy_fiber(context->sanitizer);
#endif
}
