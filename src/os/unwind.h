/* unwind.h - turns a copy of a stack into a backtrace, and addresses into names.
 * The copy is quick and can be made anywhere; the rest reads files and allocates. */
#ifndef RQ_OS_UNWIND_H
#define RQ_OS_UNWIND_H

#include "os/cpu_context.h"

#include <ucontext.h>

/* Frames that lie further out than this are left off. */
#define RQ_STACK_COPY_MAX ((size_t)256 << 10)

#ifdef __x86_64__
#define RQ_ELF_MACHINE EM_X86_64
#define RQ_SP_NUMBER 7
#else
#define RQ_ELF_MACHINE EM_AARCH64
#define RQ_SP_NUMBER 31
#endif

/* An epilogue's rules still point at what it has popped, so a copy begins this far below that. */
#define RQ_RED_ZONE 128

/* aarch64's pointer authentication signs a return address in its upper bits. The instruction knows
 * which those are on this machine; the mask serves a core from another. */
static inline uint64_t rq_strip_signature(uint64_t address)
{
#ifdef __aarch64__
    register uint64_t link __asm__("x30") = address;
    __asm__("hint 7" : "+r"(link)); /* xpaclri, which older processors ignore */
    address = link & ((UINT64_C(1) << 48) - 1);
#endif
    return address;
}

struct rq_stack_copy {
    uint64_t registers[32]; /* by their DWARF numbers */
    uint64_t pc, sp;
    size_t size; /* of .words, in bytes */
    uint64_t words[];
};

/* Copy a context; unless it stays switched out meanwhile, the copy is of no use.
 * Return: a block for rq_free(), or NULL. */
struct rq_stack_copy *rq_stack_copy_context(const struct rq_cpu_context *context);

/* The words of @copy are those of a switched-out context: find its registers among them. */
void rq_stack_copy_restore(struct rq_stack_copy *copy);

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

/* The files that another process has mapped, in the order of their addresses. */
struct rq_foreign_files {
    struct rq_foreign_file {
        const char *name;
        uint64_t start, end;
    } * files;
    size_t count;
    /* Return: a writable image of the file that begins at @start, or NULL. */
    char *(*image_at)(void *context, uint64_t start, size_t *size);
    void *context;
};

/* The same for that process. @foreign and its images must outlast it. */
struct rq_unwinder *rq_unwinder_new_foreign(const struct rq_foreign_files *foreign);

/* Write the name of the function at @address, or else the address. */
void rq_unwinder_name(struct rq_unwinder *unwinder, uintptr_t address, char *out, size_t size);

enum {
    RQ_FRAMES_MAX = 48
};

struct rq_frames {
    size_t count;
    uint64_t reach;              /* the highest address in the stack that the unwinder came to */
    uint64_t pcs[RQ_FRAMES_MAX]; /* the innermost first; a caller's lies in its call */
};

void rq_unwinder_unwind(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                        struct rq_frames *frames);

/* Write a line for each frame that fits. */
void rq_unwinder_write(struct rq_unwinder *unwinder, const struct rq_frames *frames, char *out,
                       size_t size);

/* Both of those. */
void rq_unwinder_backtrace(struct rq_unwinder *unwinder, const struct rq_stack_copy *stack,
                           char *out, size_t size);

#endif
