/* order.c - lanes, delays, expiry and boosts. */
#include "queue/order.h"

#include "queue/annex.h"
#include "queue/barrier.h"
#include "queue/record.h"

/* A batch of tasks this large pays for reading the tail. */
enum {
    AMPLE_BATCH = 256
};

void rq_admit_arrivals(rq_queue *queue)
{
    uint64_t first = RQ_TICKET_NUMBER(rq_task_of(queue->arrivals.first)->node.order);
    queue->ready_records += rq_load_relaxed(&queue->arrived) - first;
    rq_list_splice(&queue->lanes[RQ_LANE_NORMAL], &queue->arrivals);
    rq_store_relaxed(&queue->tail.has_arrivals, false);
}

/* Invariant: a record that came before a post that has been seen is in its lane. The post's release
 * of .pushed publishes .has_arrivals. Whoever holds both locks has admitted them all already. */
static void look_at_tail(rq_queue *queue)
{
    struct rq_tail *tail = &queue->tail;
    rq_fifo_refresh(&queue->fifo, &tail->fifo);
    if (rq_load_relaxed(&tail->has_arrivals)) {
        rq_lock(&tail->lock);
        rq_admit_arrivals(queue);
        rq_fifo_refresh(&queue->fifo, &tail->fifo);
        rq_unlock(&tail->lock);
    }
}

static struct rq_task *record_before_posts(const rq_queue *queue)
{
    if (!queue->ready_records)
        return NULL;
    for (int lane = 0; lane < RQ_LANE_NORMAL; lane++)
        if (queue->lanes[lane].first)
            return rq_task_of(queue->lanes[lane].first);
    struct rq_task *normal = rq_task_of(queue->lanes[RQ_LANE_NORMAL].first);
    return normal && normal->posts_before <= queue->fifo.popped ? normal : NULL;
}

struct rq_task *rq_find_next_record(rq_queue *queue)
{
    struct rq_task *record = record_before_posts(queue);
    if (record || rq_has_posts(queue))
        return record;
    size_t known = queue->ready_records;
    look_at_tail(queue);
    uint64_t batch = (queue->fifo.seen - queue->fifo.popped) + (queue->ready_records - known);
    queue->streaming =
        batch > 1 && batch < AMPLE_BATCH && rq_load_relaxed(&queue->tail.poster) != RQ_THIS_POSTER;
    if (!queue->ready_records || (record = record_before_posts(queue)) || rq_has_posts(queue))
        return record;
    return rq_task_of(queue->lanes[RQ_LANE_IDLE].first);
}

rq_qos rq_boosted_class(const rq_queue *queue, rq_qos own)
{
    for (rq_qos qos = RQ_QOS_END - 1; queue->annex->guests && qos > own; qos--)
        if (rq_annex_class(queue, qos)->boosted)
            return qos;
    return own;
}

static void count_boost(rq_queue *queue, const struct rq_task *task, int change)
{
    if (task->boost && (rq_load_relaxed(&task->place) == RQ_READY || task->claimed))
        rq_annex_class(queue, task->boost)->boosted += (size_t)change;
}

static void make_ready(rq_queue *queue, struct rq_task *task)
{
    if (task->at_head) {
        task->posts_before = 0;
        rq_list_prepend(&queue->lanes[task->lane], &task->link);
    } else {
        look_at_tail(queue);
        task->posts_before = queue->fifo.seen;
        rq_list_append(&queue->lanes[task->lane], &task->link);
    }
    rq_store_relaxed(&task->place, RQ_READY);
    queue->ready_records++;
    count_boost(queue, task, 1);
}

/* A held task waits for no time; see barrier.h. */
static int add_deadline(rq_queue *queue, struct rq_task *task, bool held, uint64_t now)
{
    struct rq_queue_annex *annex = queue->annex;
    if (task->due > now && !held ? rq_deadlines_add_delay(&annex->deadlines, task, now)
                                 : rq_heap_add(&annex->deadlines.heap, &task->node,
                                               held ? RQ_FOREVER : task->annex->expires_at))
        return -ENOMEM;
    bool is_only = rq_deadline_count(&annex->deadlines) == 1;
    if (is_only || task->qos > annex->alarm_qos)
        annex->alarm_qos = task->qos;
    bool presses = task->lane < RQ_LANE_NORMAL || task->at_head ||
                   (task->has_annex && task->annex->expires_at != RQ_FOREVER);
    if (is_only || presses)
        queue->deadlines_press = presses;
    return 0;
}

int rq_enqueue(rq_queue *queue, struct rq_task *task, uint64_t delay_ns, uint64_t expire_ns,
               uint64_t now)
{
    bool held = rq_has_barrier(queue);
    bool timed = delay_ns || expire_ns || held, guest = task->qos != queue->qos;
    if ((timed || guest) && !queue->annex && !rq_annex_ensure(queue))
        return -ENOMEM;
    task->node.order = RQ_TICKET(RQ_BY_HEAD, queue->records_submitted);
    if (timed) {
        now = now ? now : rq_now();
        task->due = rq_time_add(now, delay_ns);
        if (expire_ns)
            task->annex->expires_at = rq_time_add(task->due, expire_ns);
        if (add_deadline(queue, task, held, now))
            return -ENOMEM;
    }
    if (guest)
        queue->annex->guests++;
    rq_add_once(&queue->records_submitted, 1);
    rq_add_once(&queue->record_balance, 1);
    if (!delay_ns && !held)
        make_ready(queue, task);
    return 0;
}

