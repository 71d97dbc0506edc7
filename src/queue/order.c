/* order.c - lanes, delays, expiry and boosts. */
#include "queue/order.h"

#include "queue/record.h"

/* A batch of tasks this large pays for reading the tail. */
enum {
    AMPLE_BATCH = 256
};

static void fire(struct rq_alarm *alarm, uint64_t now, struct rq_chain *due)
{
    (void)now;
    struct class_part *part = rq_container_of(alarm, struct class_part, alarm);
    rq_chain_append(due, rq_chain_of(&part->fired.runnable.item));
}

bool rq_queue_extend(rq_queue *queue)
{
    if (queue->extension)
        return true;
    if (!(queue->extension = rq_alloc(sizeof *queue->extension)))
        return false;
    *queue->extension = (struct queue_extension){.alarm_qos = queue->qos, .lowest_qos = queue->qos};
    struct rq_runnable runnable = {.run = queue->turn.runnable.run,
                                   .stack_order = queue->stack_order};
    rq_each_class (qos) {
        part_of(queue, qos)->turn = (struct activation){runnable, queue, TURN, queue->serial};
        part_of(queue, qos)->fired = (struct activation){runnable, queue, ALARM, queue->serial};
        part_of(queue, qos)->alarm.fire = fire;
    }
    return true;
}

static struct rq_task *record_before_posts(const rq_queue *queue)
{
    if (!queue->ready_records)
        return NULL;
    for (int lane = 0; lane < LANE_NORMAL; lane++)
        if (queue->lanes[lane].first)
            return task_of(queue->lanes[lane].first);
    struct rq_task *normal = task_of(queue->lanes[LANE_NORMAL].first);
    return normal && normal->posts_before <= queue->fifo.popped ? normal : NULL;
}

/* See what the tail has. A post must not be seen without the arrivals before it: the load of
 * .pushed acquires .has_arrivals too. With both locks held there are none. */
static void refresh(rq_queue *queue)
{
    rq_fifo_refresh(&queue->fifo, &queue->tail.fifo);
    if (!rq_load_relaxed(&queue->tail.has_arrivals))
        return;
    lock_tail_only(queue);
    rq_fifo_refresh(&queue->fifo, &queue->tail.fifo);
    struct rq_list arrivals = take_arrivals(queue);
    rq_unlock(&queue->tail.lock);
    rq_admit(queue, arrivals);
}

struct rq_task *rq_find_next_record(rq_queue *queue)
{
    struct rq_task *record = record_before_posts(queue);
    if (record || has_posts(queue))
        return record;
    refresh(queue);
    uint64_t batch = queue->fifo.seen - queue->fifo.popped + queue->ready_records;
    queue->is_streaming =
        batch > 1 && batch < AMPLE_BATCH && rq_load_relaxed(&queue->tail.poster) != THIS_POSTER;
    record = record_before_posts(queue);
    return record || has_posts(queue) ? record : task_of(queue->lanes[LANE_IDLE].first);
}

rq_qos rq_boosted_class(const rq_queue *queue, rq_qos own)
{
    for (rq_qos qos = RQ_QOS_END - 1; queue->extension->users && qos > own; qos--)
        if (part_of(queue, qos)->boosts)
            return qos;
    return own;
}

static void count_boost(rq_queue *queue, const struct rq_task *task, int change)
{
    if (task->boost && (state_of(task) == READY || task->has_slot))
        part_of(queue, task->boost)->boosts += (size_t)change;
}

static void make_ready(rq_queue *queue, struct rq_task *task)
{
    rq_assert(state_of(task) == DELAYED);
    if (task->at_head) {
        task->posts_before = 0;
        rq_list_prepend(&queue->lanes[task->lane], &task->link);
    } else {
        refresh(queue);
        task->posts_before = queue->fifo.seen;
        rq_list_append(&queue->lanes[task->lane], &task->link);
    }
    rq_store_relaxed(&task->state, READY);
    queue->ready_records++;
    count_boost(queue, task, 1);
}

