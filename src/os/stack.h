/* stack.h - address space for stacks, and the guards between them. */
#ifndef RQ_OS_STACK_H
#define RQ_OS_STACK_H

#include <stdbool.h>
#include <stddef.h>

/* Wide enough that a large frame does not step over it, and a multiple of every page size. */
#define RQ_GUARD_BYTES ((size_t)64 << 10)

enum {
    RQ_STACKS_PER_AREA = 32 /* at most */
};

struct rq_stack_area {
    char *base; /* NULL while unmapped */
    size_t size;
    unsigned costly_guards; /* those that took two of the process's mappings each */
};

/* Both return false if memory or mappings are short. */
bool rq_stack_area_map(struct rq_stack_area *area, size_t size);
bool rq_stack_area_guard(struct rq_stack_area *area, char *guard);

/* Guard all of its stacks, @stride bytes apart, and fetch the top page of each: two system calls.
 * Return: false if the kernel cannot; each must then be guarded by itself. */
bool rq_stack_area_prepare(struct rq_stack_area *area, size_t stride);

/* Give pages back, and keep their addresses and guards. */
void rq_stack_release_pages(char *start, size_t size);

void rq_stack_area_unmap(struct rq_stack_area *area);

#endif
