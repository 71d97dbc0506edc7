/* fd_state.c - rq_close() and rq_adopt().
 *
 * rq_close() tells the number's users, waits until they have left, and only then closes it. So a
 * user that has joined may go by the number, if the program is sure not to call close() itself.
 * That is what it promises with rq_adopt(). */
#include "io/fd_state.h"

#include "base/error.h"
#include "base/fd_table.h"
#include "io/source.h"
#include "sched/task/wait.h"

#include <pthread.h>
#include <ringq/io.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The lock guards all but .events. The atomics are also read without it, by rq_fd_begin(), in the
 * reverse of the order in which begin_close() and finish_close() write them. */
struct rq_fd_state {
    pthread_mutex_t lock; /* a sleeping one, since telling a thread takes a system call */
    struct rq_list users;
    struct rq_strand *closer; /* rq_close()'s caller, while it waits for the users */
    int fd;
    atomic_uint closes_begun, closes_ended;
    atomic_uint adoption;   /* it only grows, and is odd while the number is adopted */
    atomic_uint events;     /* pairs with the poll sets, which add to it */
    atomic_bool is_closing; /* rq_close() has begun, and has not yet called close() */
};

static struct rq_fd_table states;

static void forget_in_child(void)
{
    rq_fd_table_clear(&states);
}

__attribute__((constructor)) static void handle_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

static struct rq_fd_state *make_state(int fd)
{
    return rq_fd_table_make(&states, fd, sizeof(struct rq_fd_state));
}

int rq_fd_begin(struct rq_fd_user *user, int fd)
{
    if (fd < 0)
        return -EBADF;
    struct rq_fd_state *state = user->state = rq_fd_table_find(&states, fd, sizeof *state);
    if (!state)
        return 0;
    unsigned ended = atomic_load(&state->closes_ended);
    user->closes = atomic_load(&state->closes_begun);
    user->is_doubtful = user->closes != ended;
    if (atomic_load(&state->is_closing))
        return -EBADF;
    unsigned adoption = atomic_load(&state->adoption);
    user->adoption = adoption % 2 && !user->is_doubtful ? adoption : 0;
    user->events = atomic_load(&state->events);
    return 0;
}

bool rq_fd_was_closed(const struct rq_fd_user *user)
{
    return atomic_load(&user->state->closes_begun) != user->closes; /* pairs with begin_close() */
}

atomic_uint *rq_fd_event_count(const struct rq_fd_user *user)
{
    return &user->state->events;
}

int rq_fd_join(struct rq_fd_user *user, int fd)
{
    if (user->has_joined)
        return rq_fd_was_closed(user) ? -EBADF : 0;
    if (!user->state && !(user->state = make_state(fd)))
        return -ENOMEM;
    pthread_mutex_lock(&user->state->lock);
    user->has_joined = !rq_fd_was_closed(user);
    if (user->has_joined)
        rq_list_append(&user->state->users, &user->link);
    pthread_mutex_unlock(&user->state->lock);
    return user->has_joined ? 0 : -EBADF;
}

/* With the lock held. */
static void tell_users(struct rq_fd_state *state, struct rq_wakes *wakes)
{
    rq_list_each (link, &state->users) {
        struct rq_fd_user *user = rq_container_of(link, struct rq_fd_user, link);
        if (user->notify && user->notify(user, wakes)) {
            rq_list_remove(&state->users, link);
            user->link.prev = NULL;
        }
    }
}

#if RQ_TSAN
void __sanitizer_syscall_pre_impl_close(long fd); /* NOLINT: GCC has no header for these */
void AnnotateIgnoreWritesBegin(const char *file, int line);
void AnnotateIgnoreWritesEnd(const char *file, int line);
#endif

/* Not close(): that is a cancellation point. Linux frees the number whatever the result. */
static int close_number(int fd)
{
#if RQ_TSAN
    /* It must forget the number's past, but not see a race with a call's first try. */
    AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    __sanitizer_syscall_pre_impl_close(fd);
    AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
#endif
    return syscall(SYS_close, fd) && errno != EINTR ? -errno : 0;
}

