/* read_blocks() by hand: one thread keeps READERS reads in flight on a ring. */
#include "servers/servers.h"

#include <liburing.h>

static struct io_uring ring;
static _Alignas(BLOCK_BYTES) char blocks[READERS][BLOCK_BYTES];

static void start_read(int fd, size_t number)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    require(entry, "the ring is full");
    io_uring_prep_read(entry, fd, blocks[number % READERS], BLOCK_BYTES,
                       (uint64_t)block_offset(number));
    entry->user_data = number;
}

void read_blocks(int fd, size_t count)
{
    if (io_uring_queue_init(READERS, &ring,
                            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN))
        skip_row("io_uring is denied, or older than Linux 6.1");
    for (size_t i = 0; i < READERS && i < count; i++)
        start_read(fd, i);
    for (size_t left = count; left;) {
        io_uring_submit_and_wait(&ring, 1);
        for (struct io_uring_cqe *done;
             io_uring_cq_ready(&ring) && !io_uring_peek_cqe(&ring, &done); left--) {
            size_t number = done->user_data;
            check_block(number, blocks[number % READERS], done->res);
            io_uring_cqe_seen(&ring, done);
            if (number + READERS < count)
                start_read(fd, number + READERS);
        }
    }
}
