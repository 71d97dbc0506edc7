/* sync.c - mutexes, conditions and read-write locks, each a native one inside FFRT's storage. */
#include "retry.h"

#include <ffrt/ffrt.h>
#include <ffrt/mutex_ext.h>
#include <ringq/ringq.h>

/* The storage may be aligned to only 4, so the native object starts at its first or second word.
 * A mutex's last word is its type. */
enum {
    TYPE_WORD = 15,
    ROOM = (TYPE_WORD - 1) * sizeof(uint32_t)
};

_Static_assert(sizeof(rq_recursive_mutex) <= ROOM && sizeof(rq_mutex) <= ROOM, "they must fit");
_Static_assert(sizeof(rq_cond) <= ROOM && sizeof(rq_rwlock) <= ROOM, "they must fit");

static void *native(void *storage)
{
    return (char *)storage + (uintptr_t)storage % sizeof(uint64_t);
}

static bool is_recursive(const ffrt_mutex_t *mutex)
{
    return mutex->storage[TYPE_WORD] == ffrt_mutex_recursive;
}

static bool is_type(long type)
{
    return type == ffrt_mutex_normal || type == ffrt_mutex_recursive;
}

static int require(const void *object)
{
    return object ? ffrt_success : ffrt_error_inval;
}

int ffrt_mutexattr_init(ffrt_mutexattr_t *attr)
{
    return ffrt_mutexattr_settype(attr, ffrt_mutex_default);
}

int ffrt_mutexattr_settype(ffrt_mutexattr_t *attr, int type)
{
    if (!attr || !is_type(type))
        return ffrt_error_inval;
    attr->storage = type;
    return ffrt_success;
}

int ffrt_mutexattr_gettype(ffrt_mutexattr_t *attr, int *type)
{
    if (!attr || !type)
        return ffrt_error_inval;
    *type = (int)attr->storage;
    return ffrt_success;
}

int ffrt_mutexattr_destroy(ffrt_mutexattr_t *attr)
{
    return require(attr);
}

int ffrt_mutex_init(ffrt_mutex_t *mutex, const ffrt_mutexattr_t *attr)
{
    long type = attr ? attr->storage : ffrt_mutex_default;
    if (!mutex || !is_type(type))
        return ffrt_error_inval;
    *mutex = (ffrt_mutex_t){.storage[TYPE_WORD] = (uint32_t)type};
    return ffrt_success;
}

int ffrt_mutex_destroy(ffrt_mutex_t *mutex)
{
    return require(mutex);
}

static inline int lock(ffrt_mutex_t *mutex, uint64_t deadline_ns)
{
    return is_recursive(mutex) ? rq_recursive_mutex_lock_until(native(mutex), deadline_ns)
                               : rq_mutex_lock_unowned_until(native(mutex), deadline_ns);
}

int ffrt_mutex_lock(ffrt_mutex_t *mutex)
{
    return mutex ? -lock(mutex, RQ_FOREVER) : ffrt_error_inval;
}

int ffrt_mutex_trylock(ffrt_mutex_t *mutex)
{
    return mutex && lock(mutex, 0) ? ffrt_error_busy : require(mutex);
}

int ffrt_mutex_unlock(ffrt_mutex_t *mutex)
{
    if (!mutex)
        return ffrt_error_inval;
    if (is_recursive(mutex))
        rq_recursive_mutex_unlock(native(mutex));
    else
        rq_mutex_unlock_unowned(native(mutex));
    return ffrt_success;
}

int ffrt_mutex_lock_wait(ffrt_mutex_t *mutex)
{
    return ffrt_mutex_lock(mutex);
}

int ffrt_mutex_unlock_wake(ffrt_mutex_t *mutex)
{
    return require(mutex);
}

int ffrt_cond_init(ffrt_cond_t *cond, const ffrt_condattr_t *attr)
{
    (void)attr;
    if (cond)
        *cond = (ffrt_cond_t){0};
    return require(cond);
}

