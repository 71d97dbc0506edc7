/* child.h - starts, signals and reaps a child process, through its pidfd. */
#ifndef RQ_OS_CHILD_H
#define RQ_OS_CHILD_H

#include <ringq/process.h>

struct rq_child {
    pid_t pid;
    int fd; /* its pidfd; -1 if the program had reaped it before that could be opened */
};

/* Return: a pidfd, or a negative errno. */
int rq_pidfd_open(pid_t pid);

/* The child has the calling thread's priority and cgroup. It blocks until the exec.
 * Return: 0; or a negative errno, with *@failed_step set to a literal such as "cannot start". */
int rq_child_start(char *const argv[], const rq_process_opts *opts, struct rq_child *child,
                   const char **failed_step);

/* Return: 0 or a negative errno. */
int rq_child_signal(struct rq_child child, int signal);

/* Return: its wait status; -EAGAIN if it runs; -ECHILD if the program has reaped it. */
int rq_child_reap(struct rq_child child);

#endif
