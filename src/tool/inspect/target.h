/* target.h - a process or a core dump, as memory, files and threads. Nothing in it is trusted. */
#ifndef RQ_TOOL_INSPECT_TARGET_H
#define RQ_TOOL_INSPECT_TARGET_H

#include "os/unwind.h"
#include "runtime/layout.h"

#include <sys/user.h>

enum {
    MAPPINGS_MAX = 1 << 22,
    TARGET_THREADS_MAX = 1 << 16,
    NO_SYSTEM_CALL = -2 /* -1 is a page fault */
};

/* A mapping of a file, or the vDSO. */
struct mapping {
    uint64_t start, end, offset;
    char *path;
    bool may_be_written;
    bool was_sought; /* these three only in a file's first mapping */
    char *image;
    size_t image_size;
};

struct thread_state {
    int tid;          /* as the command's user sees it, which differs for a container */
    long system_call; /* that it is blocked in, or NO_SYSTEM_CALL */
    int signal;       /* or 0: it took the one that made the core */
    uint64_t cpu_ns, run_delay_ns;
};

struct target;

/* A @tid is the number by which the target knows its thread. */
struct target_ops {
    /* Return: how many bytes could be read from @address on. */
    size_t (*read)(struct target *target, uint64_t address, void *out, size_t size);
    /* Return: a descriptor of the very file that was mapped, or -1. */
    int (*open_file)(struct target *target, const struct mapping *first);
    bool (*thread_state)(struct target *target, int tid, struct thread_state *state);
    /* Fill @copy by target_copy_stack(). Without @may_stop, some registers may be missing. */
    bool (*copy_thread)(struct target *target, int tid, const struct rq_cpu_context *stack,
                        bool may_stop, struct rq_stack_copy *copy);
    /* Or NULL if it is not alive. Return: its rq_now(). */
    uint64_t (*now)(struct target *target);
    void (*close)(struct target *target);
};

struct target {
    const struct target_ops *ops;
    int pid;
    struct mapping *mappings; /* in the order of their addresses */
    size_t mapping_count;
    struct rq_root_object root;
    struct rq_foreign_files files;
    struct rq_unwinder *unwinder;
    bool is_damaged; /* the user has been told why the dump may lack something */
};

/* These end the command when memory runs out. The second returns @array with room for one more than
 * @count, and must have been called for each count before. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *grow(void *array, size_t count, size_t size) __attribute__((returns_nonnull));
char *copy_text(const char *text) __attribute__((returns_nonnull));

/* It ignores one that is out of order. */
void target_add_mapping(struct target *target, struct mapping mapping, const char *path);

/* Once it has its mappings: find the root. Return: false, with the cause logged. */
bool target_prepare(struct target *target);
void target_close(struct target *target);

/* Pointers into the target keep their types, but only these calls may follow them. */
bool target_read(struct target *target, const void *address, void *out, size_t size);

/* Read as much of a string as fits. It is empty if it cannot be read. */
void target_read_text(struct target *target, const void *address, char *out, size_t size);

static inline const void *remote(uint64_t address)
{
    return (const void *)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline const void *remote_at(const void *base, uint64_t offset)
{
    return remote((uintptr_t)base + offset);
}

#define READ_FIELD(target, base, type, field, out) \
    target_read(target, remote_at(base, offsetof(type, field)), out, sizeof(__typeof__(*(out))))

/* A bool that was read from the target may hold any byte. */
static inline bool is_set(const bool *flag)
{
    return *(const unsigned char *)flag;
}

/* Copy @stack from @from upward, into a copy that has room for RQ_STACK_COPY_MAX bytes.
 * Return: false if @from is not in it. */
bool target_copy_stack(struct target *target, const struct rq_cpu_context *stack, uint64_t from,
                       struct rq_stack_copy *copy);

/* The same for a thread that has these registers. */
bool target_copy_thread(struct target *target, const struct rq_cpu_context *stack,
                        const struct user_regs_struct *registers, struct rq_stack_copy *copy);

/* Return: a descriptor, or -1. It never opens a device or a pipe. */
int open_regular_file(const char *path);

#endif
