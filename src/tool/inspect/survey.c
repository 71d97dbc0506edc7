/* survey.c - copies a target's queues and workers, and has the library's own code count them. */
#include "tool/inspect/survey.h"

#include <stdlib.h>

enum {
    LAST_SEGMENT = 24, /* of the registry, for 33 million queues */
    ENTRIES_PER_READ = 1 << FIRST_SEGMENT
};

static bool is_class(unsigned qos)
{
    return qos > RQ_QOS_UNSET && qos < RQ_QOS_END;
}

/* A queue and all that rq_counters_read() reaches from it, linked to each other. */
struct queue_copy {
    struct counters counters;
    struct timings timings;
    union {
        rq_batch batch;
        rq_dispatcher dispatcher;
    } owner;
    union {
        rq_queue queue;
        char bytes[sizeof(rq_queue) + RQ_NAME_MAX + 1];
    };
};

static bool copy_counters(struct target *target, struct queue_copy *copy)
{
    static const struct rq_owner_ops batch = {RQ_KIND_BATCH, rq_batch_count_units, NULL},
                                     dispatcher = {RQ_KIND_DISPATCHER, rq_dispatcher_count_jobs,
                                                   NULL};
    struct counters *counters = &copy->counters;
    if (copy->queue.counters &&
        !target_read(target, copy->queue.counters, counters, sizeof *counters))
        return false;
    if (counters->timings &&
        !target_read(target, counters->timings, &copy->timings, sizeof copy->timings))
        return false;
    copy->queue.counters = counters;
    counters->timings = &copy->timings;
    struct rq_owner owner = counters->owner;
    unsigned kind;
    if (!owner.ops)
        return true;
    READ_FIELD(target, owner.ops, struct rq_owner_ops, kind, &kind);
    counters->owner = (struct rq_owner){kind == RQ_KIND_BATCH ? &batch : &dispatcher, &copy->owner};
    return (kind == RQ_KIND_BATCH || kind == RQ_KIND_DISPATCHER) &&
           target_read(target, owner.self, &copy->owner,
                       kind == RQ_KIND_BATCH ? sizeof(rq_batch) : sizeof(rq_dispatcher));
}

static void add_to_sums(struct survey *survey, const rq_queue_stats *stats)
{
    unsigned number = rq_total_find(stats);
    rq_total_describe(number, &survey->totals[number]);
    rq_stats_add(&survey->totals[number], stats);
}

/* Return: a block for free(), or NULL if no queue is there. */
static struct surveyed_queue *read_queue(struct target *target, const struct survey *survey,
                                         const rq_queue *address)
{
    struct queue_copy copy = {0};
    rq_queue *queue = &copy.queue;
    if (!target_read(target, address, queue, offsetof(rq_queue, name)) ||
        !is_class(queue->usual_qos) || !copy_counters(target, &copy))
        return NULL;
    char *name = copy.bytes + offsetof(rq_queue, name);
    target_read_text(target, remote_at(address, offsetof(rq_queue, name)), name, RQ_NAME_MAX + 1);
    queue->paused = is_set(&queue->paused);
    queue->closed = is_set(&queue->closed);

    size_t name_size = strlen(name) + 1;
    struct surveyed_queue *read = allocate(1, sizeof *read + name_size);
    *read = (struct surveyed_queue){
        .address = address, .place = queue->place, .generation = queue->tail.generation};
    rq_queue_stats *stats = &read->stats;
    rq_counters_read(queue, stats);
    if (stats->tasks.depth)
        stats->oldest_wait_ns =
            rq_timings_oldest_wait(&copy.timings, rq_line_of(queue), survey->now);
    stats->queue_count = queue->lifecycle < FINALIZING;
    stats->name = memcpy(read->name, name, name_size);
    return read;
}

static void add_queue(struct target *target, struct survey *survey, const rq_queue *address,
                      uint32_t place, uint16_t generation)
{
    struct surveyed_queue *queue = read_queue(target, survey, address);
    if (!queue || queue->place != place) {
        survey->unreadable++;
    } else if (queue->generation == generation) { /* and so is not a forking parent's */
        add_to_sums(survey, &queue->stats);
        if (queue->stats.queue_count) {
            survey->queues = grow(survey->queues, survey->snapshot.queue_count, sizeof(void *));
            survey->queues[survey->snapshot.queue_count++] = queue;
            return;
        }
    }
    free(queue);
}

