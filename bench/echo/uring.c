/* The echo server by hand, on liburing: multishot accept and receive, with provided buffers. */
#include "echo/loop.h"

#include <errno.h>
#include <liburing.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ENTRIES = 1024,
    BUFFERS = 512,
    STREAM_BUFFERS = 32
};

enum operation {
    ACCEPT,
    RECEIVE,
    SEND,
    CLOSE
};

static struct io_uring ring;
static struct io_uring_buf_ring *free_buffers;
static char *buffers;
static unsigned buffer_count;

/* @p number is a descriptor, or for SEND a buffer's. */
static struct io_uring_sqe *new_entry(enum operation operation, unsigned number)
{
    if (!io_uring_sq_space_left(&ring))
        io_uring_submit(&ring);
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
    require(entry, "the ring is full");
    entry->user_data = (uint64_t)operation << 32 | number;
    return entry;
}

static char *buffer_at(unsigned id)
{
    return buffers + id * echo_rules.buffer_bytes;
}

static void provide(unsigned id)
{
    io_uring_buf_ring_add(free_buffers, buffer_at(id), (unsigned)echo_rules.buffer_bytes,
                          (unsigned short)id, io_uring_buf_ring_mask(buffer_count), 0);
    io_uring_buf_ring_advance(free_buffers, 1);
}

static void start_accepting(int listener)
{
    io_uring_prep_multishot_accept(new_entry(ACCEPT, (unsigned)listener), listener, NULL, NULL, 0);
}

static void start_receiving(int fd)
{
    struct io_uring_sqe *entry = new_entry(RECEIVE, (unsigned)fd);
    io_uring_prep_recv_multishot(entry, fd, NULL, 0, 0);
    entry->flags |= IOSQE_BUFFER_SELECT;
    entry->buf_group = 0;
}

static void echo(int fd, unsigned id, size_t size)
{
    loop_note_activity(fd);
    if (echo_is_costly(buffer_at(id))) {
        loop_offload(fd, buffer_at(id), size);
        provide(id);
    } else {
        io_uring_prep_send(new_entry(SEND, id), fd, buffer_at(id), size,
                           MSG_WAITALL | MSG_NOSIGNAL);
    }
}

static void complete(const struct io_uring_cqe *done)
{
    int number = (int)(uint32_t)done->user_data;
    bool goes_on = done->flags & IORING_CQE_F_MORE;
    switch ((enum operation)(done->user_data >> 32)) {
    case ACCEPT:
        require(done->res >= 0, "cannot accept: %s", strerror(-done->res));
        start_receiving(done->res);
        if (!goes_on)
            start_accepting(number);
        break;
    case RECEIVE:
        if (done->res > 0)
            echo(number, done->flags >> IORING_CQE_BUFFER_SHIFT, (size_t)done->res);
        if (done->res <= 0 && done->res != -ENOBUFS) {
            loop_note_end(number);
            io_uring_prep_close(new_entry(CLOSE, 0), number);
        } else if (!goes_on) {
            start_receiving(number);
        }
        break;
    case SEND:
        provide((unsigned)number);
        break;
    case CLOSE:
        break;
    }
}

static void set_up(void)
{
    buffer_count = echo_rules.buffer_bytes == ECHO_STREAM_BYTES ? STREAM_BUFFERS : BUFFERS;
    buffers = allocate(buffer_count, echo_rules.buffer_bytes);
    free_buffers = mmap(NULL, buffer_count * sizeof(struct io_uring_buf), PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(free_buffers != MAP_FAILED, "mmap: %m");
    struct io_uring_buf_reg group = {.ring_addr = (uintptr_t)free_buffers,
                                     .ring_entries = buffer_count};
    if (io_uring_queue_init(ENTRIES, &ring,
                            IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN) ||
        io_uring_register_buf_ring(&ring, &group, 0))
        skip_row("io_uring is denied, or older than Linux 6.1");
    for (unsigned id = 0; id < buffer_count; id++)
        provide(id);
}

void loop_serve(int listener)
{
    set_up();
    start_accepting(listener);
    event_signal(&finished);
    for (;;) {
        struct io_uring_cqe *done;
        io_uring_submit_and_wait_timeout(&ring, &done, 1, &(struct __kernel_timespec){.tv_sec = 1},
                                         NULL);
        loop_tick();
        while (io_uring_cq_ready(&ring) && !io_uring_peek_cqe(&ring, &done)) {
            complete(done);
            io_uring_cqe_seen(&ring, done);
        }
    }
}
