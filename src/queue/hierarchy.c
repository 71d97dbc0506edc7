/* hierarchy.c - decides which member gets a slot or a place, and counts what each has used. */
#include "queue/hierarchy.h"

#include "base/tuning.h"
#include "queue/order.h"
#include "queue/registry.h"
#include "sched/core/park.h"
#include "sched/task/context.h"

#define member_at(pointer, field) rq_container_of(pointer, struct member, field)

/* Longer than any slot is held, so that the member with the fewest goes first. */
#define FEWEST_FIRST_NS (UINT64_C(1) << 50)

static void unlist(struct listing *listing)
{
    if (listing->list)
        rq_list_remove(listing->list, &listing->link);
    listing->list = NULL;
}

/* One that is listed already keeps its place. With @list NULL it is taken out. */
static void list_in(struct rq_list *list, struct listing *listing)
{
    if (!list) {
        unlist(listing);
    } else if (!listing->list) {
        rq_list_append(list, &listing->link);
        listing->list = list;
    }
}

void rq_hierarchy_init(struct rq_hierarchy *hierarchy, uint32_t slots, bool counts_cpu)
{
    *hierarchy = (struct rq_hierarchy){
        .counts_cpu = counts_cpu,
        .tree = {.root.limit = slots,
                 .advance_ns = counts_cpu ? RQ_SHARE_SLICE_NS : FEWEST_FIRST_NS}};
}

bool rq_hierarchy_enter(rq_queue *queue, struct member *parent, struct rq_hierarchy *hierarchy,
                        uint32_t weight)
{
    struct member *member = rq_queue_extend(queue) ? rq_alloc(sizeof *member) : NULL;
    if (!member)
        return false;
    hierarchy = parent ? parent->hierarchy : hierarchy ? hierarchy : &member->own_hierarchy;
    *member = (struct member){
        .hierarchy = hierarchy,
        .parent = parent,
        .queue = queue,
        .depth = parent ? parent->depth + 1 : 1,
        .is_bounded = queue->capacity != SIZE_MAX || (parent && parent->is_bounded),
        .whole = {.parent = parent ? &parent->whole : &hierarchy->tree.root,
                  .weight = weight,
                  .limit = queue->concurrency},
        .own = {.parent = &member->whole, .weight = RQ_QUEUE_WEIGHT_DEFAULT, .limit = UINT32_MAX}};
    if (hierarchy == &member->own_hierarchy)
        rq_hierarchy_init(hierarchy, UINT32_MAX, true);
    if (parent)
        rq_queue_retain(parent->queue);
    queue->extension->member = member;
    queue->extension->users++;
    rq_store_release(&queue->is_member, true); /* pairs with peek_member() */
    return true;
}

/* Return: the nearest of @member and its ancestors that has no room, or NULL. */
static struct member *first_full(struct member *member)
{
    each_from (each, member)
        if (each->waiting >= each->queue->capacity)
            return each;
    return NULL;
}

static void set_waiting(struct member *member, size_t count)
{
    each_from (each, member)
        each->waiting = each->waiting - member->own_waiting + count;
    member->own_waiting = count;
}

static void count_waiting(struct member *member)
{
    set_waiting(member, waiting_count(member->queue) + member->woken + member->has_offer);
}

/* Offer the room that @member may have made to the members that wait for it, one place each. */
static void offer_room(struct member *member)
{
    count_waiting(member);
    each_from (each, member) {
        while (each->room_line.first && each->waiting < each->queue->capacity) {
            struct member *taker = member_at(each->room_line.first, room.link);
            struct member *full = first_full(taker);
            unlist(&taker->room);
            if (full) {
                list_in(&full->room_line, &taker->room);
                continue;
            }
            taker->has_offer = true;
            set_waiting(taker, taker->own_waiting + 1);
            list_in(&member->hierarchy->to_call, &taker->call);
        }
    }
}

static bool wake_submitter(struct member *member)
{
    rq_queue *queue = member->queue;
    rq_list_each (link, &queue->room_waiters) {
        struct room_wait *wait = rq_container_of(link, struct room_wait, waiter.link);
        if (rq_waiter_claim(&wait->waiter, &queue->room_waiters, &queue->deferred.wakes)) {
            unlist(&wait->listing);
            member->woken++;
            return true;
        }
    }
    return false;
}

/* Submitters whose waits have ended stay listed until they run. A member that has only those leaves
 * the line, or two such members would pass a place back and forth until then. */
static void plan_room(struct member *member)
{
    rq_queue *queue = member->queue;
    bool wants_room = !queue->closed;
    offer_room(member);
    if (member->has_offer) {
        member->has_offer = false;
        if (!wake_submitter(member)) {
            wants_room = false;
            offer_room(member);
        }
    }
    while (!first_full(member) && wake_submitter(member))
        count_waiting(member);
    struct member *full = queue->room_waiters.first && wants_room ? first_full(member) : NULL;
    list_in(full ? &full->room_line : NULL, &member->room);
}

