/* opening.c - rq_openat() beside openat(), and on files that make an open wait. */
#include "support/fibers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOON_NS RQ_MS(5)

static char directory[] = "/tmp/ringq-open-XXXXXX";
static int dir_fd;

static void set_up(void)
{
    assert_non_null(mkdtemp(directory));
    dir_fd = open(directory, O_RDONLY | O_DIRECTORY);
    assert_ok(close(openat(dir_fd, "file", O_CREAT | O_WRONLY, 0600)));
    assert_ok(mkfifoat(dir_fd, "pipe", 0600));
    assert_ok(symlinkat("pipe", dir_fd, "link"));
}

static void tear_down(void)
{
    assert_ok(unlinkat(dir_fd, "file", 0));
    assert_ok(unlinkat(dir_fd, "pipe", 0));
    assert_ok(unlinkat(dir_fd, "link", 0));
    assert_ok(rmdir(directory));
}

/* Return: the error, or the mode and flags of the open file. It is closed, and a new one removed.
 */
static int64_t summary_of(int fd)
{
    struct stat status;
    if (fd < 0)
        return fd;
    assert_ok(fstat(fd, &status));
    int64_t summary =
        (int64_t)status.st_mode << 33 | (int64_t)fcntl(fd, F_GETFD) << 32 | fcntl(fd, F_GETFL);
    assert_ok(close(fd));
    (void)unlinkat(dir_fd, "new", 0);
    return summary;
}

static void compare_opens(void *unused)
{
    (void)unused;
    const int flags[] = {O_RDWR,
                         O_RDONLY | O_CLOEXEC | O_DIRECTORY | O_NOFOLLOW,
                         O_RDONLY | O_NONBLOCK,
                         O_WRONLY | O_NONBLOCK | O_APPEND,
                         O_PATH,
                         O_RDWR | O_CREAT | O_CLOEXEC,
                         O_WRONLY | O_CREAT | O_EXCL,
                         O_RDONLY | O_DIRECTORY,
                         O_RDWR | O_NOFOLLOW};
    const char *const paths[] = {"file", "pipe", "link", "new", ".", "", "file/x", directory};
    const int dirs[] = {dir_fd, -1};
    for (size_t i = 0; i < COUNT(flags) * COUNT(paths) * COUNT(dirs); i++) {
        int flag = flags[i % COUNT(flags)], dir = dirs[i / COUNT(flags) / COUNT(paths)];
        const char *path = paths[i / COUNT(flags) % COUNT(paths)];
        int fd = openat(dir, path, flag, 0640);
        int64_t right = summary_of(fd < 0 ? -errno : fd);
        errno = EDOM;
        fd = rq_openat(dir, path, flag, 0640, RQ_FOREVER);
        assert_returns(errno, EDOM);
        assert_returns(summary_of(fd), right);
    }
    for (int i = 0; i < 3; i++) /* the later ones may come from the cache */
        assert_returns(summary_of(rq_openat(dir_fd, "file", O_RDONLY, 0, RQ_FOREVER)),
                       summary_of(openat(dir_fd, "file", O_RDONLY)));
    assert_refused(rq_openat(dir_fd, NULL, O_RDONLY, 0, RQ_FOREVER), -EFAULT, "NULL");
}

static void promise_10_openat_matches_the_system_call(void)
{
    set_up();
    rq_queue *queue = QUEUE(.fibers = true);
    run_on(queue, compare_opens, NULL);
    compare_opens(NULL);
    destroy(queue);
    tear_down();
}

struct attempt {
    const char *path;
    int flags;
    uint64_t deadline;
    int result;
    struct gate began, ended;
};

static void try_open(void *arg)
{
    struct attempt *attempt = arg;
    gate_open(&attempt->began);
    attempt->result = rq_openat(dir_fd, attempt->path, attempt->flags, 0, attempt->deadline);
    gate_open(&attempt->ended);
}

