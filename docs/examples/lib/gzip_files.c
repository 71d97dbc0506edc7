/* gzip_files.c - each file is a unit, whose output is one gzip member. */
#include "gzip_files.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    CHUNK = 32 * 1024
};

static int deflate_file(rq_unit *unit, z_stream *stream, int fd)
{
    unsigned char in[CHUNK], out[CHUNK];
    ssize_t size;
    do {
        size = read(fd, in, sizeof in);
        if (size < 0)
            return -errno;
        stream->next_in = in;
        stream->avail_in = (unsigned)size;
        do {
            stream->next_out = out;
            stream->avail_out = sizeof out;
            deflate(stream, size ? Z_NO_FLUSH : Z_FINISH);
            rq_unit_write(unit, out, sizeof out - stream->avail_out); /* its error fails the unit */
        } while (!stream->avail_out);
    } while (size);
    return 0;
}

static int gzip_file(rq_unit *unit, void *path)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY))
        return -ENOMEM;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int err = fd < 0 ? -errno : deflate_file(unit, &stream, fd);
    if (fd >= 0)
        close(fd);
    deflateEnd(&stream);
    return err ? rq_unit_fail(unit, err, "%s: %s", (const char *)path, strerror(-err)) : 0;
}

static void append(const char *bytes, size_t size, void *out)
{
    fwrite(bytes, 1, size, out);
}

bool gzip_files(char *const *paths, size_t count, FILE *out)
{
    rq_batch *batch;
    int err = rq_batch_create(&batch, &(rq_batch_opts){.name = "gzip",
                                                       .qos = rq_current_qos(),
                                                       .ordered = true,
                                                       .on_output = append,
                                                       .context = out});
    for (size_t i = 0; !err && i < count; i++)
        err = rq_batch_add(batch, gzip_file, paths[i], strlen(paths[i]) + 1, NULL);
    if (!err)
        err = rq_batch_wait(batch, RQ_FOREVER);
    if (err)
        rq_log("cannot compress: %s", rq_last_error());
    rq_batch_destroy(batch);
    return !err && !ferror(out);
}
