/* group_settings.c - writes groups' settings through libcgroup, and reads their weights back. */
#include "os/cgroup/group_settings.h"

#include "os/proc.h"

#include <stdlib.h>
#include <string.h>
#if RQ_HAS_LIBCGROUP
#include <libcgroup.h>
#endif

enum {
    USUAL_WEIGHT = 100,
    USUAL_SHARES = 1024
};

static const char *weight_file(const struct rq_groups *groups)
{
    return rq_groups_are_v2(groups) ? "cpu.weight" : "cpu.shares";
}

#if RQ_HAS_LIBCGROUP

static void discard_message(void *unused, int level, const char *format, va_list args)
{
    (void)unused, (void)level, (void)format, (void)args;
}

int rq_libcgroup_start(const struct rq_groups *groups)
{
    static bool started; /* a second cgroup_init() would race with the library's other users */
    if (!started) {
        cgroup_set_logger(discard_message, CGROUP_LOG_ERROR, NULL); /* its own writes to stdout */
        int code = cgroup_init();
        if (code)
            return rq_failf(ENOENT, "libcgroup cannot start: %s", cgroup_strerror(code));
        started = true;
    }
    char *mount = NULL;
    size_t length = groups->own.mount_length;
    bool agrees = cgroup_get_subsys_mount_point("cpu", &mount) == 0 && strlen(mount) == length &&
                  memcmp(mount, groups->own.path, length) == 0;
    free(mount);
    return agrees ? 0
                  : rq_failf(ENOENT, "libcgroup does not find the cpu controller at %.*s",
                             (int)length, groups->own.path);
}

int rq_libcgroup_write(const struct rq_groups *groups, const char *leaf, const char *file,
                       const char *value)
{
    char name[PATH_MAX];
    if (snprintf(name, sizeof name, "%s/%s/%s", groups->own.path + groups->own.mount_length,
                 groups->top_name, leaf) >= (int)sizeof name)
        return -ENAMETOOLONG;
    struct cgroup *group = cgroup_new_cgroup(name);
    struct cgroup_controller *cpu = group ? cgroup_add_controller(group, "cpu") : NULL;
    int err = -ENOMEM;
    if (cpu && (!file || cgroup_add_value_string(cpu, file, value) == 0)) {
        errno = 0; /* cgroup_get_last_errno() can be stale */
        int code = file ? cgroup_modify_cgroup(group) : cgroup_create_cgroup(group, 1);
        err = !code ? 0 : errno ? -errno : -EIO;
    }
    cgroup_free(&group);
    return err;
}

#else

int rq_libcgroup_start(const struct rq_groups *groups)
{
    (void)groups;
    return rq_fail(ENOTSUP, RQ_NO_LIBCGROUP);
}

int rq_libcgroup_write(const struct rq_groups *groups, const char *leaf, const char *file,
                       const char *value)
{
    (void)leaf, (void)file, (void)value;
    return rq_libcgroup_start(groups);
}

#endif

static void format_weight(const struct rq_groups *groups, int weight, char value[16])
{
    (void)snprintf(value, 16, "%d",
                   rq_groups_are_v2(groups)
                       ? weight
                       : (weight * USUAL_SHARES + USUAL_WEIGHT / 2) / USUAL_WEIGHT);
}

int rq_groups_write_weight(const struct rq_groups *groups, int leaf, int weight)
{
    char path[RQ_SHORT_PATH], value[16];
    format_weight(groups, weight, value);
    return rq_file_write(groups->top_dir,
                         rq_path_join(path, groups->leaves[leaf].name, weight_file(groups)), value);
}

int rq_libcgroup_write_weight(const struct rq_groups *groups, const char *leaf, int weight)
{
    char value[16];
    format_weight(groups, weight, value);
    return rq_groups_explain(groups, rq_libcgroup_write(groups, leaf, weight_file(groups), value),
                             "set a weight");
}

int rq_groups_set_weight(const struct rq_groups *groups, int leaf, int weight)
{
    return rq_libcgroup_write_weight(groups, groups->leaves[leaf].name, weight);
}

int rq_groups_weight(const struct rq_groups *groups, int leaf)
{
    char path[RQ_SHORT_PATH], text[16];
    (void)rq_file_read(groups->top_dir,
                       rq_path_join(path, groups->leaves[leaf].name, weight_file(groups)), text,
                       sizeof text);
    int value = (int)strtol(text, NULL, 10);
    return rq_groups_are_v2(groups) ? value
                                    : (value * USUAL_WEIGHT + USUAL_SHARES / 2) / USUAL_SHARES;
}

void rq_groups_set_idle(const struct rq_groups *groups, int leaf, bool is_idle)
{
    char path[RQ_SHORT_PATH];
    (void)rq_file_write(groups->top_dir, rq_path_join(path, groups->leaves[leaf].name, "cpu.idle"),
                        is_idle ? "1" : "0");
}
