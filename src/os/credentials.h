/* credentials.h - notes one thread's identity, and lets another thread impersonate it. */
#ifndef RQ_OS_CREDENTIALS_H
#define RQ_OS_CREDENTIALS_H

#include "base/compiler.h"
#include "base/error.h"

#include <ringq/memory.h>
#include <sys/types.h>

struct rq_ids {
    id_t real, effective, saved, filesystem;
};

struct rq_credentials {
    struct rq_credentials *next; /* among the fixed ones */
    struct rq_ids user, group;
    uint64_t effective_caps, permitted_caps, inheritable_caps;
    bool fixed; /* a thread that has these can never have others; they are shared and never freed */
    int group_count;
    gid_t groups[];
};

/* What a thread restores at the end of an impersonation. */
struct rq_impersonation {
    struct rq_credentials *own; /* NULL if nothing had to change */
    uint64_t signal_mask;
};

/* The calling thread's credentials, once they are known to be fixed. */
extern RQ_HIDDEN RQ_THREAD_LOCAL struct rq_credentials *rq_fixed_credentials;

/* How many impersonations the calling thread has begun and not ended. */
extern RQ_HIDDEN RQ_THREAD_LOCAL unsigned rq_impersonations;

/* Note the calling thread's. Fixed ones cost no system call.
 * Return: 0, or a negative errno with its cause recorded and *@out NULL. */
int rq_credentials_capture(struct rq_credentials **out);

static inline void rq_credentials_release(struct rq_credentials *credentials)
{
    if (credentials && credentials != rq_fixed_credentials && !credentials->fixed)
        rq_free(credentials);
}

static inline size_t rq_credentials_size(const struct rq_credentials *credentials)
{
    return sizeof *credentials + (size_t)credentials->group_count * sizeof(gid_t);
}

/* Whether they agree in all that an impersonation carries. */
bool rq_credentials_same(const struct rq_credentials *a, const struct rq_credentials *b);

/* Whether a thread with @holder could take on every identity that one with @other could. */
bool rq_credentials_cover(const struct rq_credentials *holder, const struct rq_credentials *other);

/* For a process with one thread: take on @to for good, with its saved ids and permitted
 * capabilities. Return: 0, or a negative errno, and then the change may be half made. */
int rq_credentials_settle(const struct rq_credentials *to);

/* Give the calling thread the ids, groups and effective capabilities of @wanted. It keeps its saved
 * ids and its other capability sets, so that it can restore its own identity afterwards. Until
 * then, set*id() on any other thread waits.
 * Return: 0, or a negative errno with nothing changed. */
int rq_impersonation_begin(const struct rq_credentials *wanted, struct rq_impersonation *saved);

/* On the same thread. It aborts if the thread has since given up the right to be itself again. */
void rq_impersonation_end(struct rq_impersonation *saved);

/* Whether another thread's set*id() is waiting for the caller's impersonation to end. Meanwhile
 * glibc lets no thread start. */
bool rq_credentials_change_is_waiting(void);

/* For every call that has work run later, under the process's identity. */
static inline int rq_credentials_check_own(void)
{
    if (rq_unlikely(rq_impersonations))
        return rq_fail(EPERM, "this unit runs under a borrowed identity, which only a nested batch "
                              "would carry");
    return 0;
}

#endif
