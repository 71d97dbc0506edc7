/* groups.c - makes, enters and removes a process's cgroups.
 *
 * libcgroup creates them and writes their settings (group_settings.c). These steps are by hand:
 * - mkdir and "+cpu" on v2, where it writes to every ancestor, and so fails when delegated.
 * - Moves. It cannot move a whole process into a leaf. It moves a thread through stdio, whose
 *   process-wide lock a stuck task or a just-demoted worker could keep from every new worker.
 * - Removal. It either moves other processes out of the group, or calls a failure a success. */
#include "os/cgroup/groups.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "os/cgroup/group_settings.h"
#include "os/descriptor.h"
#include "os/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define RETRY_NS RQ_MS(1)
#define START_PATIENCE_NS RQ_SEC(1)
#define SUBTREE "cgroup.subtree_control"

static const char *threads_file(const struct rq_groups *groups)
{
    return rq_groups_are_v2(groups) ? "cgroup.threads" : "tasks";
}

static int open_dir(int parent, const char *name)
{
    return rq_descriptor_keep(openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

static bool file_has_word(int dir, const char *file, const char *word)
{
    char text[256];
    (void)rq_file_read(dir, file, text, sizeof text);
    return rq_has_word(text, " \n", word);
}

/* Whether a list of processes or threads names any of another process's, but for the companion. */
static bool lists_other_processes(const struct rq_groups *groups, int dir, const char *file)
{
    char text[4096], *end;
    (void)rq_file_read(dir, file, text, sizeof text);
    for (const char *line = text; *line; line = end + 1) {
        int id = (int)strtol(line, &end, 10); /* 0 if it is in another pid namespace */
        if (*end != '\n')
            break;
        if (!id || (id != groups->companion && tgkill(getpid(), id, 0) && getpgid(id) >= 0))
            return true;
    }
    return false;
}

/* Return: whether a leaf is left that only this process's threads keep in use. */
static bool remove_leaves(const struct rq_groups *groups, int top_dir)
{
    bool ours_remain = false;
    for (int i = 0; i < RQ_LEAVES; i++) {
        char path[RQ_SHORT_PATH];
        const char *name = groups->leaves[i].name;
        if (unlinkat(top_dir, name, AT_REMOVEDIR) && errno == EBUSY)
            ours_remain |= !lists_other_processes(groups, top_dir,
                                                  rq_path_join(path, name, threads_file(groups)));
    }
    return ours_remain;
}

/* A top that nobody has locked is no longer in use. Return: whether it was such a one. */
static bool clear_if_left_over(const struct rq_groups *groups, const char *name)
{
    int top = open_dir(groups->own_dir, name);
    if (top < 0)
        return false;
    bool left_over = flock(top, LOCK_EX | LOCK_NB) == 0;
    if (left_over) {
        if (rq_groups_are_v2(groups))
            (void)rq_file_write(top, SUBTREE, "-cpu");
        remove_leaves(groups, top);
        unlinkat(groups->own_dir, name, AT_REMOVEDIR);
    }
    close(top);
    return left_over;
}

/* Return: whether there were any. It runs at exit too, and opendir() would call malloc(). */
static bool clear_leftovers(const struct rq_groups *groups)
{
    bool found = false;
    _Alignas(struct dirent64) char entries[2048];
    lseek(groups->own_dir, 0, SEEK_SET);
    for (ssize_t size; (size = getdents64(groups->own_dir, entries, sizeof entries)) > 0;) {
        const struct dirent64 *entry;
        for (ssize_t at = 0; at < size; at += entry->d_reclen) {
            entry = (const struct dirent64 *)(void *)(entries + at);
            if (rq_cgroup_is_ringqs(entry->d_name))
                found |= clear_if_left_over(groups, entry->d_name);
        }
    }
    return found;
}

/* Only the root may both hold processes and give cpu to a child that is a domain. */
static int check_v2_domain(struct rq_groups *groups, bool had_leftovers)
{
    int own = groups->own_dir;
    if (faccessat(own, "cgroup.type", F_OK, 0)) {
        groups->keeps_cpu = file_has_word(own, SUBTREE, "cpu");
        return 0;
    }
    if (lists_other_processes(groups, own, "cgroup.procs"))
        return rq_failf(EBUSY, "other processes share the group %s", groups->own.path);
    /* A crash left "+cpu" behind, which turned the group threaded when this process joined it. */
    if (had_leftovers && file_has_word(own, "cgroup.type", "threaded"))
        (void)rq_file_write(own, SUBTREE, "-cpu");
    if (file_has_word(own, "cgroup.type", "threaded"))
        return rq_failf(EBUSY, "the group is already divided by threads: %s", groups->own.path);
    return 0;
}

static int prepare_own_group(struct rq_groups *groups)
{
    if (!rq_cgroup_locate(&groups->own))
        return rq_fail(ENOENT, "no mounted cgroup file system shows this process's group");
    if ((groups->own_dir = open_dir(AT_FDCWD, groups->own.path)) < 0)
        return rq_groups_explain(groups, -errno, "look");
    struct statfs mount; /* first, or a lack of permission would hide it */
    if (fstatfs(groups->own_dir, &mount) == 0 && (mount.f_flags & ST_RDONLY))
        return rq_groups_explain(groups, -EROFS, "make groups");
    if (rq_groups_are_v2(groups) && !file_has_word(groups->own_dir, "cgroup.controllers", "cpu"))
        return rq_failf(ENOENT, "the cpu controller is not enabled for %s", groups->own.path);
    /* Without access to cgroup.procs, the process could not move back at the end. */
    if (faccessat(groups->own_dir, ".", W_OK, AT_EACCESS) ||
        faccessat(groups->own_dir, "cgroup.procs", W_OK, AT_EACCESS))
        return rq_groups_explain(groups, -errno, "make groups");
    bool had_leftovers = clear_leftovers(groups);
    return rq_groups_are_v2(groups) ? check_v2_domain(groups, had_leftovers) : 0;
}

static int make_group(const struct rq_groups *groups, const char *leaf)
{
    if (!rq_groups_are_v2(groups))
        return rq_libcgroup_write(groups, leaf, NULL, NULL);
    char path[RQ_SHORT_PATH];
    if (mkdirat(groups->own_dir, rq_path_join(path, groups->top_name, leaf), 0755) &&
        errno != EEXIST)
        return -errno;
    return *leaf ? rq_libcgroup_write(groups, leaf, "cgroup.type", "threaded") : 0;
}

/* Until it is locked, a process that starts alongside may clear it as a leftover. */
static int claim_top(struct rq_groups *groups)
{
    for (uint64_t deadline = rq_after(START_PATIENCE_NS);; rq_nap(RETRY_NS)) {
        int err = make_group(groups, "");
        if (err && err != -ENOENT)
            return err;
        int top = open_dir(groups->own_dir, groups->top_name);
        if (top >= 0 && flock(top, LOCK_EX | LOCK_NB) == 0 &&
            faccessat(top, "cgroup.procs", F_OK, 0) == 0) {
            groups->top_dir = top;
            return 0;
        }
        err = -errno;
        if (top >= 0)
            close(top);
        if (rq_has_passed(deadline))
            return err;
    }
}

static int open_threads_file(int dir, const char *path, int *threads_fd)
{
    *threads_fd = rq_descriptor_keep(openat(dir, path, O_WRONLY | O_CLOEXEC));
    return *threads_fd < 0 ? *threads_fd : 0;
}

static int make_groups(struct rq_groups *groups)
{
    char path[RQ_SHORT_PATH];
    int err = claim_top(groups);
    for (struct rq_leaf *leaf = groups->leaves; !err && leaf < groups->leaves + RQ_LEAVES; leaf++)
        if (!(err = make_group(groups, leaf->name)))
            err = open_threads_file(groups->top_dir,
                                    rq_path_join(path, leaf->name, threads_file(groups)),
                                    &leaf->threads_fd);
    if (err)
        return err;
    if (!rq_groups_are_v2(groups))
        return open_threads_file(groups->own_dir, "tasks", &groups->child_threads_fd);
    /* While the own group gives cpu to its children it takes no process. */
    return open_threads_file(groups->top_dir,
                             rq_path_join(path, groups->leaves[0].name, "cgroup.threads"),
                             &groups->child_threads_fd);
}

/* The own group has to be empty, and a move leaves behind the threads that are ending. */
static int give_cpu_to_children(const struct rq_groups *groups)
{
    int own_dir = groups->own_dir;
    for (uint64_t deadline = rq_after(START_PATIENCE_NS);; rq_nap(RETRY_NS)) {
        int err = rq_file_write(own_dir, SUBTREE, "+cpu");
        if (err != -EBUSY || lists_other_processes(groups, own_dir, "cgroup.procs") ||
            rq_has_passed(deadline))
            return err;
    }
}

/* Move this process, and its companion if that still lives. */
static int move_process(const struct rq_groups *groups, int dir, const char *procs_file)
{
    char pid[16];
    (void)snprintf(pid, sizeof pid, "%d", groups->companion);
    int err = rq_file_write(dir, procs_file, "0");
    if (!err && groups->companion)
        (void)rq_file_write(dir, procs_file, pid);
    return err;
}

static int move_in(struct rq_groups *groups)
{
    char path[RQ_SHORT_PATH];
    int err = move_process(groups, groups->top_dir,
                           rq_path_join(path, groups->leaves[0].name, "cgroup.procs"));
    groups->entered = !err;
    if (err || !rq_groups_are_v2(groups))
        return rq_groups_explain(groups, err, "move the process");
    if (!(err = give_cpu_to_children(groups)))
        err = rq_file_write(groups->top_dir, SUBTREE, "+cpu");
    return rq_groups_explain(groups, err, "enable the cpu controller");
}

static int build(struct rq_groups *groups)
{
    int err;
    if ((err = prepare_own_group(groups)) || (err = rq_libcgroup_start(groups)) ||
        (err = rq_groups_explain(groups, make_groups(groups), "make groups")) ||
        (err = move_in(groups)))
        return err;
    err = rq_libcgroup_write_weight(groups, "", groups->top_weight);
    for (int i = 0; !err && i < RQ_LEAVES; i++)
        err = rq_groups_set_weight(groups, i, groups->leaves[i].weight);
    return err;
}

int rq_groups_create(struct rq_groups *groups)
{
    groups->pid = getpid();
    (void)snprintf(groups->top_name, sizeof groups->top_name, RQ_CGROUP_PREFIX "%d", groups->pid);
    groups->entered = groups->keeps_cpu = false;
    groups->own_dir = groups->top_dir = groups->child_threads_fd = -1;
    for (int i = 0; i < RQ_LEAVES; i++)
        groups->leaves[i].threads_fd = -1;

    int err = build(groups);
    if (err) {
        rq_groups_remove(groups, 0);
        rq_groups_close(groups);
    }
    return err;
}

/* "0" names the caller, for which Linux 6.0 and later skip a wait of 10 ms or more. */
static int move_caller_to(int threads_fd)
{
    return write(threads_fd, "0", 1) < 0 ? -errno : 0;
}

int rq_groups_enter(const struct rq_groups *groups, int leaf)
{
    return move_caller_to(groups->leaves[leaf].threads_fd);
}

int rq_groups_admit(const struct rq_groups *groups, int leaf, int pid)
{
    char text[16];
    int length = snprintf(text, sizeof text, "%d", pid);
    return write(groups->leaves[leaf].threads_fd, text, (size_t)length) < 0 ? -errno : 0;
}

static void move_out(const struct rq_groups *groups)
{
    if (rq_groups_are_v2(groups)) {
        (void)rq_file_write(groups->top_dir, SUBTREE, "-cpu");
        if (!groups->keeps_cpu) /* the kernel refuses this while another process's top needs it */
            (void)rq_file_write(groups->own_dir, SUBTREE, "-cpu");
    }
    if (move_process(groups, groups->own_dir, "cgroup.procs"))
        (void)move_process(groups, groups->top_dir, "cgroup.procs");
}

void rq_groups_remove(const struct rq_groups *groups, uint64_t patience_ns)
{
    if (groups->top_dir < 0 || groups->pid != getpid())
        return;
    clear_leftovers(groups); /* such as a child's, which could not move out while ours stood */
    /* A thread stays in its group for a while after it is joined, and a new one may just enter. */
    for (uint64_t deadline = rq_after(patience_ns);; rq_nap(RETRY_NS)) {
        if (groups->entered)
            move_out(groups);
        if (!remove_leaves(groups, groups->top_dir) || rq_has_passed(deadline))
            break;
    }
    unlinkat(groups->own_dir, groups->top_name, AT_REMOVEDIR);
}

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

void rq_groups_close(struct rq_groups *groups)
{
    for (int i = 0; i < RQ_LEAVES; i++)
        close_if_open(&groups->leaves[i].threads_fd);
    close_if_open(&groups->child_threads_fd);
    close_if_open(&groups->top_dir);
    close_if_open(&groups->own_dir);
}

void rq_groups_forget(struct rq_groups *groups)
{
    (void)move_caller_to(groups->child_threads_fd);
    rq_groups_close(groups);
}
