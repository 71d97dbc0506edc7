/* unwind.h - turns a copy of a stack into a backtrace, and addresses into names.
 * The copy is quick and can be made anywhere; the rest reads files and allocates. */
#ifndef RQ_OS_UNWIND_H
#define RQ_OS_UNWIND_H

#include "os/cpu_context.h"

#include <ucontext.h>

/* Frames that lie further out than this are left off. */
#define RQ_STACK_COPY_MAX ((size_t)256 << 10)

struct rq_stack_copy {
    uint64_t registers[32]; /* by their DWARF numbers */
    uint64_t pc, sp;
    size_t size; /* of .words, in bytes */
    uint64_t words[];
};

/* Copy a context; unless it stays switched out meanwhile, the copy is of no use.
 * Return: a block for rq_free(), or NULL. */
struct rq_stack_copy *rq_stack_copy_context(const struct rq_cpu_context *context);

/* In a signal handler, with room for RQ_STACK_COPY_MAX bytes in @copy.
 * Return: false if the thread was not interrupted on the stack of @stack. */
bool rq_stack_copy_interrupted(struct rq_stack_copy *copy, const ucontext_t *interrupted,
                               const struct rq_cpu_context *stack);

/* The same for a stack whose bounds are not known: it copies as far as memory can be read. */
void rq_stack_copy_readable(struct rq_stack_copy *copy, const ucontext_t *interrupted);

/* For one thread at a time. It holds no descriptor. The calls take NULL, and then find nothing. */
struct rq_unwinder;
struct rq_unwinder *rq_unwinder_new(void);
void rq_unwinder_free(struct rq_unwinder *unwinder);

/* Write the name of the function at @address, or else the address. */
void rq_unwinder_name(struct rq_unwinder *unwinder, uintptr_t address, char *out, size_t size);

/* Write a line for each frame that fits, the innermost first. */
void rq_unwinder_backtrace(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                           char *out, size_t size);

#endif
