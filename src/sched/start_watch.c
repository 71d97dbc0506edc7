/* start_watch.c - the supervisor's heap of waiting tasks, which others reach through an inbox. */
#include "sched/start_watch.h"

#include "sched/report.h"

#include <ringq/memory.h>
#include <string.h>

/*  NEW --supervisor--> TIMED --supervisor--> INSPECTED --> LATE
 *   +--------------------+------ the task's side -----------+--> OVER
 * A NEW watch is in the inbox, and one that was TIMED is put there again; the supervisor frees
 * those. The task's side frees one that was LATE. Each arrow publishes the watch's last use. */
enum {
    NEW,
    TIMED,
    INSPECTED,
    LATE,
    OVER
};

enum {
    REPORTS_PER_LOOK = 256
};

static struct {
    struct rq_inbox news;
    struct rq_heap heap; /* its times run behind the clock by .excused_ns */
    uint64_t excused_ns;
    bool backed_up; /* a report could not be made, which counts as one overdue task */
} watches;

/* Write the inbox, then read whether the supervisor is dormant; pairs with its doze(). */
static void send_news(struct rq_start_watch *watch)
{
    rq_inbox_add(&watches.news, &watch->item);
    rq_supervisor_rouse();
}

void rq_start_watch_begin(struct rq_start_watch *watch, uint64_t due)
{
    unsigned pace = rq_pace_for_limit(watch->limit_ns);
    watch->due = due;
    watch->node = (struct rq_heap_node){0};
    rq_store_relaxed(&watch->state, NEW);
    send_news(watch);
    rq_supervisor_ask(pace);
}

void rq_start_watch_end(struct rq_start_watch *watch)
{
    unsigned state = atomic_load(&watch->state);
    for (unsigned round = 0;
         state == INSPECTED || !atomic_compare_exchange_strong(&watch->state, &state, OVER);
         state = atomic_load(&watch->state))
        rq_back_off(&round);
    if (state == TIMED) {
        send_news(watch);
    } else if (state == LATE) {
        atomic_fetch_sub(&rq_overdue_tasks, 1);
        rq_free(watch);
    }
}

static void take_in(struct rq_start_watch *watch)
{
    if (atomic_load(&watch->state) == NEW) {
        uint64_t deadline = rq_time_add(watch->due, watch->limit_ns);
        if (rq_heap_add(&watches.heap, &watch->node,
                        deadline - rq_min(deadline, watches.excused_ns))) {
            rq_inbox_add(&watches.news, &watch->item);
            return;
        }
        if (atomic_compare_exchange_strong(&watch->state, &(unsigned){NEW}, TIMED))
            return;
    }
    if (watch->node.place)
        rq_heap_remove(&watches.heap, &watch->node);
    rq_free(watch);
}

static void read_news(void)
{
    struct rq_chain news = rq_inbox_take(&watches.news);
    for (struct rq_item *item; (item = rq_chain_pop(&news));)
        take_in(rq_container_of(item, struct rq_start_watch, item));
}

/* Return: false if it must be tried again. */
static bool report_late(struct rq_start_watch *watch)
{
    struct rq_report *report = watch->is_owed ? rq_report_new_owed() : rq_report_new();
    if (!report)
        return false;
    rq_heap_remove(&watches.heap, &watch->node);
    if (!atomic_compare_exchange_strong(&watch->state, &(unsigned){TIMED}, INSPECTED)) {
        rq_free(report);
        return true;
    }
    struct rq_facts *facts = &report->facts;
    facts->about = (struct rq_description){0};
    watch->describe(watch->task, &facts->about);
    rq_facts_adopt_description(facts);
    facts->overrun.doing = RQ_DOING_WAITING;
    facts->overrun.qos = watch->qos;
    facts->overrun.limit_ns = watch->limit_ns;
    facts->overrun.elapsed_ns = facts->noted_at - watch->due;
    report->to_process = !facts->about.callback;
    atomic_fetch_add(&rq_overdue_tasks, 1);
    atomic_store(&watch->state, LATE);
    rq_notice_send(&report->notice);
    return true;
}

static uint64_t next_deadline(void)
{
    return rq_time_add(rq_heap_earliest(&watches.heap), watches.excused_ns);
}

uint64_t rq_start_watches_check(uint64_t now)
{
    if (rq_start_watches_have_news())
        read_news();
    bool stuck = false;
    for (int i = 0; i < REPORTS_PER_LOOK && !stuck && next_deadline() <= now; i++)
        stuck =
            !report_late(rq_container_of(watches.heap.entries->node, struct rq_start_watch, node));
    if (stuck != watches.backed_up)
        atomic_fetch_add(&rq_overdue_tasks, stuck ? 1 : UINT64_MAX);
    watches.backed_up = stuck;
    return stuck ? now + RQ_BRISK_TICK_NS : next_deadline();
}

bool rq_start_watches_have_news(void)
{
    return rq_inbox_has_items(&watches.news);
}

void rq_start_watches_excuse(uint64_t ns)
{
    read_news(); /* those may have stood still too */
    watches.excused_ns += ns;
}

void rq_start_watches_forget(void)
{
    memset(&watches, 0, sizeof watches);
}
