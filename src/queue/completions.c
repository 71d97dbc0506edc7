/* completions.c - finished tasks wait here for an event loop, behind an eventfd.
 *
 * A collection empties the eventfd, starts a new round, and then takes the tasks. A finisher adds
 * its task and then writes the eventfd, unless that has been done in full in this round. */
#include "queue/completions.h"

#include "os/descriptor.h"
#include "queue/internal.h"

#include <sys/eventfd.h>
#include <unistd.h>

struct rq_completions {
    struct rq_inbox inbox;
    atomic_size_t references; /* the program's, and one for each unfinished task */
    atomic_uint round, signalled_round;
    int fd;
    struct rq_lock lock; /* between collectors */
    struct rq_chain uncollected;
};

static struct rq_task *pop_task(rq_completions *completions)
{
    if (!completions->uncollected.count)
        completions->uncollected = rq_inbox_take(&completions->inbox);
    struct rq_item *item = rq_chain_pop(&completions->uncollected);
    return item ? rq_container_of(item, struct rq_task, item) : NULL;
}

int rq_completions_create(rq_completions **out)
{
    if (!out)
        return rq_fail(EINVAL, "the pointer for the new set is NULL");
    *out = NULL;
    rq_completions *completions = rq_alloc(sizeof *completions);
    if (!completions)
        return rq_fail(ENOMEM, "no memory for the set");
    *completions =
        (rq_completions){.references = 1,
                         .round = 1,
                         .fd = rq_descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK))};
    if (completions->fd < 0) {
        int code = errno;
        rq_free(completions);
        return rq_failf(code, "cannot create an eventfd: %s", rq_errno_text(code));
    }
    *out = completions;
    return 0;
}

void rq_completions_destroy(rq_completions *completions)
{
    /* The subtraction pairs with itself, so that all use comes before the free. */
    if (!completions || atomic_fetch_sub(&completions->references, 1) > 1)
        return;
    for (struct rq_task *task; (task = pop_task(completions));)
        rq_task_release(task);
    close(completions->fd);
    rq_free(completions);
}

int rq_completions_fd(const rq_completions *completions)
{
    return completions ? completions->fd : rq_fail(EINVAL, "the set of completions is NULL");
}

void rq_completions_retain(rq_completions *completions)
{
    atomic_fetch_add_explicit(&completions->references, 1, memory_order_relaxed);
}

void rq_completions_add(rq_completions *completions, rq_task *task)
{
    rq_inbox_add(&completions->inbox, &task->item);
}

static void make_readable(rq_completions *completions)
{
    /* Add the task, then read .round; pairs with rq_completions_collect(). */
    unsigned round = atomic_load(&completions->round);
    if (atomic_load(&completions->signalled_round) != round) {
        (void)eventfd_write(completions->fd, 1);
        atomic_store(&completions->signalled_round, round);
    }
}

void rq_completions_signal(rq_completions *completions)
{
    make_readable(completions);
    rq_completions_destroy(completions);
}

int rq_completions_collect(rq_completions *completions, rq_completion *out, int max)
{
    if (!completions || !out || max <= 0)
        return rq_fail(EINVAL, !completions ? "the set of completions is NULL"
                               : !out       ? "the array for the completions is NULL"
                                            : "max is not positive");
    int saved_errno = errno, count = 0;
    (void)eventfd_read(completions->fd, &(eventfd_t){0});
    errno = saved_errno;
    atomic_fetch_add(&completions->round, 1);

    rq_lock(&completions->lock);
    for (struct rq_task *task; count < max && (task = pop_task(completions)); count++) {
        out[count] = (rq_completion){task->post.arg, task->id, outcome_of(task)};
        rq_task_release(task);
    }
    bool more =
        count == max && (completions->uncollected.count || rq_inbox_has_items(&completions->inbox));
    rq_unlock(&completions->lock);
    if (more)
        make_readable(completions);
    return count;
}
