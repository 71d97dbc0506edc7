/* checksum.c - sha256sum [--isolate] FILE..., from a batch */
#include <fcntl.h>
#include <nettle/sha2.h>
#include <ringq/ringq.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Return: 0 or a negative errno. */
static int hash(int fd, uint8_t digest[SHA256_DIGEST_SIZE])
{
    struct sha256_ctx sha;
    sha256_init(&sha);
    uint8_t buffer[64 * 1024];
    for (ssize_t size; (size = read(fd, buffer, sizeof buffer));) {
        if (size < 0)
            return -errno;
        sha256_update(&sha, (size_t)size, buffer);
    }
    sha256_digest(&sha, SHA256_DIGEST_SIZE, digest);
    return 0;
}

/* As sha256sum does, escape what would break the line, and say so with a backslash before it. */
static void print_line(rq_unit *unit, const uint8_t *digest, const char *path)
{
    static const char special[] = "\\\n\r", digits[] = "0123456789abcdef";
    char hex[2 * SHA256_DIGEST_SIZE + 1] = "";
    for (size_t i = 0; i < SHA256_DIGEST_SIZE; i++) {
        hex[2 * i] = digits[digest[i] / 16];
        hex[2 * i + 1] = digits[digest[i] % 16];
    }
    rq_unit_printf(unit, "%s%s  ", strpbrk(path, special) ? "\\" : "", hex);
    for (const char *at; (at = strpbrk(path, special)); path = at + 1)
        rq_unit_printf(unit, "%.*s\\%c", (int)(at - path), path,
                       "\\nr"[strchr(special, *at) - special]);
    rq_unit_printf(unit, "%s\n", path);
}

static int checksum(rq_unit *unit, void *args)
{
    const char *path = args;
    bool is_stdin = strcmp(path, "-") == 0;
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    uint8_t digest[SHA256_DIGEST_SIZE] = {0};
    int err = hash(fd, digest);
    if (!is_stdin)
        close(fd);
    if (!err)
        print_line(unit, digest, path);
    return err;
}

static int add(rq_batch *batch, const char *path)
{
    /* Two units must not read standard input at once. */
    if (strcmp(path, "-") == 0)
        rq_batch_wait(batch, RQ_FOREVER);
    return rq_batch_add_wait(batch, checksum, path, strlen(path) + 1, NULL, RQ_FOREVER);
}

int main(int argc, char **argv)
{
    /* In worker processes, a file that crashes the code that reads it would fail alone. */
    bool isolate = argc > 1 && strcmp(argv[1], "--isolate") == 0;
    argc -= isolate;
    argv += isolate;
    if (isolate && rq_isolation_start()) {
        fprintf(stderr, "checksum: %s\n", rq_last_error());
        return 1;
    }

    rq_batch *batch;
    int err = rq_batch_create(&batch, &(rq_batch_opts){.name = "checksum",
                                                       .isolate = isolate,
                                                       .ordered = true,
                                                       .capacity = 4096,
                                                       .progress_bar = argc > 2,
                                                       .watchdog_ns = RQ_FOREVER});
    if (!err && argc < 2)
        err = add(batch, "-");
    for (int i = 1; !err && i < argc; i++)
        err = add(batch, argv[i]);
    int failures = err ? err : rq_batch_wait(batch, RQ_FOREVER);
    if (failures < 0)
        fprintf(stderr, "checksum: %s\n", rq_last_error());

    for (rq_unit_outcome error = {0}; rq_batch_next_error(batch, &error);)
        fprintf(stderr, "checksum: %s: %s\n", (const char *)error.args, error.message);
    rq_batch_destroy(batch);
    return failures != 0;
}
