/* Child processes.
 *
 * Whichever task or thread starts it, a child has the main thread's nice value, policy, affinity
 * and I/O priority, and the program's own cgroup. No signal is blocked or ignored in it, and it has
 * no descriptor above 2. ringq reaps it when it ends, whether or not anyone waits.
 *
 * A child is work of a scope, by default its starter's, until it has been reaped. When that scope
 * stops, the child gets SIGKILL; its own children do not. rq_shutdown() does not wait for children,
 * but its late stop reaches them. They outlive the program's exit. */
#ifndef RINGQ_PROCESS_H
#define RINGQ_PROCESS_H

#include <ringq/types.h>

#include <sys/types.h>

typedef struct rq_process rq_process;

/** Instead of a descriptor in rq_process_opts. It is not -1, which a failed open() gives. */
#define RQ_DEV_NULL (-100)

typedef struct rq_process_opts {
    /** The program, if it is not argv[0]. Without a slash it is looked for in the caller's PATH. */
    const char *program;
    char *const *environment; /**< "NAME=value" strings and then NULL; by default the caller's */
    const char *directory;    /**< to start in; a relative `program` counts from there */
    /**
     * The caller's descriptors that become the child's 0, 1 and 2, or RQ_DEV_NULL. With 0 the child
     * shares the caller's own of that number. They stay open in the caller.
     */
    int stdin_fd;
    int stdout_fd;
    int stderr_fd;
    RQ_PADDING(4);
    rq_scope *scope; /**< instead of the caller's; with rq_scope_never() nothing stops it */
} rq_process_opts;

RQ_API int rq_process_start_sized(char *const argv[], const rq_process_opts *opts, size_t opts_size,
                                  rq_process **handle);

/**
 * Start a program with the arguments @p argv, which end with NULL. No shell reads them. Unless
 * @p handle is NULL it receives a handle, for rq_process_release(); or NULL on failure.
 * Blocking: until the child has begun the program. A fiber is suspended.
 * Return: 0           it runs
 *         -ENOENT     or -EACCES, -E2BIG or another error of execve(), or of opening `directory`
 *         -EBADF      one of the three descriptors is not open
 *         -EAGAIN     no process or thread can be had; also -EMFILE and -ENOMEM
 *         -ECANCELED  or -ETIMEDOUT: its scope has stopped
 *         -EPERM      the caller is a batch's unit that runs under another identity
 */
static inline int rq_process_start(char *const argv[], const rq_process_opts *opts,
                                   rq_process **handle)
{
    return rq_process_start_sized(argv, opts, sizeof *opts, handle);
}

/**
 * Wait for the child's end. Unless @p wait_status is NULL it receives what waitpid() would give,
 * for WIFEXITED() and its kin. Any number of callers may wait, any number of times.
 * Blocking: until then, @p deadline_ns or a stop. A fiber is suspended.
 * Return: 0           it has ended
 *         -ETIMEDOUT  the deadline passed, or that of the caller's scope
 *         -ECANCELED  the caller is stopped; see scope.h
 *         -ECHILD     it has ended, but the program has reaped it or ignores SIGCHLD
 */
RQ_API int rq_process_wait(rq_process *process, int *wait_status, uint64_t deadline_ns);

/**
 * Send the child a signal. It never reaches a later owner of the process id.
 * Return: 0; -ESRCH if the child has ended; -EINVAL or -EPERM, as from kill().
 */
RQ_API int rq_process_signal(rq_process *process, int signal);

/** The child's process id, which another process may have once it has ended; 0 for NULL. */
RQ_API pid_t rq_process_id(const rq_process *process);

/** Give up a handle. The child runs on, and leaves no zombie. NULL is ignored. */
RQ_API void rq_process_release(rq_process *process);

#endif
