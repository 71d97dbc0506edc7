/* category.c - defines categories, and finds them by name. */
#include "batch/category.h"

#include "base/error.h"
#include "base/options.h"
#include "batch/fork.h"
#include "queue/service.h"
#include "sched/core/config.h"

#include <limits.h>
#include <ringq/memory.h>
#include <string.h>

/* Only ever added to, at the front. */
static _Atomic(struct rq_category *) categories;

/* The definitions stay; the parent's workers do not. */
void rq_categories_forget(void)
{
    for (struct rq_category *each = rq_load_relaxed(&categories); each; each = each->next)
        if (each->hierarchy)
            rq_hierarchy_forget(each->hierarchy);
}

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
    int most = opts->max_concurrency ? opts->max_concurrency : RQ_BATCH_CONCURRENCY_MAX;
    if (rq_check_range("max_concurrency", most, RQ_BATCH_CONCURRENCY_MAX) ||
        rq_check_range("default_concurrency", opts->default_concurrency, most) ||
        rq_check_range("total_concurrency", opts->total_concurrency, INT_MAX))
        return -EINVAL;
    return rq_check_qos_option(opts->qos);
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
    struct rq_hierarchy *hierarchy =
        opts->total_concurrency ? rq_hierarchy_new(opts->total_concurrency) : NULL;
    if (!new || (opts->total_concurrency && !hierarchy)) {
        rq_free(hierarchy);
        rq_free(new);
        return rq_fail(ENOMEM, "no memory for the category");
    }
    *new = (struct rq_category){.opts = *opts, .hierarchy = hierarchy};
    memcpy(new->name, name, (size_t)length + 1);
    struct rq_category *known = publish(new);
    if (!known)
        return 0;
    rq_free(hierarchy);
    rq_free(new);
    if (memcmp(&known->opts, opts, sizeof *opts) != 0)
        return rq_failf(EEXIST, "the category \"%s\" exists with other options", name);
    return 0;
}
