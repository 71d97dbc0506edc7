/* arena.c - cgroups for tests, read and written without ringq or libcgroup. */
#include "priority/arena.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define V1_MOUNT "/sys/fs/cgroup/cpu"

enum {
    NOBODY = 65534
};

static char parent[PATH_MAX]; /* "" while there is no arena */

bool is_v2(void)
{
    return access(V1_MOUNT "/cpu.shares", F_OK) != 0;
}

void require_v2(void)
{
    if (!is_v2())
        leave_to_the_vm("the cpu controller is on cgroup v1");
}

static struct text membership(int tid)
{
    char all[4096] = "\n";
    assert_true(read_proc(all + 1, sizeof all - 1, "/proc/%d/cgroup", tid));
    const char *line = strstr(all, is_v2() ? "\n0::" : ":cpu:");
    line = line ? line : strstr(all, ":cpu,cpuacct:");
    assert_non_null(line);
    const char *path = line + strcspn(line, "/");
    struct text group;
    (void)snprintf(group.text, sizeof group.text, "%.*s", (int)strcspn(path, "\n"), path);
    return group;
}

/* The test's process works from inside "own", which is what makes the paths relative. */
static void enter_and_run(void *body)
{
    assert_int_equal(chdir(parent), 0);
    if (is_v2())
        write_setting(".", "cgroup.subtree_control", "+cpu");
    make_group("own");
    assert_int_equal(chdir("own"), 0);
    place(getpid(), ".");
    unsetenv("RINGQ_CGROUP");
    ((void (*)(void))body)();
    assert_ok(rq_stop(patiently()));
}

void run_in_arena(void **body)
{
    const char *base = getenv("RINGQ_TEST_CGROUP");
    if (is_v2() && !base)
        leave_to_the_vm("RINGQ_TEST_CGROUP names no group to work in");
    /* The space and the quote are for ringq to cope with. */
    (void)snprintf(parent, sizeof parent, "%s%s/ringq \"test\" %d", base ? base : V1_MOUNT,
                   base ? "" : membership(getpid()).text, getpid());
    if (mkdir(parent, 0755)) {
        parent[0] = '\0';
        skip_because("this process may not create cgroups");
    }
    run_in_child(enter_and_run, *body);
}

static int remove_if_group(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)walk;
    return type == FTW_DP ? rmdir(path) : 0;
}

int remove_arena(void **unused)
{
    (void)unused;
    if (!parent[0])
        return 0;
    char own[sizeof parent + sizeof "/own"];
    (void)snprintf(own, sizeof own, "%s/own", parent);
    chmod(own, 0755); /* after become_outsider() */
    WAIT_UNTIL(nftw(parent, remove_if_group, 8, FTW_DEPTH | FTW_PHYS) == 0);
    parent[0] = '\0';
    return 0;
}

void become_delegate(void)
{
    static const char *const v1_files[] = {".", "cgroup.procs", "tasks", NULL};
    static const char *const v2_files[] = {".", "cgroup.procs", "cgroup.threads",
                                           "cgroup.subtree_control", NULL};
    for (const char *const *file = is_v2() ? v2_files : v1_files; geteuid() == 0 && *file; file++)
        assert_int_equal(chown(*file, NOBODY, NOBODY), 0);
    drop_privileges();
}

void become_outsider(void)
{
    assert_int_equal(chmod(".", 0555), 0);
    drop_privileges();
}

void make_group(const char *path)
{
    assert_int_equal(mkdir(path, 0755), 0);
}

bool group_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

int count_child_groups(void)
{
    struct stat info;
    assert_int_equal(stat(".", &info), 0);
    return (int)info.st_nlink - 2;
}

struct text read_setting(const char *group, const char *file)
{
    struct text value;
    if (!read_proc(value.text, sizeof value.text, "%s/%s", group, file))
        give_up("cannot read %s/%s", group, file);
    char *newline = strrchr(value.text, '\n');
    if (newline)
        *newline = '\0';
    return value;
}

void write_setting(const char *group, const char *file, const char *value)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", group, file);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        give_up("cannot write %s to %s: %s", value, path, strerror(errno));
    close(fd);
}

static struct text number(int value)
{
    struct text digits;
    (void)snprintf(digits.text, sizeof digits.text, "%d", value);
    return digits;
}

void place(int pid, const char *group)
{
    write_setting(group, "cgroup.procs", number(pid).text);
}

void set_quota(const char *group, int quota_us, int period_us)
{
    char both[32];
    (void)snprintf(both, sizeof both, "%d %d", quota_us, period_us);
    if (is_v2()) {
        write_setting(group, "cpu.max", both);
    } else {
        write_setting(group, "cpu.cfs_period_us", number(period_us).text);
        write_setting(group, "cpu.cfs_quota_us", number(quota_us).text);
    }
}

struct text ringq_group(int pid, const char *name)
{
    struct text path;
    (void)snprintf(path.text, sizeof path.text, "./ringq-pid-%d%s%s", pid, *name ? "/" : "", name);
    return path;
}

struct text group_of(int tid)
{
    struct text whole = membership(tid), relative;
    const char *own = strstr(whole.text, strrchr(parent, '/'));
    if (!own || !(own = strstr(own, "/own")))
        return whole;
    (void)snprintf(relative.text, sizeof relative.text, ".%s", own + strlen("/own"));
    return relative;
}

void assert_weight(const char *name, int weight)
{
    struct text value =
        read_setting(ringq_group(getpid(), name).text, is_v2() ? "cpu.weight" : "cpu.shares");
    assert_string_equal(value.text, number(is_v2() ? weight : (weight * 1024 + 50) / 100).text);
}

int start_sleeper(void)
{
    int ready[2];
    assert_int_equal(pipe(ready), 0);
    int pid = fork();
    assert_true(pid >= 0);
    close(ready[1]);
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sleep(120);
        _exit(EXIT_FAILURE);
    }
    assert_int_equal(read(ready[0], &(char){0}, 1), 0);
    close(ready[0]);
    return pid;
}

void end_process(int pid)
{
    assert_int_equal(kill(pid, SIGKILL), 0);
    assert_int_equal(waitpid(pid, NULL, 0), pid);
}
