/* faults.c - stands between the library and what can fail. */
#include "faults/faults.h"

#include "stress/stress.h"

#include <liburing.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/mman.h>

static enum fault chosen = FAULTS;
static unsigned chosen_call;
static uint64_t spell;
static atomic_uint calls;
static _Atomic uint64_t spell_end;

void fault_arrange(enum fault kind, unsigned nth, uint64_t spell_ns)
{
    chosen = kind;
    chosen_call = nth;
    spell = spell_ns;
    poke(&shortages_are_arranged, kind <= FAULT_DESCRIPTOR);
}

bool fault_has_struck(void)
{
    return peek(&spell_end);
}

static bool strikes(enum fault kind)
{
    if (kind != chosen)
        return false;
    if (add(&calls, 1) + 1 != chosen_call)
        return now_ns() < peek(&spell_end);
    poke(&spell_end, now_ns() + spell);
    return true;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these are types and lists */
#define WRAP(kind, failure, type, name, parameters, arguments)      \
    type __real_##name parameters;                                  \
    type __wrap_##name parameters                                   \
    {                                                               \
        return strikes(kind) ? (failure) : __real_##name arguments; \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

static void *no_memory(void *result)
{
    errno = ENOMEM;
    return result;
}

static int refuse(int code)
{
    errno = code;
    return -1;
}

/* A signal ends only the wait, and the kernel says so only if it has no count to return. */
int __real_io_uring_enter(unsigned, unsigned, unsigned, unsigned, sigset_t *); /* NOLINT */

static int interrupt(unsigned ring, unsigned count, unsigned flags)
{
    int submitted = __real_io_uring_enter(ring, count, 0, flags, NULL);
    return submitted ? submitted : -EINTR;
}

static int no_room(struct io_uring *ring)
{
    return io_uring_sq_ready(ring) ? -EAGAIN : -EBUSY;
}

/* clang-format off */
WRAP(FAULT_ALLOCATION, no_memory(NULL), void *, rq_alloc, (size_t size), (size))
WRAP(FAULT_ALLOCATION, no_memory(NULL), void *, malloc, (size_t size), (size))
WRAP(FAULT_ALLOCATION, no_memory(NULL), void *, calloc, (size_t count, size_t size), (count, size))
WRAP(FAULT_ALLOCATION, no_memory(NULL), FILE *, open_memstream, (char **text, size_t *size),
     (text, size))
WRAP(FAULT_ALLOCATION, refuse(ENOMEM), int, epoll_ctl,
     (int set, int operation, int fd, struct epoll_event *event), (set, operation, fd, event))
WRAP(FAULT_MAPPING, no_memory(MAP_FAILED), void *, mmap64,
     (void *at, size_t size, int access, int flags, int fd, off_t offset),
     (at, size, access, flags, fd, offset))
WRAP(FAULT_MAPPING, refuse(ENOMEM), int, madvise, (void *at, size_t size, int advice),
     (at, size, advice))
WRAP(FAULT_MAPPING, refuse(ENOMEM), int, mprotect, (void *at, size_t size, int access),
     (at, size, access))
WRAP(FAULT_THREAD, EAGAIN, int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attr, void *(*body)(void *), void *arg),
     (thread, attr, body, arg))
WRAP(FAULT_DESCRIPTOR, refuse(EMFILE), int, eventfd, (unsigned count, int flags), (count, flags))
WRAP(FAULT_DESCRIPTOR, refuse(EMFILE), int, epoll_create1, (int flags), (flags))
WRAP(FAULT_RING, -ENOMEM, int, io_uring_queue_init,
     (unsigned depth, struct io_uring *ring, unsigned flags), (depth, ring, flags))
WRAP(FAULT_FULL_RING, no_room(ring), int, io_uring_submit_and_get_events, (struct io_uring *ring),
     (ring))
WRAP(chosen == FAULT_FULL_RING ? chosen : FAULT_INTERRUPTION,
     chosen != FAULT_FULL_RING ? interrupt(ring, count, flags) : count ? -EAGAIN : -EBUSY, int,
     io_uring_enter, (unsigned ring, unsigned count, unsigned least, unsigned flags, sigset_t *mask),
     (ring, count, least, flags, mask))
WRAP(FAULT_INTERRUPTION, refuse(EINTR), int, epoll_wait,
     (int set, struct epoll_event *events, int most, int timeout), (set, events, most, timeout))
WRAP(FAULT_INTERRUPTION, refuse(EINTR), int, ppoll,
     (struct pollfd *fds, nfds_t count, const struct timespec *span, const sigset_t *mask),
     (fds, count, span, mask))
/* clang-format on */
