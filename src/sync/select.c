/* select.c - waits for the first of several channels, descriptors and tasks.
 *
 * A round first tries the cases in a random order. If none is ready, it opens one wait and joins
 * each case in turn, so it never holds two locks. A case that has become ready meanwhile cannot be
 * made to happen, since a peer could claim the open wait for another at the same moment. So the
 * caller claims its own wait, withdraws, and begins a new round. */
#include "base/clock.h"
#include "queue/handle.h"
#include "sched/core/poller.h"
#include "sync/channel.h"
#include "uring/poll_set.h"

#include <ringq/memory.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CASES_ON_STACK = 8
};

/* A case's part in the wait. Every kind uses .place.waiter to learn whether it ended the wait. */
struct slot {
    struct rq_channel_waiter place;
    struct rq_poll_watch watch;
    bool has_joined;
};

struct select {
    struct rq_awaited awaited;
    rq_case *cases;
    unsigned count;
    unsigned kinds; /* a bit for each that is among the cases */
    uint64_t deadline;
    struct rq_poll_set *set; /* while it waits for descriptors */
};

static bool has_kind(const struct select *select, rq_case_kind kind)
{
    return select->kinds >> kind & 1;
}

/* A number below @bound, by splitmix64. It is out of line because a fiber changes threads. */
static RQ_NOINLINE unsigned random_below(unsigned bound)
{
    static RQ_THREAD_LOCAL uint64_t state;
    uint64_t bits = (state += UINT64_C(0x9e3779b97f4a7c15)) ^ (uintptr_t)&state;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return (unsigned)((bits >> 32) * bound >> 32);
}

static inline int check_case(const rq_case *one)
{
    switch (one->kind) {
    case RQ_CASE_RECEIVE:
    case RQ_CASE_SEND:
        return rq_channel_check(one->channel, one->item);
    case RQ_CASE_TASK:
        return one->task ? rq_min(rq_handle_check(one->task), 0)
                         : rq_fail(EINVAL, "the task is NULL");
    case RQ_CASE_NONE:
    case RQ_CASE_POLL:
        return 0;
    }
    return rq_fail(EINVAL, "a case's kind is none of rq_case_kind");
}

static unsigned events_of(const rq_case *one)
{
    return (unsigned)one->events & UINT16_MAX; /* poll()'s; epoll's flags lie above */
}

static int not_open(void)
{
    return rq_fail(EBADF, "the descriptor is not open");
}

/* The functions that keep errno are out of line, because its address changes when a fiber moves.
 * This system call is a bare one, so that it is no point of cancellation. */
static RQ_NOINLINE int try_descriptor(const rq_case *one)
{
    struct pollfd polled = {.fd = one->fd, .events = (short)events_of(one)};
    int saved = errno;
    while (syscall(SYS_ppoll, &polled, 1, &(struct timespec){0}, NULL, 0) < 0 && errno == EINTR) {
    }
    errno = saved;
    if (one->fd < 0 || polled.revents & POLLNVAL)
        return not_open();
    return polled.revents ? (uint16_t)polled.revents : RQ_NOT_READY;
}

static inline bool is_on_channel(const rq_case *one)
{
    return one->kind == RQ_CASE_RECEIVE || one->kind == RQ_CASE_SEND;
}

/* Return: the case's result if it has happened, or RQ_NOT_READY. */
static inline int try_case(const rq_case *one)
{
    bool sends = one->kind == RQ_CASE_SEND;
    if (is_on_channel(one) && rq_channel_may_be_ready(one->channel, sends))
        return rq_channel_try(one->channel, sends, one->item);
    if (one->kind == RQ_CASE_POLL)
        return try_descriptor(one);
    if (one->kind == RQ_CASE_TASK && rq_handle_has_outcome(one->task))
        return rq_task_wait(one->task, 0);
    return RQ_NOT_READY;
}

static int happen(struct select *select, unsigned index, int result)
{
    select->cases[index].result = result == -EPIPE ? rq_channel_explain_closed() : result;
    return (int)index;
}

/* Each ready case is as likely as any other to be drawn first.
 * Return: the index of the one that has happened, or RQ_NOT_READY. */
