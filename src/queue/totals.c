/* totals.c - a table of totals that only grows, and a hash index into it. */
#include "queue/totals.h"

#include "base/compiler.h"

#include <string.h>

/* The figures from .tasks to .retries, as an array. Two are levels, and the rest only rise. */
enum {
    FIRST = offsetof(rq_queue_stats, tasks),
    FIGURES = (offsetof(rq_queue_stats, retries) - FIRST) / sizeof(uint64_t) + 1,
    DEPTH = offsetof(rq_task_stats, depth) / sizeof(uint64_t),
    RUNNING = offsetof(rq_task_stats, running) / sizeof(uint64_t),
    OTHERS = RQ_TOTALS_END - RQ_TOTALS_MAX
};

static struct total {
    atomic_bool is_used; /* set once the index has the total, or at the first use of an "other" */
    uint8_t key;         /* its kind and class, as the number of their "other" */
    char name[RQ_NAME_MAX + 1];
    _Atomic uint64_t retired[FIGURES], highest[FIGURES];
} totals[RQ_TOTALS_END];

static atomic_uint named; /* how many totals have been given a name */

/* A total's number, or 0. Storing it publishes the total's key and name; pairs with find(). */
static atomic_ushort slots[2 * RQ_TOTALS_MAX];

static _Atomic uint64_t class_highest[RQ_QOS_END][FIGURES];

static uint64_t *figure(const rq_queue_stats *stats, size_t index)
{
    return (uint64_t *)((char *)stats + FIRST) + index;
}

static bool is_level(size_t index)
{
    return index == DEPTH || index == RUNNING;
}

void rq_stats_add(rq_queue_stats *sum, const rq_queue_stats *more)
{
    for (size_t i = 0; i < FIGURES; i++)
        *figure(sum, i) += *figure(more, i);
    sum->oldest_wait_ns = rq_max(sum->oldest_wait_ns, more->oldest_wait_ns);
    sum->queue_count += more->queue_count;
}

/* Return: the number of a new total that is not in the index yet; 0 if there are @most already. */
static unsigned reserve(unsigned key, const char *name, unsigned most)
{
    unsigned count = atomic_load(&named);
    do {
        if (count >= most)
            return 0;
    } while (!atomic_compare_exchange_weak(&named, &count, count + 1));
    totals[OTHERS + count].key = (uint8_t)key;
    memcpy(totals[OTHERS + count].name, name, strlen(name) + 1);
    return OTHERS + count;
}

/* If two threads add one name at once, the loser's total stays unused. */
static unsigned find(unsigned key, const char *name, unsigned most)
{
    uint32_t hash = 2166136261U ^ key; /* FNV-1a */
    for (const char *at = name; *at; at++)
        hash = (hash ^ (unsigned char)*at) * 16777619U;
    for (unsigned spare = 0;; hash++) {
        atomic_ushort *slot = &slots[hash % RQ_COUNT(slots)];
        unsigned short number = atomic_load(slot);
        if (!number && !spare && !(spare = reserve(key, name, most)))
            return key;
        if (!number && atomic_compare_exchange_strong(slot, &number, (unsigned short)spare))
            return spare;
        if (totals[number].key == key && !strcmp(totals[number].name, name))
            return number;
    }
}

static unsigned use(const rq_queue_stats *stats, unsigned most)
{
    unsigned key = stats->kind * RQ_QOS_END + stats->qos;
    unsigned number = strcmp(stats->name, RQ_TOTALS_OTHER) ? find(key, stats->name, most) : key;
    if (!atomic_load(&totals[number].is_used))
        atomic_store(&totals[number].is_used, true); /* pairs with rq_total_describe() */
    return number;
}

unsigned rq_total_find(const rq_queue_stats *stats)
{
    return use(stats, RQ_TOTALS_MAX);
}

/* Names that are first seen as they go get only half of the table. So a name for each connection
 * cannot crowd out the lasting queues before anyone has looked. */
void rq_total_retire(const rq_queue_stats *stats)
{
    struct total *total = &totals[use(stats, RQ_TOTALS_MAX / 2)];
    /* Pairs with rq_total_read_retired(): the queue is seen to have left the registry. */
    for (size_t i = 0; i < FIGURES; i++)
        if (*figure(stats, i) && !is_level(i))
            atomic_fetch_add(&total->retired[i], *figure(stats, i));
}

unsigned rq_totals_end(void)
{
    return OTHERS + atomic_load(&named);
}

bool rq_total_describe(unsigned number, rq_queue_stats *stats)
{
    if (!atomic_load(&totals[number].is_used))
        return false;
    unsigned key = number < OTHERS ? number : totals[number].key;
    stats->name = number < OTHERS ? RQ_TOTALS_OTHER : totals[number].name;
    stats->kind = key / RQ_QOS_END;
    stats->qos = key % RQ_QOS_END;
    return true;
}

void rq_total_read_retired(unsigned number, rq_queue_stats *sum)
{
    for (size_t i = 0; i < FIGURES; i++)
        *figure(sum, i) += atomic_load(&totals[number].retired[i]);
}

/* A histogram's sum can wrap, so this goes by the sign of the difference. */
static uint64_t raise_to(_Atomic uint64_t *highest, uint64_t value)
{
    for (uint64_t shown = atomic_load(highest);;) {
        if ((int64_t)(value - shown) <= 0)
            return shown;
        if (atomic_compare_exchange_weak(highest, &shown, value))
            return value;
    }
}

static void keep_rising(_Atomic uint64_t highest[FIGURES], rq_queue_stats *sum)
{
    for (size_t i = 0; i < FIGURES; i++)
        if (!is_level(i))
            *figure(sum, i) = raise_to(&highest[i], *figure(sum, i));
}

void rq_total_keep_rising(unsigned number, rq_queue_stats *sum)
{
    keep_rising(totals[number].highest, sum);
}

void rq_class_keep_rising(rq_qos qos, rq_queue_stats *sum)
{
    keep_rising(class_highest[qos], sum);
}

void rq_totals_forget(void)
{
    memset(totals, 0, rq_totals_end() * sizeof *totals);
    memset(slots, 0, sizeof slots);
    memset(class_highest, 0, sizeof class_highest);
    rq_store_relaxed(&named, 0);
}

struct rq_totals_location rq_totals_locate(void)
{
    return (struct rq_totals_location){.table = totals,
                                       .stride = sizeof *totals,
                                       .is_used = offsetof(struct total, is_used),
                                       .key = offsetof(struct total, key),
                                       .name = offsetof(struct total, name),
                                       .retired = offsetof(struct total, retired)};
}
