/* pin.c - hands out slots of fixed-file tables, and makes requests on them. */
#include "uring/pin.h"

#include "base/tuning.h"
#include "os/descriptor.h"
#include "uring/ring.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    /* Linux 6.8. Older kernels cannot give a pinned file back, and 6.1 lets go of it only a second
     * after the unpin, which would hold back the program's close(). */
    OP_FIXED_FD_INSTALL = 54,
    MOST_SLOTS = RQ_TUNED(16384, 16),
    CPU_SHARDS = 8 /* each costs a descriptor once it is used */
};

struct rq_pin_ring {
    struct io_uring uring;
    bool has_table;
    unsigned free_count;
    uint16_t free_slots[];
};

static atomic_bool kernel_is_too_old; /* a hint that saves asking again */

static bool is_recent(struct io_uring *uring)
{
    struct io_uring_probe *probe = io_uring_get_probe_ring(uring);
    bool has_install = probe && io_uring_opcode_supported(probe, OP_FIXED_FD_INSTALL);
    rq_store_relaxed(&kernel_is_too_old, probe && !has_install);
    io_uring_free_probe(probe);
    return has_install;
}

/* The functions that take a table are called with its lock held. */
static void close_ring(struct rq_pin_table *table)
{
    struct rq_pin_ring *ring = table->ring;
    table->ring = NULL;
    if (ring)
        io_uring_queue_exit(&ring->uring);
    free(ring);
}

/* A ring that gets no table stays open, because closing it would interrupt a task 20 ms later. */
static void open_ring(struct rq_pin_table *table)
{
    struct rlimit limit = {0}; /* the kernel allows no larger table */
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned slots = (unsigned)rq_min(limit.rlim_cur, MOST_SLOTS);
    struct rq_pin_ring *ring = malloc(sizeof *ring + slots * sizeof *ring->free_slots);
    int err = ring ? rq_uring_init(&ring->uring, 1, 0) : -ENOMEM;
    table->is_denied = err == -EPERM || err == -ENOSYS;
    if (err) {
        free(ring);
        return;
    }
    if (!is_recent(&ring->uring) || io_uring_register_files_sparse(&ring->uring, slots))
        slots = 0;
    ring->has_table = slots;
    for (ring->free_count = 0; ring->free_count < slots; ring->free_count++)
        ring->free_slots[ring->free_count] = (uint16_t)(slots - 1 - ring->free_count);
    table->ring = ring;
}

/* The program has installed a filter. Only closing the ring can let go of its files now. */
static int give_up(struct rq_pin_table *table)
{
    if (!table->releasers)
        close_ring(table);
    table->is_denied = true;
    return -ENOSYS;
}

void rq_pins_close(struct rq_pins *pins)
{
    for (size_t i = 0; i < RQ_PIN_TABLES; i++)
        close_ring(&pins->tables[i]);
}

static bool fill_slot(struct rq_pin_ring *ring, unsigned slot, int fd)
{
    return io_uring_register_files_update(&ring->uring, slot, &fd, 1) == 1;
}

struct rq_pin rq_pin_take(struct rq_pins *pins, int fd)
{
    struct rq_pin pin = {0};
    bool goes_on = !rq_load_relaxed(&kernel_is_too_old);
    for (size_t i = (unsigned)sched_getcpu() % CPU_SHARDS; goes_on && i < RQ_PIN_TABLES; i++) {
        struct rq_pin_table *table = &pins->tables[i];
        pthread_mutex_lock(&table->lock);
        if (!table->ring && !table->is_denied)
            open_ring(table);
        struct rq_pin_ring *ring = table->is_denied ? NULL : table->ring;
        goes_on = ring && ring->has_table && !ring->free_count;
        if (ring && ring->free_count && fill_slot(ring, ring->free_slots[ring->free_count - 1], fd))
            pin = (struct rq_pin){table, ring->free_slots[--ring->free_count]};
        pthread_mutex_unlock(&table->lock);
    }
    return pin;
}

void rq_pin_release(struct rq_pin *pin)
{
    struct rq_pin_table *table = pin->table;
    if (!table)
        return;
    pthread_mutex_lock(&table->lock);
    struct rq_pin_ring *ring = table->ring;
    table->releasers++;
    pthread_mutex_unlock(&table->lock);
    /* This may be the file's last close, which can linger. */
    bool is_cleared = ring && fill_slot(ring, pin->slot, -1);
    pthread_mutex_lock(&table->lock);
    table->releasers--;
    if (is_cleared && !table->is_denied)
        ring->free_slots[ring->free_count++] = (uint16_t)pin->slot;
    else
        give_up(table);
    pthread_mutex_unlock(&table->lock);
    pin->table = NULL;
}

static int complete(struct rq_pin_table *table, const struct io_uring_sqe *request)
{
    struct io_uring *uring = &table->ring->uring;
    struct io_uring_cqe *cqe;
    *io_uring_get_sqe(uring) = *request;
    int submitted;
    while ((submitted = io_uring_submit(uring)) == -EAGAIN) /* the kernel lacks memory */
        sched_yield();
    if (submitted != 1 || io_uring_peek_cqe(uring, &cqe))
        return give_up(table);
    int result = cqe->res;
    io_uring_cqe_seen(uring, cqe);
    return result;
}

static int request(const struct rq_pin *pin, int op, const void *buffer, size_t size, int flags)
{
    struct io_uring_sqe sqe = {.opcode = (uint8_t)op,
                               .flags = IOSQE_FIXED_FILE,
                               .fd = (int)pin->slot,
                               .addr = (uintptr_t)buffer,
                               .len = (unsigned)rq_min(size, INT_MAX),
                               .msg_flags = (unsigned)flags};
    pthread_mutex_lock(&pin->table->lock);
    int result = pin->table->ring && !pin->table->is_denied ? complete(pin->table, &sqe) : -ENOSYS;
    pthread_mutex_unlock(&pin->table->lock);
    return result;
}

int rq_pin_recv(const struct rq_pin *pin, void *buffer, size_t size, int flags)
{
    return request(pin, IORING_OP_RECV, buffer, size, flags);
}

int rq_pin_send(const struct rq_pin *pin, const void *buffer, size_t size, int flags)
{
    return request(pin, IORING_OP_SEND, buffer, size, flags);
}

int rq_pin_dup(const struct rq_pin *pin)
{
    int fd = request(pin, OP_FIXED_FD_INSTALL, NULL, 0, 0); /* it closes on exec */
    return fd < 0 ? fd : rq_descriptor_keep(fd);
}
