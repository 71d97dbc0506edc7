/* category.c - keeps the categories, and decides which batch gets a free seat. */
#include "work/category.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/options.h"
#include "sched/runtime.h"
#include "sched/state.h"
#include "work/unit_park.h"

#include <ringq/memory.h>
#include <string.h>

enum {
    SHARES_COMPARED = 16 /* the first in line; the rest get there in their turn */
};

/* Only ever added to, at the front. */
static _Atomic(struct rq_category *) categories;

/* The definitions stay; the parent's workers do not. */
static void empty_seats_in_child(void)
{
    for (struct rq_category *each = rq_peek(&categories); each; each = each->next) {
        rq_unlock(&each->lock);
        each->seated = 0;
        each->line.first = NULL;
    }
}

static struct rq_fork_hook fork_hook = {.in_child = empty_seats_in_child};

static struct rq_category *find_from(struct rq_category *category, const char *name)
{
    while (category && strcmp(category->name, name) != 0)
        category = category->next;
    return category;
}

struct rq_category *rq_category_find(const char *name)
{
    return find_from(atomic_load(&categories), name); /* pairs with publish() */
}

/* Return: the one that has its name already, or NULL. */
static struct rq_category *publish(struct rq_category *new)
{
    struct rq_category *known;
    new->next = atomic_load(&categories);
    while (!(known = find_from(new->next, new->name)) &&
           !atomic_compare_exchange_strong(&categories, &new->next, new)) {
    }
    return known;
}

static int check_opts(const rq_category_opts *opts)
{
    int most = opts->max_workers ? opts->max_workers : RQ_BATCH_WORKERS_MAX;
    if (most < 0 || most > RQ_BATCH_WORKERS_MAX)
        return rq_failf(EINVAL, "max_workers is %d, but must be 0 to %d", most,
                        RQ_BATCH_WORKERS_MAX);
    if (opts->default_workers < 0 || opts->default_workers > most)
        return rq_failf(EINVAL, "default_workers is %d, but must be 0 to %d", opts->default_workers,
                        most);
    if (opts->max_active < 0)
        return rq_failf(EINVAL, "max_active is %d, but must not be negative", opts->max_active);
    if (!rq_qos_is_valid(opts->qos))
        return rq_failf(EINVAL, "qos is %d, which is no RQ_QOS_*", (int)opts->qos);
    return 0;
}

int rq_category_define_sized(const char *name, const rq_category_opts *opts, size_t opts_size)
{
    rq_category_opts copy;
    int err = rq_options_read(&opts, opts_size, &copy);
    if (err || (err = check_opts(opts)))
        return err;
    int length = rq_name_length(name);
    if (length <= 0)
        return length ? length : rq_fail(EINVAL, "a category needs a name");

    struct rq_category *new = rq_alloc(sizeof *new + (size_t)length + 1);
    if (!new)
        return rq_fail(ENOMEM, "no memory for the category");
    *new = (struct rq_category){.opts = *opts};
    memcpy(new->name, name, (size_t)length + 1);
    rq_runtime_add_fork_hook(&fork_hook);
    struct rq_category *known = publish(new);
    if (!known)
        return 0;
    rq_free(new);
    if (memcmp(&known->opts, opts, sizeof *opts) != 0)
        return rq_failf(EEXIST, "the category \"%s\" exists with other options", name);
    return 0;
}

static struct rq_seat *first_claim(const struct rq_share *share)
{
    return rq_container_of(share->claims.first, struct rq_seat, link);
}

static void sit(struct rq_seat *seat, uint64_t now)
{
    struct rq_share *share = seat->share;
    struct rq_category *category = share->category;
    category->least_used = share->used_ns = rq_max(share->used_ns, category->least_used);
    category->seated++;
    share->seated++;
    seat->held = true;
    seat->since = now;
}

static void rise(struct rq_seat *seat, uint64_t now)
{
    seat->share->category->seated--;
    seat->share->seated--;
    seat->share->used_ns += now - seat->since;
    seat->held = false;
}

static void line_up(struct rq_seat *seat, bool first)
{
    struct rq_share *share = seat->share;
    if (!share->claims.first)
        rq_list_append(&share->category->line, &share->link);
    (first ? rq_list_prepend : rq_list_append)(&share->claims, &seat->link);
    rq_poke(&share->category->contended, true);
}

