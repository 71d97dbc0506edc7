/* arena.h - runs a test alone in a new cgroup, "own", inside another new one, its parent.
 *
 * Both are made below the tests' own group on v1. On v2 they are made below RINGQ_TEST_CGROUP, a
 * writable group that gives cpu and cpuset to its children. Paths here are relative to "own". */
#ifndef TESTS_ARENA_H
#define TESTS_ARENA_H

#include "priority/standing.h"

/** In place of ringq_test(). Whatever groups are left are removed afterwards. */
#define cgroup_test(body)                                       \
    {                                                           \
#body, run_in_arena, NULL, remove_arena, (void *)(body) \
    }
void run_in_arena(void **body);
int remove_arena(void **unused);

struct text {
    char text[256];
};

bool is_v2(void);
void require_v2(void);

/** Become an ordinary user, who owns "own" as a delegated service does, or who may not write it. */
void become_delegate(void);
void become_outsider(void);

void make_group(const char *path);
bool group_exists(const char *path);
int count_child_groups(void);

/** Without the last newline. */
struct text read_setting(const char *group, const char *file);
void write_setting(const char *group, const char *file, const char *value);

/** Move a process. */
void place(int pid, const char *group);

void set_quota(const char *group, int quota_us, int period_us);

/** The path of one of the groups that ringq makes for a process; "" is the one above the rest. */
struct text ringq_group(int pid, const char *name);

/** The group of a thread or process; "." is "own". */
struct text group_of(int tid);

/** Assert that a thread is in that one of this process's groups. */
#define assert_in_group(tid, name) \
    assert_string_equal(group_of(tid).text, ringq_group(getpid(), name).text)

/** Assert the weight of one of this process's groups, given on v2's scale. */
void assert_weight(const char *name, int weight);

/** Fork a process that only sleeps, and return once it does. */
int start_sleeper(void);
void end_process(int pid);

#endif
