/* batch_replies.c - fuzzes the reader of a worker's replies, alone and inside a batch. */
#include "batch/isolation/reply.h"
#include "batch_support.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_PART = 64,
    MOST_BYTES = sizeof(struct rq_reply_header) + sizeof(struct rq_stack_copy) + 4096
};

struct sample {
    _Alignas(8) unsigned char bytes[MOST_BYTES];
    size_t size, args_size;
    uint64_t ticket;
};

static void fill(struct rng *rng, unsigned char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        bytes[i] = (unsigned char)rng_next(rng);
}

static void make_sound(struct rng *rng, struct sample *sample, uint32_t kind)
{
    struct rq_reply_header header = {
        .ticket = sample->ticket, .kind = kind, .status = (int32_t)rng_next(rng)};
    size_t stack_size = rng_below(rng, MOST_PART * 8);
    if (kind == RQ_REPLY_DYING) {
        header.result_size = sizeof(struct rq_stack_copy) + stack_size;
    } else {
        header.args_size = (uint32_t)sample->args_size;
        header.message_size = rng_below(rng, MOST_PART);
        header.result_size = rng_below(rng, MOST_PART);
    }
    sample->size = sizeof header + header.args_size + header.message_size + header.result_size;
    fill(rng, sample->bytes, sample->size);
    memcpy(sample->bytes, &header, sizeof header);
    if (kind == RQ_REPLY_DYING)
        memcpy(sample->bytes + sizeof header + offsetof(struct rq_stack_copy, size), &stack_size,
               sizeof stack_size);
}

static void mutate(struct rng *rng, struct sample *sample)
{
    static const uint64_t edges[] = {0,
                                     1,
                                     UINT32_MAX,
                                     INT32_MAX,
                                     UINT64_MAX,
                                     UINT64_MAX - 31,
                                     RQ_ISOLATED_BYTES_MAX + 1,
                                     RQ_ISOLATED_MESSAGE_MAX + 1};
    size_t reach = rng_one_in(rng, 3) ? sample->size + 1 : sizeof(struct rq_reply_header);
    size_t at = rng_below(rng, (unsigned)reach), more = rng_below(rng, MOST_PART);
    switch (rng_below(rng, 4)) {
    case 0:
        sample->bytes[at] ^= (unsigned char)(1U << rng_below(rng, 8));
        break;
    case 1:
        memcpy(sample->bytes + at / 4 * 4, &edges[rng_below(rng, COUNT(edges))],
               4U << rng_below(rng, 2));
        break;
    case 2:
        sample->size = rq_min(at, sample->size);
        break;
    default:
        fill(rng, sample->bytes + sample->size, more);
        sample->size += more;
    }
}

/* It reads from a block of just that size, so that AddressSanitizer sees any step outside. */
static int read_checked(const struct sample *sample, size_t size)
{
    char *bytes = memcpy(malloc(size ? size : 1), sample->bytes, size);
    struct rq_reply reply;
    int result = rq_reply_read(&reply, bytes, size, sample->ticket, sample->args_size);
    if (result) {
        assert_true(result == -EAGAIN || result == -EBADMSG);
        assert_true(!reply.args && !reply.stack);
    } else {
        const struct rq_reply_header *header = &reply.header;
        assert_int_equal(header->ticket, sample->ticket);
        assert_in_range(header->kind, RQ_REPLY_DONE, RQ_REPLY_DYING);
        assert_in_range(header->result_size, 0, size);
        assert_ptr_equal(reply.args, bytes + sizeof *header);
        assert_ptr_equal(reply.message, reply.args + (reply.stack ? 0 : sample->args_size));
        assert_ptr_equal(reply.result, reply.message + header->message_size);
        assert_ptr_equal(reply.result + header->result_size, bytes + size);
        if (reply.stack)
            assert_int_equal(reply.stack->size, bytes + size - (const char *)reply.stack->words);
    }
    free(bytes);
    return result;
}