static inline int try_cases(struct select *select, uint16_t *untried)
{
    unsigned left = select->count;
    for (unsigned i = 0; i < left; i++)
        untried[i] = (uint16_t)i;
    while (left) {
        unsigned drawn = left > 1 ? random_below(left) : 0, index = untried[drawn];
        int result = try_case(&select->cases[index]);
        if (result != RQ_NOT_READY)
            return happen(select, index, result);
        untried[drawn] = untried[--left];
    }
    return RQ_NOT_READY;
}

static void note_events(struct rq_poll_watch *watch, unsigned events, void *wakes)
{
    (void)events;
    struct rq_waiter *waiter = &rq_container_of(watch, struct slot, watch)->place.waiter;
    if (rq_park_claim(waiter->strand, 0, 0)) {
        waiter->claimed = true;
        rq_wakes_add(wakes, waiter->strand);
    }
}

static RQ_NOINLINE int join_descriptor(struct rq_poll_set *set, const rq_case *one,
                                       struct slot *slot)
{
    struct rq_wakes wakes = {0};
    slot->watch = (struct rq_poll_watch){
        .fd = one->fd, .kind = RQ_WATCH_EVERY, .events = events_of(one), .notify = note_events};
    int saved = errno, err = rq_poll_set_add(set, &slot->watch, &wakes);
    errno = saved;
    rq_wake(&wakes);
    slot->has_joined = !err;
    if (!err || err == -EPERM) /* a file that cannot be polled never becomes any readier */
        return RQ_NOT_READY;
    return err == -EBADF ? 0
                         : rq_failf(-err, "descriptor %d cannot be watched: %s", one->fd,
                                    rq_errno_text(-err));
}

/* Return: RQ_NOT_READY; 0 if the case may be ready after all; or a negative errno. */
/* A wait names one thing. Any task would end this one, so it names the first that it may raise. */
static int join_task(struct select *select, rq_task *task, struct rq_wait *wait, struct slot *slot)
{
    struct rq_awaited other;
    bool has_one = wait->awaited && !select->awaited.keeps_qos;
    int joined = rq_handle_join(task, wait, &slot->place.waiter,
                                has_one ? &other : &select->awaited, select->deadline);
    select->awaited.is_one_of_several = true;
    if (has_one)
        rq_wait_blame(wait, &select->awaited);
    return joined;
}

static int join_case(struct select *select, const rq_case *one, struct rq_wait *wait,
                     struct slot *slot)
{
    slot->place = (struct rq_channel_waiter){.waiter.strand = wait->strand, .item = one->item};
    slot->has_joined = false;
    if (one->kind == RQ_CASE_NONE)
        return RQ_NOT_READY;
    if (one->kind == RQ_CASE_POLL)
        return join_descriptor(select->set, one, slot);
    int joined = one->kind == RQ_CASE_TASK
                     ? join_task(select, one->task, wait, slot)
                     : rq_channel_join(one->channel, one->kind == RQ_CASE_SEND, wait, &slot->place);
    slot->has_joined = joined > 0;
    return slot->has_joined ? RQ_NOT_READY : joined;
}

static RQ_NOINLINE void withdraw_descriptor(struct rq_poll_set *set, struct slot *slot)
{
    struct rq_wakes wakes = {0};
    int saved = errno;
    rq_poll_set_remove(set, &slot->watch, &wakes);
    errno = saved;
    rq_wake(&wakes);
}

/* Once the wait has ended. Return: whether it was through this case. */
static bool leave_case(struct select *select, const rq_case *one, struct slot *slot)
{
    if (!slot->has_joined)
        return false;
    if (one->kind == RQ_CASE_POLL)
        withdraw_descriptor(select->set, slot);
    else if (slot->place.waiter.claimed)
        return true;
    else if (one->kind == RQ_CASE_TASK)
        rq_handle_withdraw(one->task, &slot->place.waiter);
    else
        rq_channel_withdraw(one->channel, one->kind == RQ_CASE_SEND, &slot->place);
    return slot->place.waiter.claimed;
}