static void add_queues(struct target *target, struct survey *survey, uint16_t generation)
{
    const struct registry_entry *segments[SEGMENTS];
    struct registry_entry entries[ENTRIES_PER_READ];
    unsigned used;
    survey->unreadable += !target_read(target, target->root.registry.used, &used, sizeof used);
    target_read(target, target->root.registry.segments, segments, sizeof segments);
    for (uint32_t place = FIRST_PLACE; place < used; place += ENTRIES_PER_READ) {
        unsigned segment = 31 - (unsigned)__builtin_clz(place);
        uint64_t offset = (place - (UINT32_C(1) << segment)) * sizeof *entries;
        if (segment > LAST_SEGMENT ||
            !target_read(target, remote_at(segments[segment], offset), entries, sizeof entries)) {
            survey->unreadable++;
            return;
        }
        for (uint32_t i = 0; i < ENTRIES_PER_READ; i++)
            if (entries[i].holds)
                add_queue(target, survey, entries[i].queue, place + i, generation);
    }
}

static void add_retired_queues(struct target *target, struct survey *survey)
{
    const struct rq_totals_location *at = &target->root.totals;
    const size_t first = offsetof(rq_queue_stats, tasks),
                 end = offsetof(rq_queue_stats, oldest_wait_ns);
    for (unsigned number = 0; number < RQ_TOTALS_END; number++) {
        const void *total = remote_at(at->table, number * at->stride);
        char name[RQ_NAME_MAX + 1] = RQ_TOTALS_OTHER;
        uint8_t is_used, key = (uint8_t)number;
        if (!target_read(target, remote_at(total, at->is_used), &is_used, 1) || !is_used)
            continue;
        if (number >= RQ_TOTALS_END - RQ_TOTALS_MAX) {
            target_read(target, remote_at(total, at->key), &key, 1);
            target_read_text(target, remote_at(total, at->name), name, sizeof name);
        }
        rq_queue_stats stats = {.name = name, .qos = key % RQ_QOS_END, .kind = key / RQ_QOS_END};
        if (is_class(stats.qos) && stats.kind <= RQ_KIND_DISPATCHER &&
            target_read(target, remote_at(total, at->retired), (char *)&stats + first, end - first))
            add_to_sums(survey, &stats);
        else
            survey->unreadable++;
    }
}

static void add_worker(struct target *target, struct survey *survey, struct surveyed_worker found)
{
    struct rq_worker worker;
    if (!target_read(target, found.address, &worker, sizeof worker) || worker.qos != found.qos ||
        worker.index != found.index) {
        survey->unreadable++;
        return;
    }
    rq_class_stats *cls = &survey->classes[found.qos];
    cls->spawned_ended += worker.spawned_ended;
    cls->cpu_ns += worker.cpu.ended;
    cls->run_delay_ns += worker.run_delay.ended;
    if ((found.tid = worker.tid) <= 0)
        return;
    target->ops->thread_state(target, found.tid, &found.thread);
    cls->cpu_ns += found.thread.cpu_ns;
    cls->run_delay_ns += found.thread.run_delay_ns;
    cls->threads++;
    cls->idle += worker.activity == RQ_IDLE;
    cls->parked += worker.activity == RQ_PARKED;
    cls->blocked += worker.activity == RQ_AWAKE && found.thread.system_call != NO_SYSTEM_CALL;
    survey->workers = grow(survey->workers, survey->worker_count, sizeof found);
    survey->workers[survey->worker_count++] = found;
}

static void add_class(struct target *target, struct survey *survey, rq_qos qos)
{
    static struct class cls;
    survey->unreadable += !target_read(
        target, remote_at(target->root.classes, (qos - 1) * sizeof cls), &cls, sizeof cls);
    survey->newest_groups[qos] = cls.fibers.newest;
    for (int i = 0; i < rq_min(cls.slots, RQ_THREADS_MAX); i++)
        add_worker(target, survey,
                   (struct surveyed_worker){.address = cls.workers[i], .qos = qos, .index = i});

    rq_queue_stats sum = {0};
    for (size_t i = 0; i < RQ_TOTALS_END; i++)
        if (survey->totals[i].qos == qos)
            rq_stats_add(&sum, &survey->totals[i]);
    survey->classes[qos].tasks = sum.tasks;
    survey->classes[qos].oldest_wait_ns = sum.oldest_wait_ns;
    survey->snapshot.classes[qos] = &survey->classes[qos];
}