static uint64_t expiry_of(const struct rq_task *task)
{
    return task->has_extension ? task->extension->expires_at : RQ_FOREVER;
}

/* For the time in the task's node. */
static void add_deadline(rq_queue *queue, struct rq_task *task)
{
    struct queue_extension *extension = queue->extension;
    bool is_only = !extension->deadlines.root;
    rq_qos qos = rq_max(task->qos, task->boost);
    if (is_only || qos > extension->alarm_qos)
        extension->alarm_qos = qos;
    bool presses = task->lane < LANE_NORMAL || task->at_head || expiry_of(task) != RQ_FOREVER;
    if (is_only || presses)
        queue->deadlines_press = presses;
    rq_heap_add(&extension->deadlines, &task->node);
}

static void add_expiry(rq_queue *queue, struct rq_task *task)
{
    if ((task->node.time = expiry_of(task)) != RQ_FOREVER)
        add_deadline(queue, task);
}

static void fall_due(rq_queue *queue, struct rq_task *task)
{
    make_ready(queue, task);
    add_expiry(queue, task);
}

static void hold(rq_queue *queue, struct rq_task *task)
{
    rq_list_append(&queue->extension->held, &task->link);
    task->is_held = true;
    task->due_at = task->node.time;
    add_expiry(queue, task);
}

static bool awaits_due_time(const struct rq_task *task)
{
    return state_of(task) == DELAYED && !task->is_held;
}

void rq_admit(rq_queue *queue, struct rq_list arrivals)
{
    rq_list_each (link, &arrivals) {
        if (state_of(task_of(link)) == DELAYED) {
            add_deadline(queue, task_of(link));
        } else {
            rq_list_append(&queue->lanes[LANE_NORMAL], link);
            queue->ready_records++;
        }
    }
}

int rq_enqueue(rq_queue *queue, struct rq_task *task, uint64_t delay_ns, uint64_t expire_ns,
               uint64_t stops_at, uint64_t now)
{
    /* A barrier need not hold what can only be dropped. */
    bool held = has_barrier(queue) && !rq_has_passed(stops_at),
         timed = delay_ns || expire_ns || held;
    if ((timed || is_foreign(task)) && !queue->extension && !rq_queue_extend(queue))
        return -ENOMEM;
    if (is_foreign(task)) {
        queue->extension->users++;
        queue->extension->lowest_qos = rq_min(queue->extension->lowest_qos, task->qos);
    }
    task->node.order = RECORD_TICKET(queue->records_submitted);
    rq_add_once(&queue->records_submitted, 1);
    if (timed)
        task->node.time = rq_time_add(now ? now : rq_now(), delay_ns);
    if (expire_ns)
        task->extension->expires_at = rq_time_add(task->node.time, expire_ns);
    if (stops_at != RQ_FOREVER) {
        task->extension->expires_at = rq_min(task->extension->expires_at, stops_at);
        task->node.time = timed ? rq_min(task->node.time, stops_at) : 0;
    }

    if (held)
        hold(queue, task);
    else if (delay_ns)
        add_deadline(queue, task);
    else
        fall_due(queue, task);
    return 0;
}

void rq_take(rq_queue *queue, struct rq_task *task)
{
    rq_assert(state_of(task) == READY || state_of(task) == DELAYED);
    if (state_of(task) == READY) {
        rq_list_remove(&queue->lanes[task->lane], &task->link);
        queue->ready_records--;
        count_boost(queue, task, -1);
    } else if (task->is_held) {
        rq_list_remove(&queue->extension->held, &task->link);
        task->is_held = false;
    }
    if (rq_heap_has(&task->node))
        rq_heap_remove(&queue->extension->deadlines, &task->node);
    rq_add_once(&queue->records_taken, 1);
    task->dropper = NULL;
    rq_store_relaxed(&task->state, TAKEN);
}

void rq_each_ready(rq_queue *queue, record_visitor visit, void *context)
{
    for (int lane = 0; lane < LANES; lane++)
        rq_list_each (link, &queue->lanes[lane])
            visit(task_of(link), context);
}