bool rq_hierarchy_take_room(struct member *member)
{
    if (!member->is_bounded)
        return true;
    rq_lock(&member->hierarchy->lock);
    count_waiting(member);
    bool has_room = !first_full(member);
    set_waiting(member, member->own_waiting + has_room);
    rq_unlock(&member->hierarchy->lock);
    return has_room;
}

/* Return: the nearest member that is or lies above both, or NULL. */
static struct member *first_above_both(struct member *one, struct member *other)
{
    while (one && other && one != other) {
        if (one->depth > other->depth)
            one = one->parent;
        else
            other = other->parent;
    }
    return one == other ? one : NULL;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the first argument is declared, not evaluated */
#define each_room_wait(wait, hierarchy)                                              \
    for (struct room_wait *wait = room_wait_at((hierarchy)->room_waits.first); wait; \
         wait = room_wait_at(wait->listing.link.next))
/* NOLINTEND(bugprone-macro-parentheses) */

static struct room_wait *room_wait_at(struct rq_link *link)
{
    return link ? rq_container_of(link, struct room_wait, listing.link) : NULL;
}

/* Return: the first of the members whose slot @wait keeps for as long as @full has no room and
 * starts no task; or NULL. One that waits for other room may yet get it from outside them. */
static struct member *first_stuck(const struct room_wait *wait, const struct member *full)
{
    struct member *awaited = wait->target->has_offer ? NULL : first_full(wait->target);
    return awaited == full ? wait->caller : first_above_both(awaited, wait->caller);
}

/* Return: the topmost of @member and its ancestors whose slots are all stuck, or NULL. */
static struct member *topmost_stuck(struct member *member)
{
    struct member *stuck = NULL;
    each_from (each, member)
        if (each->stuck_slots >= each->whole.limit)
            stuck = each;
    return stuck;
}

/* Whether @full would have room once every task has started that can. */
static bool can_make_room(struct member *full)
{
    each_room_wait (wait, full->hierarchy)
        each_from (each, first_stuck(wait, full))
            each->stuck_slots++;
    size_t stuck_tasks = topmost_stuck(full) ? full->waiting : 0;
    each_room_wait (wait, full->hierarchy) {
        struct member *stuck = topmost_stuck(wait->caller);
        if (stuck && first_above_both(stuck, full) == full && !stuck->is_counted) {
            stuck->is_counted = true;
            stuck_tasks += stuck->waiting;
        }
    }
    each_room_wait (wait, full->hierarchy) {
        each_from (each, wait->caller) {
            each->stuck_slots = 0;
            each->is_counted = false;
        }
    }
    return stuck_tasks < full->queue->capacity;
}

static bool has_slots_to_spare(struct member *member)
{
    each_from (each, member)
        if (each->whole.held >= each->whole.limit)
            return false;
    return true;
}

bool rq_hierarchy_begin_room_wait(struct member *member, struct room_wait *wait)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    struct member *caller = calling_member(), *serial = topmost_serial(member);
    *wait = (struct room_wait){.target = member, .caller = caller};
    rq_lock(&hierarchy->lock);
    struct member *full = first_full(member);
    wait->needs_only_slot = full && serial && serial->waiting >= full->queue->capacity;
    bool may_wait = true;
    if (caller && caller->hierarchy == hierarchy) {
        list_in(&hierarchy->room_waits, &wait->listing);
        may_wait = !full || has_slots_to_spare(caller) || can_make_room(full);
    }
    if (!may_wait)
        unlist(&wait->listing);
    rq_unlock(&hierarchy->lock);
    return may_wait;
}

void rq_hierarchy_end_room_wait(struct member *member, struct room_wait *wait)
{
    /* A close wakes submitters too, and promises nothing. */
    if (wait->waiter.claimed && member->woken)
        member->woken--;
    if (!wait->caller)
        return;
    rq_lock(&member->hierarchy->lock);
    unlist(&wait->listing);
    rq_unlock(&member->hierarchy->lock);
}

/* A queue that is being destroyed ignores its ancestors' pauses, as it does its own. */
static bool is_held_back(const struct member *member)
{
    each_from (each, member->parent)
        if (rq_load_relaxed(&each->paused))
            return member->queue->lifecycle == OPEN;
    return false;
}

/* Nobody is told of a pause: each member finds out when its turn comes. A resume calls those. */
static void plan_pause(struct member *member)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    bool paused = member->queue->paused;
    if (paused == rq_load_relaxed(&member->paused))
        return;
    rq_store_relaxed(&member->paused, paused);
    while (!paused && hierarchy->held_back.first) {
        struct member *held = member_at(hierarchy->held_back.first, hold.link);
        unlist(&held->hold);
        list_in(&hierarchy->to_call, &held->call);
    }
}

