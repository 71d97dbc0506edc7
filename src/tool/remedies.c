/* remedies.c - the systemd, container or host setting for each limit in a status. */
#include "remedies.h"

#include <stdio.h>
#include <unistd.h>

#define SET(text, ...) ((void)snprintf(text, sizeof(text), __VA_ARGS__))
#define URING_CALLS "io_uring_setup io_uring_enter io_uring_register"

static struct limit *add(struct limits *limits, const char *topic, const char *cause)
{
    struct limit *limit = &limits->list[limits->count++];
    limit->topic = topic;
    SET(limit->cause, "%s", cause);
    return limit;
}

static void advise(struct limit *limit, const char *systemd, const char *container,
                   const char *host)
{
    SET(limit->remedies[SYSTEMD], "%s", systemd);
    SET(limit->remedies[CONTAINER], "%s", container);
    SET(limit->remedies[HOST], "%s", host);
}

static bool sysctl_disables_uring(void)
{
    FILE *file = fopen("/proc/sys/kernel/io_uring_disabled", "re");
    if (!file)
        return false;
    int first = fgetc(file);
    (void)fclose(file);
    return first != '0';
}

static void advise_on_backend(struct limit *limit, int error)
{
    if (!error)
        advise(limit, "Environment=RINGQ_BACKEND=auto", "--env RINGQ_BACKEND=auto", "");
    else if (error == ENOMEM)
        advise(limit, "LimitMEMLOCK=infinity", "--ulimit memlock=-1", "");
    else if (error == EMFILE || error == ENFILE)
        advise(limit, "LimitNOFILE=65536", "--ulimit nofile=65536",
               error == ENFILE ? "a higher sysctl fs.file-max" : "ulimit -n 65536");
    else if (error == EINVAL)
        advise(limit, "", "", "Linux 6.1 or later");
    else if (error == EPERM && sysctl_disables_uring())
        advise(limit, "", "", "sysctl kernel.io_uring_disabled=0");
    else
        advise(limit, "SystemCallFilter=" URING_CALLS " (after the unit's other filter lines)",
               "--security-opt seccomp=FILE (the default profile, and also " URING_CALLS ")",
               error == ENOSYS ? "a kernel with CONFIG_IO_URING" : "");
}

static void check_affinity(struct limits *limits, const rq_status *status)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    if (status->affinity_cpus >= online)
        return;
    struct limit *limit = add(limits, "affinity", "");
    SET(limit->cause, "the process may run on %d of %ld CPUs", status->affinity_cpus, online);
    SET(limit->remedies[SYSTEMD], "CPUAffinity=0-%ld and AllowedCPUs=0-%ld", online - 1,
        online - 1);
    SET(limit->remedies[CONTAINER], "--cpuset-cpus=0-%ld", online - 1);
}

static void advise_on_nice(struct limit *limit, const rq_status *status)
{
    int wanted = status->classes[RQ_QOS_USER_INTERACTIVE].wanted_nice;
    if (wanted >= status->best_nice) {
        advise(limit, "Nice=0", "", "start the program without nice(1)");
        return;
    }
    /* With a sign systemd reads a nice value; the limit itself counts down from 20. */
    SET(limit->remedies[SYSTEMD], "LimitNICE=%+d", wanted);
    SET(limit->remedies[CONTAINER], "--ulimit nice=%d", 20 - wanted);
    SET(limit->remedies[HOST], "\"USER - nice %d\" in /etc/security/limits.conf", wanted);
}

static void advise_on_weights(struct limit *limit, int error)
{
    static const char writable[] = "--security-opt writable-cgroups=true (Docker 28), or "
                                   "--security-opt unmask=/sys/fs/cgroup (Podman); run as its root";
    if (!error)
        advise(limit, "Environment=RINGQ_CGROUP=on and Delegate=cpu", "--env RINGQ_CGROUP=on", "");
    else if (error == ENOTSUP)
        advise(limit, "", "", "build ringq with -Dlibcgroup=enabled");
    else if (error == EROFS)
        advise(limit, "ProtectControlGroups=no and Delegate=cpu", writable, "");
    else if (error == EBUSY)
        advise(limit, "Delegate=cpu, and an ExecStart= that leaves no wrapper process behind",
               "--init=false, and an ENTRYPOINT in exec form",
               "systemd-run --scope -p Delegate=cpu PROGRAM");
    else
        advise(limit, "Delegate=cpu", writable, "");
}

struct limits find_limits(const rq_status *status)
{
    struct limits limits = {0};
    if (status->backend == RQ_BACKEND_POLL)
        advise_on_backend(add(&limits, "backend", status->backend_note), status->uring_error);
    if (*status->cpus_note)
        advise(add(&limits, "quota", status->cpus_note),
               "CPUQuota= (empty, in the unit and in its slices)",
               "--cpus=0; in Kubernetes, no resources.limits.cpu", "");
    check_affinity(&limits, status);
    if (*status->nice_note)
        advise_on_nice(add(&limits, "nice", status->nice_note), status);
    if (*status->inheritance_note)
        advise_on_nice(add(&limits, "inheritance", status->inheritance_note), status);
    if (*status->slice_note)
        advise(add(&limits, "slice", status->slice_note),
               "SystemCallFilter=sched_setattr sched_getattr (only after other filter lines)", "",
               "Linux 6.12 or later");
    if (*status->cgroup_note)
        advise_on_weights(add(&limits, "weights", status->cgroup_note), status->cgroup_error);
    if (*status->backtrace_note)
        advise(add(&limits, "backtraces", status->backtrace_note), "", "",
               "build ringq with -Dlibdw=enabled");
    return limits;
}
