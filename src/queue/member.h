/* member.h - a hierarchy of queues and each one's part in it, as only this folder sees them.
 * hierarchy.h tells how they work.
 *
 * Fields: [C] constant   [H] under the head's lock of the member's queue
 *         [F] under the hierarchy's lock, which is taken after a queue's */
#ifndef RQ_QUEUE_MEMBER_H
#define RQ_QUEUE_MEMBER_H

#include "queue/internal.h"
#include "queue/share.h"

struct rq_hierarchy {
    struct rq_lock lock;
    bool counts_cpu;           /* [C] else it counts the time for which slots are held */
    atomic_bool is_overdrawn;  /* [F] more slots are held than it has; a hint without the lock */
    atomic_uint wanting;       /* [F] members that want a slot; likewise */
    struct rq_share_tree tree; /* [F] */
    struct rq_list to_call;    /* [F] */
    struct rq_list held_back;  /* [F] members that have work, below a paused one */
    struct rq_list room_waits; /* [F] of its own tasks, that have been promised no place yet */
};

/* A member's place in at most one list. */
struct listing {
    struct rq_link link;
    struct rq_list *list;
};

struct member {
    struct rq_hierarchy *hierarchy; /* [C] as are the next four */
    struct member *parent;          /* or NULL; this counts in its queue's .references */
    rq_queue *queue;
    uint8_t depth;   /* 1 without a parent */
    bool is_bounded; /* it or an ancestor has a capacity */

    bool is_next;            /* [H] the next slot was its own when it last asked */
    bool is_called;          /* [F] it will ask again without another call */
    atomic_bool paused;      /* [F] its queue's; workers below also read it between tasks */
    atomic_bool wants_tasks; /* [F] it counts in .wanting, and only for new tasks; a hint */
    struct rq_share whole;   /* [F] with its children */
    struct rq_share own;     /* [F] its own tasks; [H] is enough to read .held and .wants */
    uint64_t spent_ns;       /* [H] that the hierarchy has not been told of */
    struct listing call, hold;

    /* Room, if .is_bounded. A place is promised to a submitter before that is woken, so that the
     * members take turns. */
    size_t waiting, own_waiting; /* [F] tasks and promised places: with its children's, and alone */
    size_t woken;                /* [H] submitters that have been promised a place */
    bool has_offer;              /* [F] a place for the next of them */
    bool is_counted;             /* [F] this and the next are zero outside can_make_room() */
    uint32_t stuck_slots;
    struct rq_list room_line; /* [F] members with submitters that wait because this one is full */
    struct listing room;

    /* A task may lend its slot to the hierarchy while it waits. All [H]. */
    uint32_t lent, asked_back, given_back;
    struct rq_list lenders;

    struct rq_hierarchy own_hierarchy; /* in use if it has neither parent nor category */
};

/* With the head's lock held. Return: NULL for a queue in no hierarchy. */
static inline struct member *member_of(const rq_queue *queue)
{
    return rq_unlikely(queue->extension) ? queue->extension->member : NULL;
}

/* The same without the lock. */
static inline struct member *peek_member(const rq_queue *queue)
{
    /* It pairs with rq_hierarchy_enter(). A member's extension never changes. */
    return rq_unlikely(rq_load_acquire(&queue->is_member)) ? queue->extension->member : NULL;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the first argument is declared, not evaluated */
#define each_from(each, first) for (struct member *each = (first); each; each = each->parent)

/* Return: the queue of the calling task as a member, or NULL. */
static inline struct member *calling_member(void)
{
    rq_queue *current = rq_current_queue();
    return current ? peek_member(current) : NULL;
}

/* Return: the topmost of @member and its ancestors that has a single slot, or NULL. A task that has
 * started anywhere below it keeps all others there from starting. */
static inline struct member *topmost_serial(struct member *member)
{
    struct member *serial = NULL;
    each_from (each, member)
        if (each->whole.limit == 1)
            serial = each;
    return serial;
}

/* Whether the caller is a task that holds the only slot of @queue's or of an ancestor's. */
static inline bool rq_hierarchy_waits_for_caller(const rq_queue *queue)
{
    struct member *serial = topmost_serial(peek_member(queue));
    return serial && serial == topmost_serial(calling_member());
}

#endif
