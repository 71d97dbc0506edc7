/* identity.c - compares threads' credentials. Only /proc shows another thread's. */
#include "os/identity.h"

#include "base/compiler.h"
#include "base/error.h"
#include "os/proc.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <ringq/memory.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Room for the longest list of groups. Only the pages in use are touched. */
enum {
    STATUS_BYTES = 11 * NGROUPS_MAX + 16384
};

static bool lines_match(const char *a, const char *b, const char *key)
{
    a = strstr(a, key);
    b = strstr(b, key);
    return a && b && strncmp(a, b, strcspn(a + 1, "\n") + 2) == 0;
}

int rq_identity_check_is_main(void)
{
    static const char *const keys[] = {"\nUid:", "\nGid:", "\nGroups:", "\nCapEff:"};
    if (gettid() == getpid())
        return 0;
    char *mine = rq_alloc((size_t)2 * STATUS_BYTES);
    if (!mine)
        return rq_fail(ENOMEM, "no memory to start the runtime");
    char *mains = mine + STATUS_BYTES;
    int err = rq_proc_read(gettid(), "status", mine, STATUS_BYTES);
    if (!err)
        err = rq_proc_read(getpid(), "status", mains, STATUS_BYTES);
    if (err)
        rq_set_errorf("cannot compare this thread's identity with the main thread's (/proc: %s); "
                      "create the first queue on the main thread",
                      rq_errno_text(-err));
    /* A main thread that has ended keeps the ids that it had, whatever the process did since. */
    for (size_t i = 0; !err && !strstr(mains, "\nState:\tZ") && i < RQ_COUNT(keys); i++)
        if (!lines_match(mine, mains, keys[i]))
            err = rq_fail(EPERM, "this thread's identity is not the main thread's, and the runtime "
                                 "would inherit it; create the first queue on another thread");
    rq_free(mine);
    return err;
}

/* A main thread that has ended keeps the ids that it had, so this goes on to the next. */
static int read_live_status(int process, char *status)
{
    int fd = openat(process, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC), err = -ESRCH;
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    if (!threads) {
        err = -errno;
        if (fd >= 0)
            close(fd);
        return err;
    }
    for (const struct dirent *entry; err && (entry = readdir(threads));) {
        char path[NAME_MAX + sizeof "/status"];
        (void)snprintf(path, sizeof path, "%s/status", entry->d_name);
        if (*entry->d_name != '.' && !rq_file_read(dirfd(threads), path, status, STATUS_BYTES) &&
            !strstr(status, "\nState:\tZ"))
            err = 0;
    }
    closedir(threads);
    return err;
}

static char *value_of(char *status, const char *key)
{
    return strstr(status, key) + strlen(key);
}

static struct rq_ids parse_ids(char *text)
{
    id_t ids[4];
    for (size_t i = 0; i < RQ_COUNT(ids); i++)
        ids[i] = (id_t)strtoul(text, &text, 10);
    return (struct rq_ids){ids[0], ids[1], ids[2], ids[3]};
}

static int parse_status(char *status, struct rq_credentials **out)
{
    static const char *const keys[] = {
        "\nUid:", "\nGid:", "\nGroups:", "\nCapInh:", "\nCapPrm:", "\nCapEff:"};
    for (size_t i = 0; i < RQ_COUNT(keys); i++)
        if (!strstr(status, keys[i]))
            return -ENOTSUP;
    char *groups = value_of(status, "\nGroups:");
    size_t most_groups = strcspn(groups, "\n") / 2;
    struct rq_credentials *new = *out = rq_alloc(sizeof *new + most_groups * sizeof(gid_t));
    if (!new)
        return -ENOMEM;
    *new = (struct rq_credentials){
        .user = parse_ids(value_of(status, "\nUid:")),
        .group = parse_ids(value_of(status, "\nGid:")),
        .inheritable_caps = strtoull(value_of(status, "\nCapInh:"), NULL, 16),
        .permitted_caps = strtoull(value_of(status, "\nCapPrm:"), NULL, 16),
        .effective_caps = strtoull(value_of(status, "\nCapEff:"), NULL, 16)};
    for (char *end;; groups = end) { /* the next line begins with a letter */
        gid_t group = (gid_t)strtoul(groups, &end, 10);
        if (end == groups)
            return 0;
        new->groups[new->group_count++] = group;
    }
}

static int read_once(int process, struct rq_credentials **out)
{
    char *status = rq_alloc(STATUS_BYTES);
    int err = status ? read_live_status(process, status) : -ENOMEM;
    if (!err)
        err = parse_status(status, out);
    rq_free(status);
    return err;
}

/* The kernel reads the ids and the capabilities at different moments, so across a setuid() it can
 * show root with none. Such a reading does not come twice running. */
int rq_identity_read(int process, struct rq_credentials **out)
{
    struct rq_credentials *earlier = NULL, *later = NULL;
    int err;
    do {
        rq_credentials_release(earlier);
        earlier = later;
        later = NULL;
        err = read_once(process, &later);
    } while (!err && !(earlier && rq_credentials_same(earlier, later)));
    rq_credentials_release(earlier);
    *out = later;
    return err;
}
