/* start.c - forks the helper. What it sets up is constant by the time that there are threads. */
#include "batch/isolation/start.h"

#include "batch/isolation/helper.h"
#include "os/descriptor.h"
#include "os/handover.h"
#include "os/mappings.h"
#include "os/proc.h"
#include "sched/core/config.h"
#include "sched/core/weights.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOT_BYTES (RQ_ISOLATED_WORKERS_MAX * sizeof(struct rq_slot))

static int requests; /* or 0 */
static struct rq_slot *slots;
static struct rq_mappings shared_addresses;
static atomic_int worker_fds[RQ_ISOLATED_WORKERS_MAX][3]; /* or 0; they order nothing */

static void forget_in_child(void)
{
    if (!requests)
        return;
    for (size_t slot = 0; slot < RQ_COUNT(worker_fds); slot++) {
        for (size_t i = 0; i < RQ_COUNT(*worker_fds); i++) {
            if (rq_load_relaxed(&worker_fds[slot][i]))
                close(atomic_exchange(&worker_fds[slot][i], 0));
        }
    }
    close(requests);
    requests = 0;
    munmap(slots, SLOT_BYTES);
    rq_weights_set_companion(0);
}

/* Return: 0 or a negative errno. */
static int await_helper(pid_t pid, int socket)
{
    struct rq_notice notice;
    if (TEMP_FAILURE_RETRY(recv(socket, &notice, sizeof notice, 0)) != sizeof notice)
        notice.error = -ESRCH;
    if (notice.error)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return notice.error;
}

/* Likewise. */
static int fork_helper(struct rq_helper_args args)
{
    int pair[2];
    int err =
        rq_descriptor_keep_pair(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair), pair);
    if (err)
        return err;
    args.requests = pair[1];
    (void)fflush(NULL); /* or a worker would write the same bytes again */
    sigset_t all, mask;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    pid_t pid = fork();
    if (!pid) {
        close(pair[0]);
        rq_helper_main(args);
    }
    err = pid < 0 ? -errno : 0;
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    close(pair[1]);
    if (err || (err = await_helper(pid, pair[0]))) {
        close(pair[0]);
        return err;
    }
    requests = pair[0];
    rq_weights_set_companion(pid);
    return 0;
}

static int explain(int err, const char *step)
{
    return err < 0 ? rq_failf(-err, "isolation cannot %s: %s", step, rq_errno_text(-err)) : 0;
}

static int start(struct rq_helper_args args)
{
    args.program_pidfd = rq_descriptor_keep((int)syscall(SYS_pidfd_open, getpid(), 0));
    if (args.program_pidfd < 0)
        return explain(args.program_pidfd, "open a pidfd");
    args.program_proc = rq_descriptor_keep(open("/proc/self", O_PATH | O_CLOEXEC));
    int err = explain(args.program_proc, "read /proc");
    if (!err) {
        err = explain(fork_helper(args), "start its helper process");
        close(args.program_proc);
    }
    close(args.program_pidfd);
    return err;
}

int rq_isolation_start(void)
{
    static bool handles_forks;
    if (requests)
        return 0;
    struct rq_helper_args args = {0};
    int err = rq_config_read_backend(&args.use_uring);
    if (err)
        return err;
    if (!rq_proc_is_single_threaded())
        return rq_fail(EBUSY, "the program has threads already; call rq_isolation_start() first in "
                              "main(), before any thread, queue or batch");
    if (!handles_forks && !(handles_forks = !pthread_atfork(NULL, NULL, forget_in_child)))
        return rq_fail(ENOMEM, "no memory to register a fork handler");
    free(shared_addresses.ranges);
    if ((err = explain(rq_mappings_list(&shared_addresses), "read /proc")))
        return err;
    args.slots = slots =
        mmap(NULL, SLOT_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return explain(-errno, "map memory");
    if ((err = start(args)))
        munmap(slots, SLOT_BYTES);
    return err;
}

bool rq_helper_is_started(void)
{
    return requests;
}

bool rq_helper_has_address(uintptr_t address)
{
    return rq_mappings_contain(&shared_addresses, address);
}

int rq_helper_request(const int *fds, size_t count)
{
    return rq_handover_send(requests, "", 1, fds, count);
}

struct rq_slot *rq_helper_slot(int slot)
{
    return &slots[slot];
}

void rq_helper_note_fds(int slot, struct rq_worker_fds fds)
{
    atomic_store(&worker_fds[slot][0], fds.control);
    atomic_store(&worker_fds[slot][1], fds.data);
    atomic_store(&worker_fds[slot][2], fds.output);
}