static void a_named_pipe_opens_when_its_other_end_does(void)
{
    set_up();
    CONFIGURE(.max_threads = 1);
    rq_queue *queue = QUEUE(.fibers = true, .concurrency = 2);
    for (int mode = O_RDONLY; mode <= O_WRONLY; mode++) {
        struct attempt attempt = {.path = "link", .flags = mode, .deadline = RQ_FOREVER};
        post(queue, try_open, &attempt);
        run_on(queue, do_nothing, NULL);
        sleep_ms(GRACE_MS);
        assert_false(gate_is_open(&attempt.ended));
        int other = openat(dir_fd, "pipe", O_WRONLY - mode);
        drain(queue);
        assert_returns(fcntl(attempt.result, F_GETFL) & (O_ACCMODE | O_NONBLOCK), mode);
        assert_ok(close(attempt.result));
        assert_ok(close(other));
    }
    struct attempt reader = {.path = "pipe", .flags = O_RDONLY, .deadline = RQ_FOREVER};
    post(queue, try_open, &reader);
    assert_ok(close(openat(dir_fd, "pipe", O_WRONLY))); /* a writer that comes and goes counts */
    destroy(queue);
    assert_returns(read(reader.result, &(char){0}, 1), 0);
    tear_down();
}

static void await_nothing_left(int descriptors)
{
    WAIT_UNTIL(!threads_named("rq-blocking").count && open_descriptors() == descriptors);
}

static void an_abandoned_open_of_a_named_pipe_leaves_nothing(void)
{
    set_up();
    int descriptors = open_descriptors();
    rq_queue *queue = QUEUE(.fibers = true);
    for (int mode = O_RDONLY; mode <= O_WRONLY; mode++) {
        struct attempt late = {.path = "pipe", .flags = mode, .deadline = rq_after(SOON_NS)};
        run_on(queue, try_open, &late);
        assert_returns(late.result, -ETIMEDOUT);
        struct attempt stopped = {.path = "pipe", .flags = mode, .deadline = RQ_FOREVER};
        rq_task *task = submit(queue, try_open, &stopped, NULL);
        gate_wait(&stopped.began);
        (void)rq_task_cancel(task);
        outcome(task);
        assert_returns(stopped.result, -ECANCELED);
        destroy(queue);
        assert_ok(rq_stop(patiently()));
        await_nothing_left(descriptors);
        queue = QUEUE(.fibers = true);
    }
    destroy(queue);
    tear_down();
}

/* A lease keeps an open waiting in the kernel, as a slow file server would. */
static void an_open_that_outlasts_its_caller_is_closed(void)
{
    set_up();
    assert_true(signal(SIGIO, SIG_IGN) != SIG_ERR);
    int holder = openat(dir_fd, "file", O_RDONLY), descriptors = open_descriptors();
    if (fcntl(holder, F_SETLEASE, F_RDLCK)) {
        tear_down();
        skip_with("on this file system: ", "there are no leases");
    }
    rq_queue *queue = QUEUE(.fibers = true);
    struct attempt attempt = {.path = "file", .flags = O_WRONLY, .deadline = RQ_FOREVER};
    rq_task *task = submit(queue, try_open, &attempt, NULL);
    WAIT_UNTIL(fcntl(holder, F_GETLEASE) == F_UNLCK); /* the kernel asks for it back */
    (void)rq_task_cancel(task);
    outcome(task);
    assert_returns(attempt.result, -ECANCELED);
    destroy(queue);
    assert_ok(rq_stop(patiently()));
    assert_ok(fcntl(holder, F_SETLEASE, F_UNLCK));
    await_nothing_left(descriptors);
    tear_down();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(promise_10_openat_matches_the_system_call),
        ringq_test(a_named_pipe_opens_when_its_other_end_does),
        ringq_test(an_abandoned_open_of_a_named_pipe_leaves_nothing),
        ringq_test(an_open_that_outlasts_its_caller_is_closed),
    };
    return RUN_TESTS(tests);
}
