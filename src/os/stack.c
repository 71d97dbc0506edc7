/* stack.c - maps stacks. Since Linux 6.13 a guard is only a mark in the page table. Before, each
 * splits a mapping, and a process may have only vm.max_map_count of those. */
#include "os/stack.h"

#include "base/compiler.h"
#include "os/proc.h"
#include "os/valgrind.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    DONTNEED_LOCKED = 24 /* MADV_DONTNEED_LOCKED, since Linux 5.18 */,
    GUARD_INSTALL = 102 /* MADV_GUARD_INSTALL */,
    OWN_PIDFD = -10000 /* PIDFD_SELF, since Linux 6.15 */,
    USUAL_MAP_LIMIT = 65530
};

static atomic_long costly_guards, costly_guard_limit; /* counts that order nothing */
static atomic_bool marks_work;

bool rq_stack_area_map(struct rq_stack_area *area, size_t size)
{
    char *base =
        mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (base == MAP_FAILED)
        return false;
    madvise(base, size, MADV_NOHUGEPAGE); /* or one touched byte would keep 2 MiB */
    /* After mlockall() the kernel fills a mapping as soon as it is accessible, unless it is told to
     * lock on touch. It refuses this advice only for a locked one. */
    if (madvise(base, size, MADV_DONTNEED) && errno == EINVAL)
        (void)mlock2(base, size, MLOCK_ONFAULT);
    if (mprotect(base, size, PROT_READ | PROT_WRITE)) {
        munmap(base, size);
        return false;
    }
    *area = (struct rq_stack_area){.base = base, .size = size};
    return true;
}

static bool mark_guard(char *guard)
{
    if (RUNNING_ON_VALGRIND || madvise(guard, RQ_GUARD_BYTES, GUARD_INSTALL))
        return false;
    /* Emulators accept advice that they ignore. The kernel's own read of the guard tells. */
    if (!rq_load_relaxed(&marks_work) && syscall(SYS_faccessat, AT_FDCWD, guard, F_OK) &&
        errno == EFAULT)
        rq_store_relaxed(&marks_work, true);
    return rq_load_relaxed(&marks_work);
}

/* Half of the process's mappings stay the program's. */
static long read_guard_limit(void)
{
    char text[32] = "";
    bool known = !rq_file_read(AT_FDCWD, "/proc/sys/vm/max_map_count", text, sizeof text);
    long mappings = known ? strtol(text, NULL, 10) : 0;
    return (mappings > 0 ? mappings : USUAL_MAP_LIMIT) / 4;
}

bool rq_stack_area_guard(struct rq_stack_area *area, char *guard)
{
    if (mark_guard(guard))
        return true;
    if (!rq_load_relaxed(&costly_guard_limit))
        rq_store_relaxed(&costly_guard_limit, read_guard_limit());
    if (atomic_fetch_add(&costly_guards, 1) >= rq_load_relaxed(&costly_guard_limit) ||
        mprotect(guard, RQ_GUARD_BYTES, PROT_NONE)) {
        atomic_fetch_sub(&costly_guards, 1);
        return false;
    }
    area->costly_guards++;
    return true;
}

/* Give @advice for @size bytes at @offset in each stride. */
static bool advise_each(const struct rq_stack_area *area, size_t stride, size_t offset, size_t size,
                        int advice)
{
    struct iovec parts[RQ_STACKS_PER_AREA];
    size_t count = area->size / stride;
    for (size_t i = 0; i < count; i++)
        parts[i] = (struct iovec){area->base + i * stride + offset, size};
    return syscall(SYS_process_madvise, OWN_PIDFD, parts, count, advice, 0) == (long)(count * size);
}

bool rq_stack_area_prepare(struct rq_stack_area *area, size_t stride)
{
    if (!rq_load_relaxed(&marks_work) ||
        !advise_each(area, stride, 0, RQ_GUARD_BYTES, GUARD_INSTALL))
        return false;
    size_t page = (size_t)getpagesize();
    (void)advise_each(area, stride, stride - page, page, MADV_POPULATE_WRITE); /* or they fault */
    return true;
}

void rq_stack_release_pages(char *start, size_t size)
{
    if (madvise(start, size, MADV_DONTNEED))
        madvise(start, size, DONTNEED_LOCKED);
}

void rq_stack_area_unmap(struct rq_stack_area *area)
{
    munmap(area->base, area->size);
    atomic_fetch_sub(&costly_guards, area->costly_guards);
    *area = (struct rq_stack_area){0};
}