/* close() can take long, and the number is free from its start, so no lock is held across it.
 * Users that have come meanwhile are then told to see which file they have. */
static int finish_close(struct rq_fd_state *state, int fd)
{
    struct rq_wakes wakes = {0};
    atomic_store(&state->is_closing, false);
    int err = close_number(fd);
    pthread_mutex_lock(&state->lock);
    atomic_fetch_add(&state->closes_ended, 1);
    tell_users(state, &wakes);
    pthread_mutex_unlock(&state->lock);
    rq_wake(&wakes);
    return err;
}

void rq_fd_leave(struct rq_fd_user *user)
{
    if (!user->has_joined)
        return;
    user->has_joined = false;
    struct rq_fd_state *state = user->state;
    pthread_mutex_lock(&state->lock);
    bool was_listed = user->link.prev;
    if (was_listed)
        rq_list_remove(&state->users, &user->link);
    bool is_awaited = was_listed && !state->users.first && atomic_load(&state->is_closing);
    struct rq_strand *closer = is_awaited ? state->closer : NULL;
    if (closer && !rq_park_claim(closer, 0, 0))
        closer = NULL;
    pthread_mutex_unlock(&state->lock);
    if (closer)
        rq_wake_strand(closer);
    else if (is_awaited)
        (void)finish_close(state, state->fd);
}

/* With the lock held. */
static void begin_close(struct rq_fd_state *state, int fd, struct rq_wakes *wakes)
{
    state->fd = fd;
    atomic_fetch_add(&state->adoption, atomic_load(&state->adoption) % 2);
    atomic_store(&state->is_closing, true);
    atomic_fetch_add(&state->closes_begun, 1);
    tell_users(state, wakes);
}

static int close_when_unused(struct rq_fd_state *state, int fd)
{
    struct rq_wakes wakes = {0};
    struct rq_wait wait = {0};
    pthread_mutex_lock(&state->lock);
    if (atomic_load(&state->is_closing)) {
        pthread_mutex_unlock(&state->lock);
        return -EBADF;
    }
    begin_close(state, fd, &wakes);
    if (state->users.first)
        rq_wait_begin(&wait, "the calls on a descriptor to end", RQ_WAIT_MAY_FAIL);
    state->closer = wait.strand;
    pthread_mutex_unlock(&state->lock);
    rq_wake(&wakes);
    if (!wait.strand || !rq_wait_sleep(&wait, RQ_FOREVER))
        return finish_close(state, fd);
    /* The users may need this very thread, so the last of them closes the number. */
    pthread_mutex_lock(&state->lock);
    if (state->closer == wait.strand)
        state->closer = NULL;
    pthread_mutex_unlock(&state->lock);
    return 0;
}

int rq_close(int fd)
{
    int saved_errno = errno;
    rq_sources_note_close(fd);
    /* A number that has no state has no users either. */
    struct rq_fd_state *state = fd < 0 ? NULL : make_state(fd);
    int err = state ? close_when_unused(state, fd) : close_number(fd);
    errno = saved_errno;
    return err ? rq_failf(-err, "cannot close descriptor %d: %s", fd, rq_errno_text(-err)) : 0;
}

int rq_adopt(int fd)
{
    int saved_errno = errno;
    struct stat status;
    int err = fstat(fd, &status) ? errno : S_ISSOCK(status.st_mode) ? 0 : ENOTSOCK;
    struct rq_fd_state *state = err ? NULL : make_state(fd);
    errno = saved_errno;
    if (!state)
        return rq_failf(err ? err : ENOMEM, "cannot adopt descriptor %d: %s", fd,
                        rq_errno_text(err ? err : ENOMEM));
    pthread_mutex_lock(&state->lock);
    if (!atomic_load(&state->is_closing))
        atomic_store(&state->adoption, (atomic_load(&state->adoption) + 1) | 1);
    pthread_mutex_unlock(&state->lock);
    return 0;
}
