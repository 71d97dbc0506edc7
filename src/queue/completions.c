/* completions.c - finished tasks wait here for an event loop, behind an eventfd.
 *
 * A collection empties the eventfd, starts a new round, and then takes the tasks. A finisher adds
 * its task and then writes the eventfd, unless that has been done in full in this round. */
#include "queue/completions.h"

#include "queue/state.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct rq_completions {
    struct rq_inbox inbox;
    atomic_size_t holds; /* the program's, and one for each unfinished task */
    atomic_uint round, signalled_round;
    int fd;
    struct rq_lock lock; /* between collectors */
    struct rq_chain uncollected;
};

static struct rq_task *pop_task(rq_completions *set)
{
    if (!set->uncollected.count)
        set->uncollected = rq_inbox_take(&set->inbox);
    struct rq_item *item = rq_chain_pop(&set->uncollected);
    return item ? rq_container_of(item, struct rq_task, item) : NULL;
}

int rq_completions_create(rq_completions **completions)
{
    if (!completions)
        return rq_fail(EINVAL, "the pointer for the new set is NULL");
    *completions = NULL;
    rq_completions *set = rq_alloc(sizeof *set);
    if (!set)
        return rq_fail(ENOMEM, "no memory for the set");
    *set = (rq_completions){.holds = 1, .round = 1, .fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    if (set->fd < 0) {
        int code = errno;
        rq_free(set);
        return rq_failf(code, "cannot create an eventfd: %s", rq_errno_text(code));
    }
    *completions = set;
    return 0;
}

void rq_completions_destroy(rq_completions *set)
{
    if (!set || atomic_fetch_sub(&set->holds, 1) > 1) /* pairs with itself: all use comes first */
        return;
    for (struct rq_task *task; (task = pop_task(set));)
        rq_task_release(task);
    close(set->fd);
    rq_free(set);
}

int rq_completions_fd(const rq_completions *set)
{
    return set ? set->fd : rq_fail(EINVAL, "the set of completions is NULL");
}

void rq_completions_hold(rq_completions *set)
{
    atomic_fetch_add_explicit(&set->holds, 1, memory_order_relaxed);
}

void rq_completions_add(rq_completions *set, rq_task *task)
{
    rq_inbox_add(&set->inbox, &task->item);
}

static void make_readable(rq_completions *set)
{
    unsigned round = atomic_load(&set->round); /* after the add; pairs with the collection */
    if (atomic_load(&set->signalled_round) != round) {
        (void)eventfd_write(set->fd, 1);
        atomic_store(&set->signalled_round, round);
    }
}

void rq_completions_signal(rq_completions *set)
{
    make_readable(set);
    rq_completions_destroy(set);
}

int rq_completions_collect(rq_completions *set, rq_completion *out, int max)
{
    if (!set || !out || max <= 0)
        return rq_fail(EINVAL, !set   ? "the set of completions is NULL"
                               : !out ? "the array for the completions is NULL"
                                      : "max is not positive");
    int saved_errno = errno, count = 0;
    (void)eventfd_read(set->fd, &(eventfd_t){0});
    errno = saved_errno;
    atomic_fetch_add(&set->round, 1);

    rq_lock(&set->lock);
    for (struct rq_task *task; count < max && (task = pop_task(set)); count++) {
        out[count] = (rq_completion){task->post.arg, task->id, rq_task_outcome(task)};
        rq_task_release(task);
    }
    bool more = count == max && (set->uncollected.count || rq_inbox_has_items(&set->inbox));
    rq_unlock(&set->lock);
    if (more)
        make_readable(set);
    return count;
}
