/* child.c - posix_spawn(), with nothing of the parent's left in the child that was not asked for.
 */
#include "os/child.h"

#include "os/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STREAMS = 3,
    BY_PIDFD = 3 /* P_PIDFD, which glibc lacks before 2.36 */
};

/* The parent's descriptors for one start. Each is above 2, or negative if it is not needed. */
struct plan {
    posix_spawn_file_actions_t actions;
    int streams[STREAMS], directory;
    int reserved; /* for the pidfd, since a child that has started cannot be taken back */
};

int rq_pidfd_open(pid_t pid)
{
    return rq_descriptor_keep((int)syscall(SYS_pidfd_open, pid, 0));
}

/* It is copied, because the child's first dup2() may replace what its second should read. */
static int plan_stream(struct plan *plan, int number, int fd)
{
    if (!fd) /* close-on-exec and closed ones stay as they are */
        return 0;
    int copy = plan->streams[number] =
        rq_descriptor_keep(fd == RQ_DEV_NULL ? open("/dev/null", O_RDWR | O_CLOEXEC)
                                             : fcntl(fd, F_DUPFD_CLOEXEC, STREAMS));
    return copy < 0 ? copy : -posix_spawn_file_actions_adddup2(&plan->actions, copy, number);
}

/* It is opened here, so that its errors can be told from the program's. */
static int plan_directory(struct plan *plan, const char *directory)
{
    if (!directory)
        return 0;
    int fd = plan->directory =
        rq_descriptor_keep(open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC));
    return fd < 0 ? fd : -posix_spawn_file_actions_addfchdir_np(&plan->actions, fd);
}

static int make_plan(struct plan *plan, const rq_process_opts *opts, const char **step)
{
    static const char *const steps[STREAMS] = {
        "cannot use stdin_fd for", "cannot use stdout_fd for", "cannot use stderr_fd for"};
    const int fds[STREAMS] = {opts->stdin_fd, opts->stdout_fd, opts->stderr_fd};
    /* All are checked first, or one that is not open could name a copy of another. */
    for (int number = 0; number < STREAMS; number++) {
        *step = steps[number];
        if (fds[number] && fds[number] != RQ_DEV_NULL && fcntl(fds[number], F_GETFD) < 0)
            return -errno;
    }
    int err = 0;
    for (int number = 0; number < STREAMS && !err; number++) {
        *step = steps[number];
        err = plan_stream(plan, number, fds[number]);
    }
    if (err)
        return err;
    *step = "cannot enter the directory for";
    if ((err = plan_directory(plan, opts->directory)))
        return err;
    *step = "cannot open a pidfd for";
    if ((plan->reserved = rq_pidfd_open(getpid())) < 0)
        return plan->reserved;
    *step = "cannot start";
    return -posix_spawn_file_actions_addclosefrom_np(&plan->actions, STREAMS);
}

static void end_plan(struct plan *plan)
{
    const int fds[] = {plan->streams[0], plan->streams[1], plan->streams[2], plan->directory,
                       plan->reserved};
    for (size_t i = 0; i < sizeof fds / sizeof *fds; i++)
        if (fds[i] >= 0)
            close(fds[i]);
    posix_spawn_file_actions_destroy(&plan->actions);
}

static int spawn(char *const argv[], const rq_process_opts *opts, const struct plan *plan,
                 pid_t *pid)
{
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    int err = posix_spawnp(pid, opts->program ? opts->program : argv[0], &plan->actions,
                           &attributes, argv, opts->environment ? opts->environment : environ);
    posix_spawnattr_destroy(&attributes);
    return -err;
}

int rq_child_start(char *const argv[], const rq_process_opts *opts, struct rq_child *child,
                   const char **failed_step)
{
    struct plan plan = {.streams = {-1, -1, -1}, .directory = -1, .reserved = -1};
    posix_spawn_file_actions_init(&plan.actions);
    int err = make_plan(&plan, opts, failed_step);
    if (!err)
        err = spawn(argv, opts, &plan, &child->pid);
    end_plan(&plan);
    if (err)
        return err;

    int fd = rq_pidfd_open(child->pid);
    child->fd = fd < 0 ? -1 : fd;
    if (fd >= 0 || fd == -ESRCH)
        return 0;
    /* Another thread has taken the reserved number. Nothing could watch the child. */
    *failed_step = "cannot open a pidfd for";
    kill(child->pid, SIGKILL);
    (void)TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    return fd;
}

int rq_child_signal(struct rq_child child, int signal)
{
    if (child.fd < 0)
        return -ESRCH;
    return syscall(SYS_pidfd_send_signal, child.fd, signal, NULL, 0) ? -errno : 0;
}

int rq_child_reap(struct rq_child child)
{
    siginfo_t info = {0};
    if (child.fd < 0 || waitid((idtype_t)BY_PIDFD, (id_t)child.fd, &info, WEXITED | WNOHANG))
        return -ECHILD;
    if (!info.si_pid)
        return -EAGAIN;
    if (info.si_code == CLD_EXITED)
        return W_EXITCODE(info.si_status & 0xff, 0);
    return info.si_status | (info.si_code == CLD_DUMPED ? WCOREFLAG : 0);
}
