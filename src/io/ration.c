/* ration.c - a table with a slot for each descriptor that waiting calls may take. */
#include "io/ration.h"

#include "base/compiler.h"
#include "base/tuning.h"
#include "sched/core/strand.h"

#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SLOTS = RQ_TUNED(512, 8),
    FIBERS_SLOTS = RQ_TUNED(32, 1), /* the rest are for threads, which may take two each */
    SHARE_OF_LIMIT = 8,             /* they take at most this part of RLIMIT_NOFILE */
    RESERVED = -1
};

/* Each is 0, RESERVED, or the descriptor of the call that took it. They order nothing else. */
static atomic_int slots[SLOTS];

/* A child that closes the program's descriptor must not keep the file open through a copy. */
static void close_all_in_child(void)
{
    for (size_t i = 0; i < SLOTS; i++) {
        int fd = atomic_exchange(&slots[i], 0);
        if (fd > 0)
            close(fd);
    }
}

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, close_all_in_child);
}

bool rq_ration_reserve(struct rq_rationed *taken)
{
    size_t i = 0, most = rq_current_strand()->is_fiber ? FIBERS_SLOTS : SLOTS;
    while (i < most && (rq_load_relaxed(&slots[i]) ||
                        !atomic_compare_exchange_strong(&slots[i], &(int){0}, RESERVED)))
        i++;
    struct rlimit limit;
    if (i < most &&
        (i < 2 || getrlimit(RLIMIT_NOFILE, &limit) || i < limit.rlim_cur / SHARE_OF_LIMIT))
        taken->slot = &slots[i];
    else if (i < most)
        atomic_store(&slots[i], 0);
    return taken->slot;
}

void rq_ration_fill(struct rq_rationed *taken, int fd)
{
    taken->fd = rq_max(fd, 0);
    if (taken->fd && taken->slot)
        atomic_store(taken->slot, fd);
}

void rq_ration_release(struct rq_rationed *taken)
{
    if (taken->slot)
        atomic_store(taken->slot, 0);
    if (taken->fd)
        close(taken->fd);
    *taken = (struct rq_rationed){0};
}