void rq_each_delayed(rq_queue *queue, record_visitor visit, void *context)
{
    if (!queue->extension)
        return;
    /* List them first, since taking one changes the heap; children first, which is cheapest. */
    struct rq_list found = {0};
    for (struct rq_heap_node *node = queue->extension->deadlines.root; node;
         node = rq_heap_walk(node)) {
        struct rq_task *task = rq_container_of(node, struct rq_task, node);
        if (awaits_due_time(task))
            rq_list_prepend(&found, &task->link);
    }
    rq_list_each (link, &found)
        visit(task_of(link), context);
    rq_list_each (link, &queue->extension->held)
        visit(task_of(link), context);
}

void rq_boost(rq_queue *queue, struct rq_task *task, rq_qos qos)
{
    if (qos <= task->boost || !rq_queue_extend(queue))
        return;
    if (!is_foreign(task))
        queue->extension->users++;
    count_boost(queue, task, -1);
    task->boost = (uint8_t)qos;
    count_boost(queue, task, 1);
    if (rq_heap_has(&task->node) && qos > queue->extension->alarm_qos)
        queue->extension->alarm_qos = qos;
}

void rq_lift_barrier(rq_queue *queue)
{
    rq_list_each (link, &queue->extension->held) {
        struct rq_task *task = task_of(link);
        rq_list_remove(&queue->extension->held, link);
        if (rq_heap_has(&task->node))
            rq_heap_remove(&queue->extension->deadlines, &task->node);
        task->is_held = false;
        task->node.time = task->due_at;
        add_deadline(queue, task);
    }
    queue->extension->has_barrier = false;
    catch_up(queue);
}

static void expire(rq_queue *queue, struct rq_task *task)
{
    rq_take(queue, task);
    task->dropper = queue->extension; /* until a worker's context takes it over */
    queue->dropping++;
    rq_list_append(&queue->extension->expired, &task->link);
}

uint64_t rq_pass_deadlines(rq_queue *queue)
{
    struct queue_extension *extension = queue->extension;
    uint64_t now = rq_now();
    while (rq_heap_earliest(&extension->deadlines) <= now) {
        struct rq_task *task = rq_container_of(extension->deadlines.root, struct rq_task, node);
        if (awaits_due_time(task)) {
            rq_heap_remove(&extension->deadlines, &task->node);
            fall_due(queue, task);
        } else {
            expire(queue, task);
        }
    }
    return now;
}

/* Return: a TAKEN record for the next post. Without memory, NULL: the post just goes on waiting. */
static struct rq_task *take_post_as_record(rq_queue *queue)
{
    struct rq_task *task = rq_record_new(queue, (struct rq_post){0}, &(rq_task_opts){0}, 0, false);
    if (task) {
        task->node.order = POST_TICKET(queue->fifo.popped);
        task->post = rq_fifo_pop(&queue->fifo, &queue->tail.fifo);
        task->dropper = NULL;
        rq_store_relaxed(&task->state, TAKEN);
    }
    return task;
}

void rq_fill_slots(rq_queue *queue)
{
    while (has_free_slot(queue)) {
        struct rq_task *task = next_record(queue);
        if (task && scope_of(task) && rq_scope_cause(scope_of(task))) {
            if (!rq_queue_extend(queue)) /* then a worker drops it */
                return;
            expire(queue, task);
            continue;
        }
        if (task)
            rq_take(queue, task);
        else if (!has_posts(queue) || !(task = take_post_as_record(queue)))
            return;
        rq_list_append(&queue->with_slot, &task->link);
        task->has_slot = true;
        count_boost(queue, task, 1);
        rq_add_once(&queue->started, 1);
    }
}

void rq_take_from_slot(rq_queue *queue, struct rq_task *task)
{
    rq_list_remove(&queue->with_slot, &task->link);
    count_boost(queue, task, -1);
    task->has_slot = false;
}