static bool has_deadline(const struct rq_task *task)
{
    return task->node.place || rq_load_relaxed(&task->place) == RQ_DELAYED;
}

void rq_take(rq_queue *queue, struct rq_task *task)
{
    if (rq_load_relaxed(&task->place) == RQ_READY) {
        rq_list_remove(&queue->lanes[task->lane], &task->link);
        queue->ready_records--;
        count_boost(queue, task, -1);
    }
    if (has_deadline(task))
        rq_deadlines_remove(&queue->annex->deadlines, task);
    rq_add_once(&queue->record_balance, -1);
    task->dropper = NULL;
    rq_store_relaxed(&task->place, RQ_TAKEN);
}

void rq_each_ready(rq_queue *queue, rq_record_visitor visit, void *context)
{
    for (int lane = 0; lane < RQ_LANES; lane++)
        rq_list_each (link, &queue->lanes[lane])
            visit(rq_task_of(link), context);
}

void rq_each_delayed(rq_queue *queue, rq_record_visitor visit, void *context)
{
    if (!queue->annex)
        return;
    struct rq_deadlines *deadlines = &queue->annex->deadlines;
    rq_list_each (link, &deadlines->unsorted)
        visit(rq_task_of(link), context);

    /* List them first, since taking one reorders the heap; last first, which needs no sifting. */
    struct rq_list found = {0};
    for (size_t i = 0; i < deadlines->heap.count; i++) {
        struct rq_heap_node *node = deadlines->heap.entries[i].node;
        struct rq_task *task = rq_container_of(node, struct rq_task, node);
        if (rq_load_relaxed(&task->place) == RQ_DELAYED)
            rq_list_prepend(&found, &task->link);
    }
    rq_list_each (link, &found)
        visit(rq_task_of(link), context);
}

void rq_boost(rq_queue *queue, struct rq_task *task, rq_qos qos)
{
    if (qos <= task->boost || !rq_annex_ensure(queue))
        return;
    if (!rq_is_guest(task))
        queue->annex->guests++;
    count_boost(queue, task, -1);
    task->boost = (uint8_t)qos;
    count_boost(queue, task, 1);
    if (has_deadline(task) && qos > queue->annex->alarm_qos)
        queue->annex->alarm_qos = qos;
}

uint64_t rq_pass_deadlines(rq_queue *queue)
{
    struct rq_deadlines *deadlines = &queue->annex->deadlines;
    uint64_t now = rq_now();
    if (deadlines->sort_at)
        rq_deadlines_sort(deadlines, now);
    while (rq_heap_earliest(&deadlines->heap) <= now) {
        struct rq_task *task = rq_container_of(deadlines->heap.entries->node, struct rq_task, node);
        if (rq_load_relaxed(&task->place) == RQ_READY) {
            rq_take(queue, task);
            task->dropper = queue->annex; /* until a worker's scope takes it over */
            queue->dropping++;
            rq_list_append(&queue->annex->expired, &task->link);
            continue;
        }
        make_ready(queue, task);
        if (task->has_annex && task->annex->expires_at != RQ_FOREVER)
            rq_heap_move(&deadlines->heap, &task->node, task->annex->expires_at);
        else
            rq_deadlines_remove(deadlines, task);
    }
    return now;
}

/* Return: a TAKEN record for the next post. Without memory, NULL: the post just goes on waiting. */
static struct rq_task *take_post_as_record(rq_queue *queue)
{
    struct rq_task *task = rq_record_new(queue, (struct rq_post){0}, &(rq_task_opts){0}, 0, false);
    if (task) {
        task->node.order = RQ_TICKET(RQ_BY_FIFO, queue->fifo.popped);
        task->post = rq_fifo_pop(&queue->fifo, &queue->tail.fifo);
        rq_store_relaxed(&task->place, RQ_TAKEN);
    }
    return task;
}

void rq_claim_for_free_slots(rq_queue *queue)
{
    for (; rq_has_free_slot(queue); rq_add_once(&queue->started, 1)) {
        struct rq_task *task = rq_next_record(queue);
        if (task)
            rq_take(queue, task);
        else if (!rq_has_posts(queue) || !(task = take_post_as_record(queue)))
            return;
        rq_list_append(&queue->claimed, &task->link);
        task->claimed = true;
        count_boost(queue, task, 1);
    }
}

void rq_take_claimed(rq_queue *queue, struct rq_task *task)
{
    rq_list_remove(&queue->claimed, &task->link);
    count_boost(queue, task, -1);
    task->claimed = false;
}
