/* output_file.c - writes a draft beside the file, and renames it into place.
 *
 * Where that is not allowed, as in a read-only directory or for a file that is a mount point, the
 * finished draft is copied over the file once there is room for it. */
#include "os/output_file.h"

#include "os/descriptor.h"
#include "os/random.h"
#include "os/sigpipe.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static int duplicate(int fd)
{
    return rq_descriptor_keep(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

/* Return: the standard descriptor that writes to @path, or -1. */
static int standard_descriptor_of(const char *path)
{
    struct stat named, standard;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO && stat(path, &named) == 0; fd++)
        if (fstat(fd, &standard) == 0 && standard.st_dev == named.st_dev &&
            standard.st_ino == named.st_ino)
            return fd;
    return -1;
}

/* It follows symbolic links, so that the rename replaces the file and not a link to it. */
static void find_directory(struct rq_output_file *file, const char *path)
{
    char *real = realpath(path, NULL);
    if (!real)
        return;
    char *name = strrchr(real, '/') + 1;
    (void)snprintf(file->name, sizeof file->name, "%s", name);
    *name = '\0';
    file->dir = rq_descriptor_keep(open(real, O_PATH | O_DIRECTORY | O_CLOEXEC));
    free(real);
}

int rq_output_file_open(struct rq_output_file *file, const char *path)
{
    int standard = standard_descriptor_of(path);
    int fd = standard >= 0
                 ? duplicate(standard)
                 : rq_descriptor_keep(open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC, 0666));
    if (fd < 0)
        return fd;
    struct stat status;
    bool is_stream = standard >= 0 || fstat(fd, &status) || !S_ISREG(status.st_mode);
    if (!is_stream && flock(fd, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        close(fd);
        return -EBUSY;
    }
    *file = (struct rq_output_file){.fd = fd, .is_stream = is_stream, .dir = -1};
    if (!is_stream)
        find_directory(file, path);
    return 0;
}

void rq_output_file_close(struct rq_output_file *file)
{
    close(file->fd);
    if (file->dir >= 0)
        close(file->dir);
}

bool rq_output_file_is_empty(const struct rq_output_file *file)
{
    struct stat status;
    return !file->is_stream && fstat(file->fd, &status) == 0 && status.st_size == 0;
}

static int print_to(int fd, void (*print)(FILE *out))
{
    int copy = duplicate(fd);
    if (copy < 0)
        return copy;
    FILE *out = fdopen(copy, "w");
    if (!out) {
        close(copy);
        return -ENOMEM;
    }
    struct rq_sigpipe before = rq_sigpipe_block();
    print(out);
    bool failed = ferror(out);
    int err = fclose(out) ? -errno : failed ? -EIO : 0;
    rq_sigpipe_restore(before, err);
    return err;
}

static int copy_over(int fd, int draft)
{
    off_t size = lseek(draft, 0, SEEK_END);
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, size) && (errno == ENOSPC || errno == EDQUOT))
        return -errno;
    lseek(fd, 0, SEEK_SET);
    for (off_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(sendfile(fd, draft, &done, (size_t)(size - done)));
        if (count <= 0)
            return count ? -errno : -EIO;
    }
    return ftruncate(fd, size) ? -errno : 0;
}

/* The draft takes over the file's owner, mode and lock. Return: whether it is now the file. */
static bool move_into_place(struct rq_output_file *file, int draft, const char *draft_name)
{
    struct stat old, new;
    if (fstat(file->fd, &old) || fstat(draft, &new))
        return false;
    /* Only if need be: a filter against privileged calls kills on fchown(). */
    if ((old.st_uid != new.st_uid || old.st_gid != new.st_gid) && geteuid() == 0)
        (void)!fchown(draft, old.st_uid, old.st_gid);
    (void)fchmod(draft, old.st_mode & ACCESSPERMS);
    (void)flock(draft, LOCK_EX | LOCK_NB);
    if (renameat(file->dir, draft_name, file->dir, file->name))
        return false;
    /* The number stays the same, for a child that is forked meanwhile and closes it. */
    (void)dup3(draft, file->fd, O_CLOEXEC);
    return true;
}

int rq_output_file_replace(struct rq_output_file *file, void (*print)(FILE *out))
{
    if (file->is_stream)
        return print_to(file->fd, print);
    uint64_t unique = 0;
    (void)rq_random_fill(&unique, sizeof unique);
    char name[32];
    (void)snprintf(name, sizeof name, ".ringq-%016" PRIx64, unique);
    int made = openat(file->dir, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_beside = made >= 0;
    int draft = rq_descriptor_keep(is_beside ? made : memfd_create("ringq-draft", MFD_CLOEXEC));
    int err = draft < 0 ? draft : print_to(draft, print);
    if (!err && fdatasync(draft))
        err = -errno;
    if (!err && !(is_beside && move_into_place(file, draft, name)))
        err = copy_over(file->fd, draft);
    if (is_beside)
        unlinkat(file->dir, name, 0); /* unless it has been renamed */
    if (draft >= 0)
        close(draft);
    return err;
}