int ffrt_cond_destroy(ffrt_cond_t *cond)
{
    if (cond)
        rq_cond_destroy(native(cond));
    return require(cond);
}

int ffrt_cond_signal(ffrt_cond_t *cond)
{
    return cond ? rq_cond_signal(native(cond)) : ffrt_error_inval;
}

int ffrt_cond_broadcast(ffrt_cond_t *cond)
{
    return cond ? rq_cond_broadcast(native(cond)) : ffrt_error_inval;
}

struct cond_wait {
    rq_cond *cond;
    rq_mutex *mutex;
    uint64_t deadline_ns;
    int result;
};

static void await_signal(void *argument)
{
    struct cond_wait *wait = argument;
    wait->result = rq_cond_wait_until(wait->cond, wait->mutex, wait->deadline_ns);
}

static inline int wait_until(ffrt_cond_t *cond, ffrt_mutex_t *mutex, uint64_t deadline_ns)
{
    if (!cond || !mutex)
        return ffrt_error_inval;
    struct cond_wait wait = {native(cond), native(mutex), deadline_ns, -EPERM};
    if (!is_recursive(mutex) && deadline_ns == RQ_FOREVER)
        await_signal(&wait);
    else if (!is_recursive(mutex))
        rq_ffrt_unstoppably(await_signal, &wait);
    int err = wait.result;
    if (err == -EPERM) {
        rq_log("ffrt_cond_wait did not wait: the mutex is recursive, or not locked");
        return ffrt_error_inval;
    }
    return err == -ETIMEDOUT ? ffrt_error_timedout : ffrt_success;
}

int ffrt_cond_wait(ffrt_cond_t *cond, ffrt_mutex_t *mutex)
{
    return wait_until(cond, mutex, RQ_FOREVER);
}

/* Callers often add to tv_nsec without carrying, so any value there counts. */
static uint64_t deadline_of(struct timespec time)
{
    __int128 ns = (__int128)time.tv_sec * RQ_SEC(1) + time.tv_nsec;
    return ns < 0 ? 0 : ns > RQ_FOREVER ? RQ_FOREVER : (uint64_t)ns;
}

int ffrt_cond_timedwait(ffrt_cond_t *cond, ffrt_mutex_t *mutex, const struct timespec *time_point)
{
    return time_point ? wait_until(cond, mutex, deadline_of(*time_point)) : ffrt_error_inval;
}

int ffrt_rwlock_init(ffrt_rwlock_t *rwlock, const ffrt_rwlockattr_t *attr)
{
    if (!rwlock || attr)
        return ffrt_error_inval;
    *rwlock = (ffrt_rwlock_t){0};
    return ffrt_success;
}

int ffrt_rwlock_destroy(ffrt_rwlock_t *rwlock)
{
    return require(rwlock);
}

int ffrt_rwlock_rdlock(ffrt_rwlock_t *rwlock)
{
    return rwlock ? -rq_rwlock_read(native(rwlock)) : ffrt_error_inval;
}

int ffrt_rwlock_wrlock(ffrt_rwlock_t *rwlock)
{
    return rwlock ? -rq_rwlock_write_unowned_until(native(rwlock), RQ_FOREVER) : ffrt_error_inval;
}

int ffrt_rwlock_tryrdlock(ffrt_rwlock_t *rwlock)
{
    return rwlock ? -rq_rwlock_try_read(native(rwlock)) : ffrt_error_inval;
}

int ffrt_rwlock_trywrlock(ffrt_rwlock_t *rwlock)
{
    return rwlock && rq_rwlock_write_unowned_until(native(rwlock), 0) ? ffrt_error_busy
                                                                      : require(rwlock);
}

int ffrt_rwlock_unlock(ffrt_rwlock_t *rwlock)
{
    if (rwlock)
        rq_rwlock_unlock(native(rwlock));
    return require(rwlock);
}