static void the_reader_takes_sound_replies_and_never_points_outside_any_other(void)
{
    struct rng rng = rng_seeded();
    static struct sample sample;
    int taken = 0, refused = 0;
    for (int round = 0; round < 20000; round++) {
        sample.ticket = rng_next(&rng);
        sample.args_size = rng_below(&rng, MOST_PART);
        make_sound(&rng, &sample, RQ_REPLY_DONE + rng_below(&rng, 3));
        assert_ok(read_checked(&sample, sample.size));
        assert_returns(read_checked(&sample, rng_below(&rng, (unsigned)sample.size)), -EAGAIN);
        assert_returns(read_checked(&sample, sample.size + 1), -EBADMSG);
        for (int i = 0; i < 3; i++) {
            mutate(&rng, &sample);
            int result = read_checked(&sample, sample.size);
            taken += !result;
            refused += result == -EBADMSG;
            if (result != -EAGAIN) /* more bytes cannot mend it */
                assert_returns(read_checked(&sample, sample.size + 1), -EBADMSG);
        }
    }
    assert_true(taken > 1000 && refused > 1000);
}

static pid_t program;

/* The one socket that this test's process has given the worker. */
static int find_data_socket(void)
{
    for (int fd = STDERR_FILENO + 1; fd < 1024; fd++) {
        struct ucred peer;
        if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) &&
            peer.pid == program)
            return fd;
    }
    give_up("the worker has no socket to the program");
}

static int scribble(rq_unit *unit, void *seed)
{
    (void)unit;
    struct rng rng = {*(uint64_t *)seed};
    unsigned char bytes[4 * MOST_PART];
    size_t size = sizeof(uint64_t) + rng_below(&rng, 3 * MOST_PART);
    fill(&rng, bytes, size);
    return write(find_data_socket(), bytes, size) < 0 ? -errno : 0;
}

static void a_unit_that_scribbles_on_its_socket_fails_alone(void)
{
    program = getpid();
    assert_ok(rq_isolation_start());
    struct rng rng = rng_seeded();
    rq_batch *batch = BATCH(.isolate = true, .concurrency = 1);
    for (int round = 0; round < 10; round++) {
        assert_ok(
            rq_batch_add(batch, scribble, &(uint64_t){rng_next(&rng)}, sizeof(uint64_t), NULL));
        assert_int_equal(next_outcome(batch).status, -EBADMSG);
        next_worker_pid(batch);
    }
    finish(batch, 10);
}

/* The program unwinds the stack in a reply, whose registers and words may be anything. */
static void any_stack_can_be_unwound(void)
{
    enum {
        WORDS = 64
    };
    if (!RQ_HAS_LIBDW)
        skip_because("this build has no libdw");
    struct rng rng = rng_seeded();
    struct rq_unwinder *unwinder = rq_unwinder_new();
    struct rq_stack_copy *stack = malloc(sizeof *stack + WORDS * sizeof *stack->words);
    int deep = 0;
    for (int round = 0; round < 100; round++) {
        stack->sp = rng_next(&rng) & ~UINT64_C(7);
        stack->size = WORDS * sizeof *stack->words - rng_below(&rng, 16);
        uint64_t *registers = stack->registers, *words = stack->words;
        for (size_t i = 0; i < COUNT(stack->registers) + WORDS; i++) {
            uint64_t near[] = {(uintptr_t)fill, stack->sp, (uintptr_t)mutate, rng_next(&rng)};
            bool is_register = i < COUNT(stack->registers);
            *(is_register ? registers++ : words++) =
                near[is_register && round % 4 ? 1 : rng_below(&rng, COUNT(near))] +
                8 * (uint64_t)rng_below(&rng, 16);
        }
        stack->pc = round % 8 ? (uintptr_t)mutate + rng_below(&rng, 64) : rng_next(&rng);
        char text[512];
        rq_unwinder_backtrace(unwinder, stack, text, sizeof text);
        assert_true(!*text || (*text == '#' && text[strlen(text) - 1] == '\n'));
        deep += strstr(text, "\n#1 ") != NULL;
    }
    assert_true(deep > 0);
    free(stack);
    rq_unwinder_free(unwinder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ringq_test(the_reader_takes_sound_replies_and_never_points_outside_any_other),
        ringq_test(a_unit_that_scribbles_on_its_socket_fails_alone),
        ringq_test(any_stack_can_be_unwound),
    };
    return RUN_TESTS(tests);
}