static unsigned wait_flags(const struct select *select)
{
    bool polls = has_kind(select, RQ_CASE_POLL);
    bool needs_worker = has_kind(select, RQ_CASE_TASK) || (polls && !rq_on_fiber());
    return RQ_WAIT_STOPPABLE | (needs_worker ? RQ_WAIT_MAY_FAIL : 0) |
           (polls || has_kind(select, RQ_CASE_RECEIVE) ? RQ_WAIT_FOR_INPUT : 0);
}

/* Joining begins at a random case, since of two on one channel the first to join is served.
 * Return: the index of the case that has happened, RQ_NOT_READY, or a negative errno. */
static int wait_once(struct select *select, struct slot *slots)
{
    struct rq_wait wait;
    unsigned count = select->count, first = random_below(count), joined = 0;
    int result = RQ_NOT_READY;
    rq_wait_begin(&wait, "one of a select's cases", wait_flags(select));
    for (unsigned i = first; joined < count && result == RQ_NOT_READY; joined++) {
        result = join_case(select, &select->cases[i], &wait, &slots[i]);
        i = i + 1 < count ? i + 1 : 0;
    }
    if (result == RQ_NOT_READY || !rq_wait_abandon(&wait))
        result = rq_wait_sleep(&wait, select->deadline);

    unsigned winner = count;
    for (unsigned i = first; joined--; i = i + 1 < count ? i + 1 : 0)
        if (leave_case(select, &select->cases[i], &slots[i]))
            winner = i;
    if (winner == count)
        return result ? result : RQ_NOT_READY;

    /* A peer has done a channel's case. An event is only a hint: another reader may have been. */
    const rq_case *one = &select->cases[winner];
    if (is_on_channel(one))
        result = slots[winner].place.result;
    else if (one->kind == RQ_CASE_POLL && slots[winner].watch.is_lost)
        result = not_open();
    else
        result = try_case(one);
    return result == RQ_NOT_READY ? result : happen(select, winner, result);
}

static RQ_NOINLINE int enter_poller(struct rq_poll_set **set)
{
    int saved = errno, qos = rq_poller_enter(set);
    errno = saved;
    return qos < 0 ? rq_failf(-qos, "descriptors cannot be watched: %s", rq_errno_text(-qos)) : qos;
}

static int wait_with_poller(struct select *select, struct slot *slots)
{
    int qos = enter_poller(&select->set);
    if (qos < 0)
        return qos;
    int result = wait_once(select, slots);
    rq_poller_leave((rq_qos)qos);
    return result;
}

static inline int run_rounds(struct select *select, struct slot *slots, uint16_t *untried)
{
    int result;
    while ((result = try_cases(select, untried)) == RQ_NOT_READY) {
        if (rq_has_passed(select->deadline))
            return rq_wait_explain(-ETIMEDOUT);
        result = has_kind(select, RQ_CASE_POLL) ? wait_with_poller(select, slots)
                                                : wait_once(select, slots);
        if (result != RQ_NOT_READY)
            break;
    }
    return result;
}

int rq_select(rq_case *cases, size_t count, uint64_t deadline_ns)
{
    if (count > RQ_SELECT_MAX)
        return rq_failf(EINVAL, "%zu cases are more than RQ_SELECT_MAX", count);
    if (count && !cases)
        return rq_fail(EINVAL, "the cases are NULL");
    struct select select = {.cases = cases, .count = (unsigned)count, .deadline = deadline_ns};
    int result;
    for (size_t i = 0; i < count; i++) {
        if ((result = check_case(&cases[i])))
            return result;
        select.kinds |= 1U << cases[i].kind;
    }
    if ((result = rq_channel_begin_call(deadline_ns)))
        return result;

    struct slot few[CASES_ON_STACK], *slots = few;
    uint16_t few_untried[CASES_ON_STACK], *untried = few_untried;
    if (count > CASES_ON_STACK) {
        if (!(slots = rq_alloc(count * (sizeof *slots + sizeof *untried))))
            return rq_fail(ENOMEM, "no memory for so many cases");
        untried = (uint16_t *)(slots + count);
    }
    result = run_rounds(&select, slots, untried);
    if (slots != few)
        rq_free(slots);
    return result;
}
