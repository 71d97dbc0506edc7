/* cpu_context.h - switches between stacks, and tells the sanitizers so. */
#ifndef RQ_OS_CPU_CONTEXT_H
#define RQ_OS_CPU_CONTEXT_H

#include "base/compiler.h"
#include "os/asan.h"

#if RQ_TSAN
#include <sanitizer/tsan_interface.h>
#endif

struct rq_cpu_context {
    void *sp;        /* while it is switched out; its registers lie there */
    char *bottom;    /* the lowest address of its stack */
    size_t size;     /* of its stack */
    void *sanitizer; /* TSan's fiber, or ASan's fake stack */
    unsigned valgrind_id;
};

/* In switch.S. The first switch to the result calls entry(arg), which must not return. */
RQ_HIDDEN void *rq_prepare_stack(void *top, void (*entry)(void *), void *arg);

#ifdef __x86_64__

#define RQ_EIGHT(name, a, b, c, d, e, f, g, h) \
#name #a, #name #b, #name #c, #name #d, #name #e, #name #f, #name #g, #name #h
#ifdef __AVX512F__
#define RQ_WIDER_REGISTERS                                                                        \
    RQ_EIGHT(xmm, 16, 17, 18, 19, 20, 21, 22, 23), RQ_EIGHT(xmm, 24, 25, 26, 27, 28, 29, 30, 31), \
        RQ_EIGHT(k, 0, 1, 2, 3, 4, 5, 6, 7),
#else
#define RQ_WIDER_REGISTERS
#endif
#ifdef __APX_F__
#define RQ_MORE_REGISTERS \
    RQ_EIGHT(r, 16, 17, 18, 19, 20, 21, 22, 23), RQ_EIGHT(r, 24, 25, 26, 27, 28, 29, 30, 31),
#else
#define RQ_MORE_REGISTERS
#endif

/* A call in all but the instruction. Its return would be on another stack, so the CPU would never
 * predict that, as it does jumps. The caller must make real calls too, so as to use no red zone. */
static RQ_ALWAYS_INLINE void rq_switch_stack(void **save, void *to)
{
    __asm__ volatile("leaq 1f(%%rip), %%rax; jmp rq_jump_to_stack; 1:"
                     : "+D"(save), "+S"(to)
                     :
                     : "rax", "rcx", "rdx", "r8", "r9", "r10", "r11",
                       RQ_EIGHT(xmm, 0, 1, 2, 3, 4, 5, 6, 7),
                       RQ_EIGHT(xmm, 8, 9, 10, 11, 12, 13, 14, 15),
                       RQ_WIDER_REGISTERS RQ_MORE_REGISTERS "cc", "memory");
}

#else
RQ_HIDDEN void rq_switch_stack(void **save, void *to);
#endif

/* Stand for the calling thread's own stack. */
void rq_cpu_context_adopt_thread(struct rq_cpu_context *context);

/* Make a context on the given stack. @entry begins with rq_cpu_context_arrive(). */
void rq_cpu_context_create(struct rq_cpu_context *context, char *bottom, size_t size,
                           void (*entry)(void *), void *arg);
void rq_cpu_context_destroy(struct rq_cpu_context *context);

static inline void rq_cpu_context_arrive(struct rq_cpu_context *context)
{
    if (rq_unlikely(__sanitizer_finish_switch_fiber))
        __sanitizer_finish_switch_fiber(context->sanitizer, NULL, NULL);
}

/* A switch, short of the arrival that must follow when it returns. */
static RQ_ALWAYS_INLINE void rq_cpu_context_leave(struct rq_cpu_context *from,
                                                  struct rq_cpu_context *to)
{
    void *sp = to->sp;
    if (rq_unlikely(__sanitizer_start_switch_fiber))
        __sanitizer_start_switch_fiber(&from->sanitizer, to->bottom, to->size);
#if RQ_TSAN
    __tsan_switch_to_fiber(to->sanitizer, 0);
#endif
    rq_switch_stack(&from->sp, sp);
}

/* It may return on another thread. */
static RQ_ALWAYS_INLINE void rq_cpu_context_switch(struct rq_cpu_context *from,
                                                   struct rq_cpu_context *to)
{
    rq_cpu_context_leave(from, to);
    rq_cpu_context_arrive(from);
}

#endif
