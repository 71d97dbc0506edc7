/* credentials.c - reads and changes one thread's ids, groups and capabilities.
 *
 * The kernel keeps these for each thread. glibc's set*id() make every thread repeat the call, in
 * the handler of a signal, and abort if the results differ. So changes here are raw system calls,
 * and a thread blocks that signal while it impersonates another. It repeats the call once it has
 * its own identity back. So a set*id() neither aborts the process nor disturbs an impersonation,
 * and no thread keeps a privilege that the process has given up. */
#include "os/credentials.h"

#include "base/lock.h"
#include "os/sandbox.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNCHANGED ((id_t)-1)

/* See nptl(7). glibc's own calls refuse to block it. */
static const uint64_t setxid_signal = UINT64_C(1) << (__SIGRTMIN + 1 - 1);

enum {
    USUAL_GROUPS = 13 /* they fill a block of 128 bytes */
};

RQ_THREAD_LOCAL struct rq_credentials *rq_fixed_credentials;
RQ_THREAD_LOCAL unsigned rq_impersonations;

static _Atomic(struct rq_credentials *) all_fixed;

static struct rq_credentials *new_with_groups(void)
{
    for (int room = USUAL_GROUPS; room >= 0;) {
        struct rq_credentials *new = rq_alloc(sizeof *new + (size_t)(room + 1) * sizeof(gid_t));
        if (!new) {
            errno = ENOMEM;
            break;
        }
        *new = (struct rq_credentials){0};
        if ((new->group_count = getgroups(room + 1, new->groups)) >= 0)
            return new;
        rq_free(new);
        room = errno == EINVAL ? getgroups(0, NULL) : -1;
    }
    return NULL;
}

/* A filter against privileged calls kills on setfsuid(), even if that only asks. A new pipe has the
 * same ids. Failing that, a thread without capabilities can always go back to its effective ones.
 */
static void read_filesystem_ids(struct rq_credentials *own)
{
    if (own->permitted_caps || !rq_sandbox_has_filter()) {
        own->user.filesystem = (id_t)setfsuid(UNCHANGED);
        own->group.filesystem = (id_t)setfsgid(UNCHANGED);
        return;
    }
    struct stat owner = {.st_uid = own->user.effective, .st_gid = own->group.effective};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) == 0) {
        (void)fstat(ends[0], &owner);
        close(ends[0]);
        close(ends[1]);
    }
    own->user.filesystem = owner.st_uid;
    own->group.filesystem = owner.st_gid;
}

static struct rq_credentials *read_own(void)
{
    struct rq_credentials *own = new_with_groups();
    if (!own)
        return NULL;
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2] = {0};
    if (getresuid(&own->user.real, &own->user.effective, &own->user.saved) ||
        getresgid(&own->group.real, &own->group.effective, &own->group.saved) ||
        syscall(SYS_capget, &header, caps)) {
        rq_free(own);
        return NULL;
    }
    own->effective_caps = (uint64_t)caps[1].effective << 32 | caps[0].effective;
    own->permitted_caps = (uint64_t)caps[1].permitted << 32 | caps[0].permitted;
    own->inheritable_caps = (uint64_t)caps[1].inheritable << 32 | caps[0].inheritable;
    read_filesystem_ids(own);
    return own;
}

static bool same_ids(const struct rq_ids *a, const struct rq_ids *b)
{
    return a->real == b->real && a->effective == b->effective && a->filesystem == b->filesystem;
}

static bool same_groups(const struct rq_credentials *a, const struct rq_credentials *b)
{
    return a->group_count == b->group_count &&
           memcmp(a->groups, b->groups, (size_t)a->group_count * sizeof(gid_t)) == 0;
}

bool rq_credentials_same(const struct rq_credentials *a, const struct rq_credentials *b)
{
    return same_ids(&a->user, &b->user) && same_ids(&a->group, &b->group) &&
           a->effective_caps == b->effective_caps && same_groups(a, b);
}

static bool is_one_id(const struct rq_ids *ids)
{
    return ids->real == ids->effective && ids->real == ids->saved && ids->real == ids->filesystem;
}

/* Return: the shared copy of @own. The caller no longer owns @own. */
static struct rq_credentials *share(struct rq_credentials *own)
{
    own->fixed = true;
    own->next = atomic_load(&all_fixed); /* pairs with the exchange below */
    do {
        for (struct rq_credentials *known = own->next; known; known = known->next) {
            if (rq_credentials_same(known, own)) {
                rq_free(own);
                return known;
            }
        }
    } while (!atomic_compare_exchange_strong(&all_fixed, &own->next, own));
    return own;
}

int rq_credentials_capture(struct rq_credentials **out)
{
    if (rq_likely(*out = rq_fixed_credentials))
        return 0;
    struct rq_credentials *own = *out = read_own();
    int code = errno;
    if (!own)
        return rq_failf(code, "cannot read the caller's identity: %s", rq_errno_text(code));
    if (!own->permitted_caps && is_one_id(&own->user) && is_one_id(&own->group))
        *out = rq_fixed_credentials = share(own);
    return 0;
}

static long set_effective_caps(const struct rq_credentials *own, uint64_t effective)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct caps[2];
    for (int i = 0; i < 2; i++)
        caps[i] = (struct __user_cap_data_struct){
            .effective = (uint32_t)(effective >> 32 * i),
            .permitted = (uint32_t)(own->permitted_caps >> 32 * i),
            .inheritable = (uint32_t)(own->inheritable_caps >> 32 * i)};
    return syscall(SYS_capset, &header, caps);
}

