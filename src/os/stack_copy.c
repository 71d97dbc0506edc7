/* stack_copy.c - copies the registers and the stack that an unwinder needs. */
#include "os/unwind.h"

#include <errno.h>
#include <linux/futex.h>
#include <ringq/memory.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LEAST_PAGE = 4096
};

/* A stack holds sanitizers' red zones, and waiters that other threads write. The unwinder reads
 * neither, so it does not matter what is copied of them. */
__attribute__((no_sanitize("address", "thread"))) static void
copy_words(uint64_t *to, const volatile uint64_t *from, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof *to; i++)
        to[i] = from[i];
}

static size_t bytes_above(uint64_t sp, const struct rq_cpu_context *stack)
{
    uint64_t offset = sp - (uintptr_t)stack->bottom;
    return offset < stack->size ? rq_min(stack->size - offset, RQ_STACK_COPY_MAX) : 0;
}

#ifdef __x86_64__

enum {
    SWITCH_FRAME_WORDS = 7,
    RETURN_WORD = 6
};
static const uint8_t saved_by_switch[] = {15, 14, 13, 12, 3, 6};

static void read_registers(struct rq_stack_copy *copy, const mcontext_t *machine)
{
    static const uint8_t by_number[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                        REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < RQ_COUNT(by_number); i++)
        copy->registers[i] = (uint64_t)machine->gregs[by_number[i]];
    copy->pc = (uint64_t)machine->gregs[REG_RIP];
}

#else

enum {
    SWITCH_FRAME_WORDS = 20,
    RETURN_WORD = 1
};
static const uint8_t saved_by_switch[] = {29, 30, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28};

static void read_registers(struct rq_stack_copy *copy, const mcontext_t *machine)
{
    memcpy(copy->registers, machine->regs, sizeof machine->regs);
    copy->registers[RQ_SP_NUMBER] = machine->sp;
    copy->pc = machine->pc;
}

#endif

/* The frame that switch.S has left is taken off, as if rq_switch_stack() had just been called. */
void rq_stack_copy_restore(struct rq_stack_copy *copy)
{
    for (size_t i = 0; i < RQ_COUNT(saved_by_switch); i++)
        copy->registers[saved_by_switch[i]] = copy->words[i];
    copy->registers[RQ_SP_NUMBER] = copy->sp + SWITCH_FRAME_WORDS * sizeof *copy->words;
    copy->pc = copy->words[RETURN_WORD] - 1;
}

struct rq_stack_copy *rq_stack_copy_context(const struct rq_cpu_context *context)
{
    void *sp = *(void *const volatile *)&context->sp;
    size_t size = bytes_above((uintptr_t)sp, context);
    struct rq_stack_copy *copy = size ? rq_alloc(sizeof *copy + size) : NULL;
    if (!copy)
        return NULL;
    *copy = (struct rq_stack_copy){.sp = (uintptr_t)sp, .size = size};
    copy_words(copy->words, sp, size);
    rq_stack_copy_restore(copy);
    return copy;
}

bool rq_stack_copy_interrupted(struct rq_stack_copy *copy, const ucontext_t *interrupted,
                               const struct rq_cpu_context *stack)
{
    read_registers(copy, &interrupted->uc_mcontext);
    copy->sp = (copy->registers[RQ_SP_NUMBER] - RQ_RED_ZONE) & ~(uint64_t)7;
    copy->size = bytes_above(copy->sp, stack);
    copy_words(copy->words, (void *)copy->sp, copy->size); /* NOLINT(performance-no-int-to-ptr) */
    return copy->size;
}

/* The kernel reads the word, and requeues no waiter. */
static bool is_readable(uint64_t address)
{
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, address, 0) >= 0 ||
           errno == EAGAIN;
}

void rq_stack_copy_readable(struct rq_stack_copy *copy, const ucontext_t *interrupted)
{
    read_registers(copy, &interrupted->uc_mcontext);
    uint64_t start = (copy->registers[RQ_SP_NUMBER] - RQ_RED_ZONE) & ~(uint64_t)7;
    /* After an overflow, the stack pointer is below the stack. */
    for (size_t pages = 0; pages < RQ_STACK_COPY_MAX / LEAST_PAGE && !is_readable(start); pages++)
        start = (start | (LEAST_PAGE - 1)) + 1;
    uint64_t end = start;
    while (end - start < RQ_STACK_COPY_MAX && is_readable(end))
        end = (end | (LEAST_PAGE - 1)) + 1;
    copy->sp = start;
    copy->size = rq_min(end - start, RQ_STACK_COPY_MAX);
    copy_words(copy->words, (void *)start, copy->size); /* NOLINT(performance-no-int-to-ptr) */
}