static uint32_t slots_held(const struct member *member)
{
    return member->queue->started - member->lent;
}

/* With the head's lock and the hierarchy's held. Return: whether the next slot is @member's. */
static bool report(struct member *member, bool has_task)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    bool wants = has_task || member->asked_back;
    if (wants != member->own.wants)
        rq_store_relaxed(&hierarchy->wanting,
                         rq_load_relaxed(&hierarchy->wanting) + (wants ? 1U : -1U));
    rq_store_relaxed(&member->wants_tasks, wants && !member->asked_back);
    rq_share_update(&hierarchy->tree, &member->own, slots_held(member), wants, member->spent_ns);
    member->spent_ns = 0;
    rq_store_relaxed(&hierarchy->is_overdrawn,
                     hierarchy->tree.root.held > hierarchy->tree.root.limit);
    return rq_share_next(&hierarchy->tree) == &member->own;
}

static void plan_slots(struct member *member, bool has_due)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    rq_queue *queue = member->queue;
    bool held_back = has_due && is_held_back(member);
    list_in(held_back ? &hierarchy->held_back : NULL, &member->hold);
    /* The tree knows the queue's own limit, but not that lent slots count against it. */
    bool has_task = has_due && !held_back && (!member->lent || has_free_slot(queue));
    while ((member->is_next = report(member, has_task)) && member->asked_back) {
        rq_share_grant(&hierarchy->tree, &member->own);
        member->lent--;
        member->asked_back--;
        member->given_back++;
        rq_waiters_claim(&member->lenders, 1, &queue->deferred.wakes);
    }
    member->is_called = member->is_next;

    struct rq_share *next = rq_share_next(&hierarchy->tree);
    if (next && !member_at(next, own)->is_called) {
        member_at(next, own)->is_called = true;
        list_in(&hierarchy->to_call, &member_at(next, own)->call);
    }
}

rq_queue *rq_hierarchy_plan(struct member *member)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    bool has_due = has_due_task(member->queue);
    rq_lock(&hierarchy->lock);
    plan_pause(member);
    if (member->is_bounded)
        plan_room(member);
    plan_slots(member, has_due);
    unlist(&member->call);

    /* A member is in no list after the plan that releases it, so this one is still there. */
    struct member *callee =
        hierarchy->to_call.first ? member_at(hierarchy->to_call.first, call.link) : NULL;
    if (callee) {
        unlist(&callee->call);
        rq_queue_retain(callee->queue);
    }
    rq_unlock(&hierarchy->lock);
    return callee ? callee->queue : NULL;
}

bool rq_hierarchy_take_slot(struct member *member, struct slice *slice)
{
    struct rq_hierarchy *hierarchy = member->hierarchy;
    if (is_held_back(member))
        return false;
    /* The hierarchy still counts the slot of the task that has just ended. */
    slice->has_new_slot = !slice->began_at || member->own.held <= slots_held(member) ||
                          rq_load_relaxed(&hierarchy->is_overdrawn);
    if (!slice->has_new_slot)
        return true;
    rq_slice_end(member, slice);
    rq_lock(&hierarchy->lock);
    bool takes = report(member, true) && !member->asked_back;
    if (takes)
        rq_share_grant(&hierarchy->tree, &member->own);
    rq_unlock(&hierarchy->lock);
    return takes;
}

void rq_slice_before_task(const struct member *member, struct slice *slice)
{
    if (slice->began_at)
        return;
    slice->began_at = rq_now();
    if (member->hierarchy->counts_cpu)
        slice->cpu_at = rq_metered_cpu_ns(rq_current_strand());
}

static bool waiting_posts(rq_queue *queue)
{
    return rq_load_relaxed(&queue->tail.fifo.pushed) != rq_read_once(&queue->fifo.popped);
}

/* The slice also ends with the queue's tasks, so that a quiet queue is charged exactly. */
void rq_slice_after_task(const struct member *member, struct slice *slice)
{
    uint64_t length = rq_now() - slice->began_at;
    if (length < RQ_SHARE_SLICE_NS && !(slice->had_last_task && !waiting_posts(member->queue)))
        return;
    slice->began_at = 0;
    if (member->hierarchy->counts_cpu)
        length = rq_metered_cpu_ns(rq_current_strand()) - slice->cpu_at;
    slice->spent_ns += length;
}

/* Reading CPU time is a system call, so a slice that ends under the lock counts in full. */
void rq_slice_end(struct member *member, struct slice *slice)
{
    if (slice->began_at)
        slice->spent_ns += rq_min(rq_now() - slice->began_at, RQ_SHARE_SLICE_NS);
    member->spent_ns += slice->spent_ns;
    slice->began_at = slice->spent_ns = 0;
}