/* Its share goes to the end of the line, or leaves it. */
static void step_out(struct rq_seat *seat)
{
    struct rq_share *share = seat->share;
    struct rq_list *line = &share->category->line;
    rq_list_remove(&share->claims, &seat->link);
    rq_list_remove(line, &share->link);
    if (share->claims.first)
        rq_list_append(line, &share->link);
    rq_poke(&share->category->contended, line->first != NULL);
}

static bool has_free_seat(const struct rq_category *category)
{
    return category->seated < category->opts.max_active;
}

static struct rq_share *most_deserving(struct rq_category *category)
{
    struct rq_share *best = NULL;
    struct rq_link *link = category->line.first;
    for (int i = 0; link && i < SHARES_COMPARED; i++, link = link->next) {
        struct rq_share *share = rq_container_of(link, struct rq_share, link);
        if (!best || share->seated < best->seated ||
            (share->seated == best->seated && share->used_ns < best->used_ns))
            best = share;
    }
    return best;
}

/* Fill a free seat, and release the lock. Return: its taker, unless that only needed waking. */
static struct rq_seat *pass_on(struct rq_category *category, uint64_t now)
{
    struct rq_wakes wakes = {0};
    struct rq_share *share = has_free_seat(category) ? most_deserving(category) : NULL;
    struct rq_seat *taker = share ? first_claim(share) : NULL;
    if (taker) {
        step_out(taker);
        sit(taker, now);
        if (taker->returning) {
            rq_pick_all(&taker->returner, &wakes);
            taker = NULL;
        }
    }
    rq_unlock(&category->lock);
    rq_wake(&wakes);
    return taker;
}

/* With the lock held. */
static bool sit_or_line_up(struct rq_seat *seat, bool first)
{
    if (has_free_seat(seat->share->category))
        sit(seat, rq_now());
    else
        line_up(seat, first);
    return seat->held;
}

bool rq_seat_claim(struct rq_seat *seat)
{
    struct rq_category *category = seat->share->category;
    if (!category)
        return true;
    rq_lock(&category->lock);
    bool held = sit_or_line_up(seat, false);
    rq_unlock(&category->lock);
    return held;
}

struct rq_seat *rq_seat_leave(struct rq_seat *seat)
{
    struct rq_category *category = seat->share->category;
    if (!seat->held)
        return NULL;
    uint64_t now = rq_now();
    rq_lock(&category->lock);
    rise(seat, now);
    return pass_on(category, now);
}

struct rq_seat *rq_seat_offer(struct rq_seat *seat)
{
    struct rq_share *share = seat->share;
    struct rq_category *category = share->category;
    if (!seat->held)
        return rq_seat_claim(seat) ? seat : NULL;
    if (!rq_peek(&category->contended))
        return seat;
    uint64_t now = rq_now();
    rq_lock(&category->lock);
    rise(seat, now);
    /* Within a batch, only a unit that is half done is worth a change of workers. */
    line_up(seat, !share->claims.first || !first_claim(share)->returning);
    return pass_on(category, now);
}

void rq_seat_regain(struct rq_seat *seat, uint64_t deadline)
{
    struct rq_category *category = seat->share->category;
    rq_lock(&category->lock);
    if (!sit_or_line_up(seat, true)) {
        seat->returning = true;
        int err;
        do {
            err = rq_unit_park(&seat->returner, &category->lock, deadline, category->opts.qos);
            rq_lock(&category->lock);
        } while (!err && !seat->held);
        seat->returning = false;
        if (!seat->held) {
            step_out(seat);
            sit(seat, rq_now());
        }
    }
    rq_unlock(&category->lock);
}

struct rq_seat *rq_share_withdraw(struct rq_share *share)
{
    if (!share->category)
        return NULL;
    struct rq_seat *found = NULL;
    rq_lock(&share->category->lock);
    for (struct rq_link *link = share->claims.first; link && !found; link = link->next)
        if (!rq_container_of(link, struct rq_seat, link)->returning)
            found = rq_container_of(link, struct rq_seat, link);
    if (found)
        step_out(found);
    rq_unlock(&share->category->lock);
    return found;
}
