/* Reads of scattered blocks, from a nameless file beside the driver. Each block begins with its
 * offset. ../go/files.go is the counterpart. */
#include "servers/servers.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    BLOCKS = 4096
};

static struct {
    APART size_t count;
} checked[READERS];

int64_t block_offset(size_t number)
{
    return (int64_t)((number * UINT64_C(0x9E3779B97F4A7C15) >> 32) % BLOCKS * BLOCK_BYTES);
}

void check_block(size_t number, const void *block, int64_t result)
{
    require(result == BLOCK_BYTES, "a read returned %lld", (long long)result);
    require(*(const int64_t *)block == block_offset(number), "a read gave the wrong block");
    checked[number % READERS].count++;
}

static int make_file(void)
{
    char *self = realpath("/proc/self/exe", NULL), *path;
    require(self && asprintf(&path, "%s/blocks-XXXXXX", dirname(self)) > 0, "no path: %m");
    int fd = mkstemp(path);
    require(fd >= 0 && !unlink(path), "cannot make %s: %m", path);
    int64_t block[BLOCK_BYTES / sizeof(int64_t)] = {0};
    for (; block[0] < (int64_t)BLOCKS * BLOCK_BYTES; block[0] += BLOCK_BYTES)
        require(write(fd, block, sizeof block) == sizeof block, "cannot write: %m");
    require(!fsync(fd), "fsync: %m");
    free(path);
    free(self);
    return fd;
}

static struct stopwatch read_all(int fd, size_t count)
{
    struct stopwatch began = stopwatch_start();
    read_blocks(fd, count);
    for (size_t i = 0; i < READERS; i++)
        count -= checked[i].count;
    require(count == 0, "reads were lost or doubled");
    return began;
}

static void run_cached(size_t count)
{
    report_times(read_all(make_file(), count), count, 1);
}

static void run_direct(size_t count)
{
    int fd = make_file();
    if (fcntl(fd, F_SETFL, O_DIRECT))
        skip_row("the build directory's file system has no O_DIRECT");
    struct stopwatch began = read_all(fd, count);
    add_detail((double)(now() - began.time) / US / (double)count, "elapsed");
    report_mean((double)(process_cpu_time() - began.cpu) / US, count);
}

WORKLOADS = {{"cached", "ns/read", run_cached, 1000000},
             {"direct", "CPU-us/read", run_direct, 50000}};