/* The thread has @now. Each change of a user id may change the effective capabilities too. */
static bool change(const struct rq_credentials *now, const struct rq_credentials *to, bool for_good)
{
    if (set_effective_caps(now, now->permitted_caps) ||
        (!same_groups(now, to) && syscall(SYS_setgroups, to->group_count, to->groups)) ||
        syscall(SYS_setresgid, to->group.real, to->group.effective,
                for_good ? to->group.saved : UNCHANGED) ||
        syscall(SYS_setresuid, to->user.real, to->user.effective,
                for_good ? to->user.saved : UNCHANGED) ||
        set_effective_caps(now, now->permitted_caps))
        return false;
    setfsgid(to->group.filesystem);
    setfsuid(to->user.filesystem);
    return set_effective_caps(for_good ? to : now, to->effective_caps) == 0;
}

static bool same_reserves(const struct rq_credentials *a, const struct rq_credentials *b)
{
    return a->user.saved == b->user.saved && a->group.saved == b->group.saved &&
           a->permitted_caps == b->permitted_caps;
}

/* It reads the result back, because setfsuid() reports no failure. */
static int become(const struct rq_credentials *to, bool for_good)
{
    for (bool changed = false;; changed = true) {
        struct rq_credentials *now = read_own();
        if (!now)
            return -errno;
        bool arrived = rq_credentials_same(now, to) && (!for_good || same_reserves(now, to));
        int err = arrived ? 0 : changed ? -EPERM : change(now, to, for_good) ? 0 : -errno;
        rq_free(now);
        if (arrived || err)
            return err;
    }
}

int rq_credentials_settle(const struct rq_credentials *to)
{
    prctl(PR_SET_KEEPCAPS, 1UL); /* they are needed for the steps after the user ids */
    int err = become(to, true);
    prctl(PR_SET_KEEPCAPS, 0UL);
    return err;
}

static bool is_among(id_t id, const struct rq_ids *ids)
{
    return id == ids->real || id == ids->effective || id == ids->saved;
}

static bool are_among(const struct rq_ids *some, const struct rq_ids *ids)
{
    return is_among(some->real, ids) && is_among(some->effective, ids) &&
           is_among(some->saved, ids);
}

bool rq_credentials_cover(const struct rq_credentials *holder, const struct rq_credentials *other)
{
    uint64_t caps = holder->permitted_caps;
    return !(other->permitted_caps & ~caps) &&
           ((caps >> CAP_SETUID & 1) || are_among(&other->user, &holder->user)) &&
           ((caps >> CAP_SETGID & 1) ||
            (are_among(&other->group, &holder->group) && same_groups(holder, other)));
}

static bool ids_can_return(const struct rq_ids *own, struct rq_ids away, bool capable)
{
    away.saved = own->saved;
    return capable || (is_among(own->real, &away) && is_among(own->effective, &away) &&
                       is_among(own->filesystem, own));
}

/* Whether a thread with @own could get them back after it has taken on @away. */
static bool can_return(const struct rq_credentials *own, const struct rq_credentials *away)
{
    /* The kernel clears the permitted capabilities when the last user id stops being root. */
    bool root_away = !away->user.real || !away->user.effective || !own->user.saved;
    return (!own->permitted_caps || root_away == is_among(0, &own->user)) &&
           ids_can_return(&own->user, away->user, own->permitted_caps >> CAP_SETUID & 1) &&
           ids_can_return(&own->group, away->group, own->permitted_caps >> CAP_SETGID & 1);
}

static void mask_signals(int how, const uint64_t *mask, uint64_t *old)
{
    syscall(SYS_rt_sigprocmask, how, mask, old, sizeof *mask);
}

static void finish_impersonation(struct rq_impersonation *saved)
{
    rq_free(saved->own);
    saved->own = NULL;
    rq_impersonations--;
    if (!(saved->signal_mask & setxid_signal))
        mask_signals(SIG_UNBLOCK, &setxid_signal, NULL);
}

int rq_impersonation_begin(const struct rq_credentials *wanted, struct rq_impersonation *saved)
{
    saved->own = NULL;
    struct rq_credentials *own;
    int err = rq_credentials_capture(&own);
    if (!own)
        return err;
    bool same = rq_credentials_same(own, wanted), fixed = own->fixed;
    rq_credentials_release(own);
    if (same || fixed)
        return same ? 0 : -EPERM;

    /* Read them again: only now can they not change. */
    mask_signals(SIG_BLOCK, &setxid_signal, &saved->signal_mask);
    rq_impersonations++;
    saved->own = read_own();
    err = !saved->own ? -errno : can_return(saved->own, wanted) ? 0 : -EPERM;
    if (err)
        finish_impersonation(saved);
    else if ((err = become(wanted, false)))
        rq_impersonation_end(saved);
    return err;
}

void rq_impersonation_end(struct rq_impersonation *saved)
{
    if (!saved->own || !rq_impersonations) /* the latter in a forked child */
        return;
    int err;
    for (unsigned round = 0; (err = become(saved->own, false)) == -ENOMEM;)
        rq_back_off(&round);
    if (err) {
        rq_log("a unit has changed its thread's identity for good (%s); aborting, so that no "
               "other work runs under it",
               rq_errno_text(-err));
        abort();
    }
    finish_impersonation(saved);
}

bool rq_credentials_change_is_waiting(void)
{
    uint64_t pending = 0;
    syscall(SYS_rt_sigpending, &pending, sizeof pending);
    return pending & setxid_signal;
}

/* A child keeps an impersonated identity as its own. It may also enter a user namespace, and so get
 * capabilities after all. */
static void start_afresh_in_child(void)
{
    if (rq_impersonations)
        mask_signals(SIG_UNBLOCK, &setxid_signal, NULL);
    rq_impersonations = 0;
    rq_fixed_credentials = NULL;
}

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, start_afresh_in_child);
}