static const struct surveyed_queue *queue_in(const void *slot)
{
    return *(const struct surveyed_queue *const *)slot;
}

static int by_id(const void *a, const void *b)
{
    return compare_numbers(queue_in(a)->stats.id, queue_in(b)->stats.id);
}

static int by_queue_address(const void *a, const void *b)
{
    return compare_numbers((uintptr_t)queue_in(a)->address, (uintptr_t)queue_in(b)->address);
}

static int by_worker_address(const void *a, const void *b)
{
    return compare_numbers((uintptr_t)((const struct surveyed_worker *)a)->address,
                           (uintptr_t)((const struct surveyed_worker *)b)->address);
}

static void put_in_order(struct survey *survey)
{
    size_t count = survey->snapshot.queue_count;
    const rq_queue_stats **shown = allocate(count, sizeof(void *));
    qsort(survey->queues, count, sizeof(void *), by_id);
    for (size_t i = 0; i < count; i++)
        shown[i] = &survey->queues[i]->stats;
    survey->snapshot.queues = shown;
    qsort(survey->queues, count, sizeof(void *), by_queue_address);
    qsort(survey->workers, survey->worker_count, sizeof *survey->workers, by_worker_address);
}

struct survey *survey_take(struct target *target)
{
    struct rq_ticker ticker;
    struct rq_runtime runtime;
    const struct rq_root_object *root = &target->root, *self;
    if (!READ_FIELD(target, root->self, struct rq_root_object, self, &self) || self != root->self ||
        !target_read(target, root->ticker, &ticker, sizeof ticker) ||
        !target_read(target, root->runtime, &runtime, sizeof runtime))
        return NULL;
    struct survey *survey = allocate(1, sizeof *survey);
    survey->queues = allocate(1, sizeof(void *));
    survey->workers = allocate(1, sizeof *survey->workers);
    survey->now = target->ops->now ? target->ops->now(target) : ticker.looked_at;
    survey->watch_now = rq_min(survey->now - ticker.excused_ns, ticker.ceiling);
    target_read(target, root->overdue, &survey->snapshot.overdue, sizeof survey->snapshot.overdue);
    add_retired_queues(target, survey);
    add_queues(target, survey, runtime.generation);
    rq_each_class (qos)
        add_class(target, survey, qos);
    put_in_order(survey);
    return survey;
}

void survey_free(struct survey *survey)
{
    if (!survey)
        return;
    for (size_t i = 0; i < survey->snapshot.queue_count; i++)
        free(survey->queues[i]);
    free(survey->queues);
    for (struct surveyed_queue *queue = survey->latecomers, *next; queue; queue = next) {
        next = queue->next;
        free(queue);
    }
    free((void *)survey->snapshot.queues);
    free(survey->workers);
    free(survey);
}

const struct surveyed_queue *survey_queue_at(const struct survey *survey, const void *address)
{
    const struct surveyed_queue wanted = {.address = address}, *key = &wanted;
    const void *slot = bsearch(&key, survey->queues, survey->snapshot.queue_count, sizeof(void *),
                               by_queue_address);
    return slot ? queue_in(slot) : NULL;
}

const struct surveyed_queue *survey_queue_now(struct target *target, struct survey *survey,
                                              const rq_queue *address)
{
    uint64_t id;
    if (!address || !READ_FIELD(target, address, rq_queue, id, &id))
        return NULL;
    const struct surveyed_queue *known = survey_queue_at(survey, address);
    if (!known || known->stats.id != id)
        known = survey->latecomers;
    if (known && known->stats.id == id)
        return known;
    struct surveyed_queue *late = read_queue(target, survey, address);
    if (late) {
        late->next = survey->latecomers;
        survey->latecomers = late;
    }
    return late;
}

const struct surveyed_worker *survey_worker_at(const struct survey *survey, const void *address)
{
    return bsearch(&(struct surveyed_worker){.address = address}, survey->workers,
                   survey->worker_count, sizeof *survey->workers, by_worker_address);
}
