/* system_calls.c - each I/O call beside the blocking system call of its name, on every kind of
 * descriptor and against every event. The system call goes first, and defines what is right. */
#include "support/channel.h"
#include "support/fibers.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define ENUM(name) name,
#define NAME(name) #name,
/* clang-format off */
#define KINDS(X) X(PLAIN_FILE) X(APPEND_FILE) X(A_PIPE) X(A_TERMINAL) X(EVENTFD) X(TCP_STREAM) \
    X(UDP) X(UNIX_STREAM) X(UNIX_DATAGRAM) X(TCP_LISTENER) X(UNIX_LISTENER)
#define CALLS(X) X(READ) X(READV) X(RECV) X(RECV_ALL) X(RECVMSG_ALL) X(PEEK_ALL) X(PREAD) \
    X(ACCEPT) X(POLL) X(WRITE) X(SEND) X(SENDMSG) X(PWRITE) X(WRITE_BULK) X(WRITEV_BULK) \
    X(SEND_BULK) X(SENDMSG_BULK) X(SENDFILE_BULK) X(SENDFILE_BULK_NONBLOCKING) X(CONNECT) \
    X(FSYNC) X(FDATASYNC)
#define EVENTS(X) X(DATA) X(SEVERAL_CALLERS) X(END) X(RESET) X(SHUTDOWN) X(ERROR_QUEUE) \
    X(CLOSE_AND_REUSE) X(SHUTDOWN_CLOSE_AND_REUSE)
#define CALLERS(X) X(SYSTEM_CALL) X(FIBER) X(THREAD_TASK) X(OWN_THREAD)
enum kind { KINDS(ENUM) KIND_COUNT };
enum call { CALLS(ENUM) CALL_COUNT };
enum event { EVENTS(ENUM) EVENT_COUNT };
enum caller { CALLERS(ENUM) CALLER_COUNT };
/* clang-format on */
static const char *const kind_names[] = {KINDS(NAME)}, *const call_names[] = {CALLS(NAME)},
                         *const event_names[] = {EVENTS(NAME)},
                         *const caller_names[] = {CALLERS(NAME)};

enum {
    SEVERAL = 4,
    WORD = 8,
    BULK = 1 << 19,
    SOME = BULK + 1, /* stands for any count between 0 and BULK, which depends on timing */
    QUIET_MS = 3
};

static const uint64_t word = 1; /* which an eventfd takes too */
static unsigned char bulk[BULK];
static int bulk_file;
static rq_queue *queues[CALLER_COUNT];

struct row {
    enum kind kind;
    enum call call;
    enum event event;
    bool event_is_first; /* it comes before the call, and not during its wait */
};

struct answer {
    int64_t result;
    unsigned char bytes[2 * WORD];
};

struct outcome {
    bool blocked, blocked_after_event;
    struct answer answers[SEVERAL]; /* sorted */
    int64_t next_result;            /* of one more receive, on TCP */
    int64_t written;                /* what reached the peer, or a digest of the file */
};

struct scene {
    struct row row;
    enum caller caller;
    int fd, peer, bait[2]; /* a listener has no peer, but is that of a socket that connects */
    struct listener listener;
    int clients[SEVERAL + 1], client_count;
    int64_t drained;
    struct gate finished;
    struct actor {
        struct scene *scene;
        struct user_thread thread;
        _Atomic int tid;
        struct answer answer;
    } actors[SEVERAL];
    unsigned actor_count;
};

static bool writes(const struct row *row)
{
    return row->call >= WRITE && row->call <= SENDFILE_BULK_NONBLOCKING;
}

static bool is_bulk(const struct row *row)
{
    return row->call >= WRITE_BULK && writes(row);
}

static bool wants_two_words(const struct row *row)
{
    return row->call >= RECV_ALL && row->call <= PEEK_ALL;
}

static bool is_listener(enum kind kind)
{
    return kind >= TCP_LISTENER;
}

static bool makes_sense(const struct row *row)
{
    enum kind kind = row->kind;
    bool is_stream = kind != EVENTFD && kind != UDP && kind != UNIX_DATAGRAM;
    if ((is_bulk(row) && !is_stream) || (row->event_is_first && row->event >= CLOSE_AND_REUSE))
        return false;
    /* poll() keeps no file: it looks at whatever the number names when it wakes. */
    if (row->call == POLL && row->event >= CLOSE_AND_REUSE)
        return false;
    /* sendfile() gives a pipe only what fits, and takes a terminal that has hung up for a kind of
     * file that it cannot write. rq_sendfile() treats both as rq_write() does. */
    if (row->call == SENDFILE_BULK && (kind == A_PIPE || (kind == A_TERMINAL && row->event == END)))
        return false;
    if (row->call == SENDFILE_BULK_NONBLOCKING && kind < TCP_STREAM)
        return false;
    switch (row->event) {
    case SEVERAL_CALLERS:
        return !row->event_is_first && !is_bulk(row) && !wants_two_words(row) &&
               row->call != CONNECT;
    case END:
        return kind > APPEND_FILE && kind != EVENTFD && kind != UDP &&
               (!is_listener(kind) || row->call == CONNECT);
    case RESET:
        return kind >= TCP_STREAM && kind <= UNIX_STREAM;
    case ERROR_QUEUE:
        return (kind == TCP_STREAM || kind == UDP) && !writes(row);
    case SHUTDOWN:
    case SHUTDOWN_CLOSE_AND_REUSE:
        return kind >= TCP_STREAM;
    default:
        return true;
    }
}

/* Both sides of the comparison. The arguments after @name are the system call's. */
#define CALL(name, ...)                                              \
    (is_plain ? ((result = name(__VA_ARGS__)) < 0 ? -errno : result) \
              : rq_##name(__VA_ARGS__, RQ_FOREVER))

static int64_t make_call(struct scene *scene, unsigned char *bytes)
{
    bool is_plain = scene->caller == SYSTEM_CALL;
    int fd = scene->fd;
    int64_t result;
    struct pollfd entry = {.fd = fd, .events = POLLIN};
    const void *source = is_bulk(&scene->row) ? (const void *)bulk : &word;
    size_t size = is_bulk(&scene->row) ? BULK : WORD;
    char *base = writes(&scene->row) ? (char *)source : (char *)bytes;
    size_t whole = wants_two_words(&scene->row) ? 2 * WORD : size, cut = whole / 3;
    struct iovec parts[] = {
        {base, cut}, {NULL, 0}, {base + cut, 1}, {base + cut + 1, whole - cut - 1}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    int64_t offset = 0;
    switch (scene->row.call) {
    case READV:
        return CALL(readv, fd, parts, COUNT(parts));
    case RECVMSG_ALL:
        return CALL(recvmsg, fd, &message, MSG_WAITALL);
    case PEEK_ALL:
        return CALL(recv, fd, bytes, whole, MSG_PEEK | MSG_WAITALL);
    case WRITEV_BULK:
        return CALL(writev, fd, parts, COUNT(parts));
    case SENDMSG:
    case SENDMSG_BULK:
        return CALL(sendmsg, fd, &message, 0);
    case SENDFILE_BULK:
    case SENDFILE_BULK_NONBLOCKING:
        if (scene->row.call == SENDFILE_BULK_NONBLOCKING && !is_plain)
            set_nonblocking(fd);
        result = CALL(sendfile, fd, bulk_file, &offset, size);
        assert_returns(offset, result > 0 ? result : 0);
        return result;
    case FDATASYNC:
        return CALL(fdatasync, fd);
    case READ:
        return CALL(read, fd, bytes, WORD);
    case RECV:
        return CALL(recv, fd, bytes, WORD, 0);
    case RECV_ALL:
        return CALL(recv, fd, bytes, (size_t)2 * WORD, MSG_WAITALL);
    case PREAD:
        return CALL(pread, fd, bytes, WORD, 3);
    case ACCEPT:
        result = CALL(accept, fd, NULL, NULL);
        return result < 0 ? result : close((int)result);
    case POLL:
        return !is_plain ? rq_poll(fd, POLLIN, RQ_FOREVER) : poll(&entry, 1, -1) * entry.revents;
    case WRITE:
    case WRITE_BULK:
        return CALL(write, fd, source, size);
    case SEND:
    case SEND_BULK:
        return CALL(send, fd, source, size, 0);
    case PWRITE:
        return CALL(pwrite, fd, source, size, 3);
    case CONNECT:
        return CALL(connect, fd, &scene->listener.address.any, scene->listener.length);
    default:
        return CALL(fsync, fd);
    }
}

static void act(void *arg)
{
    struct actor *actor = arg;
    struct scene *scene = actor->scene;
    if (scene->caller == SYSTEM_CALL) { /* for the others, SIGPIPE would end the test */
        sigset_t signals;
        sigemptyset(&signals);
        sigaddset(&signals, SIGPIPE);
        assert_ok(pthread_sigmask(SIG_BLOCK, &signals, NULL));
    }
    actor->tid = gettid();
    actor->answer.result = make_call(scene, actor->answer.bytes);
    gate_open(&scene->finished);
}

/* Transfer without waiting, through a descriptor that stays blocking. */
static ssize_t transfer_now(int fd, void *buffer, size_t size, bool out)
{
    int flags = fcntl(fd, F_GETFL);
    set_nonblocking(fd);
    ssize_t count = out ? write(fd, buffer, size) : read(fd, buffer, size);
    assert_ok(fcntl(fd, F_SETFL, flags));
    return count;
}

static int open_udp(struct listener *address)
{
    *address = (struct listener){
        .address.tcp = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)},
        .length = sizeof address->address.tcp};
    int fd = socket(AF_INET, SOCK_DGRAM, 0);
    assert_ok(bind(fd, &address->address.any, address->length));
    assert_ok(getsockname(fd, &address->address.any, &address->length));
    return fd;
}

static struct channel open_pair(struct scene *scene)
{
    int fds[2];
    char name[] = "/tmp/ringq-io-XXXXXX";
    struct listener other;
    switch (scene->row.kind) {
    case PLAIN_FILE:
    case APPEND_FILE:
        fds[0] = mkostemp(name, scene->row.kind == APPEND_FILE ? O_APPEND : 0);
        assert_ok(unlink(name));
        assert_returns(pwrite(fds[0], bulk, 29, 0), 29); /* the last of several reads is short */
        assert_ok(lseek(fds[0], 0, SEEK_SET));
        return (struct channel){dup(fds[0]), fds[0]};
    case A_PIPE:
        assert_ok(pipe(fds));
        return (struct channel){fds[!writes(&scene->row)], fds[writes(&scene->row)]};
    case A_TERMINAL: { /* a write to the master would block for ever once the other end is gone */
        struct channel ends = open_channel(TERMINAL);
        return writes(&scene->row) ? (struct channel){ends.out, ends.in} : ends;
    }
    case EVENTFD:
        fds[0] = eventfd(0, writes(&scene->row) ? 0 : EFD_SEMAPHORE);
        return (struct channel){dup(fds[0]), fds[0]};
    case UDP:
        fds[0] = open_udp(&other);
        fds[1] = open_udp(&scene->listener);
        assert_ok(connect(fds[0], &scene->listener.address.any, scene->listener.length));
        assert_ok(connect(fds[1], &other.address.any, other.length));
        return (struct channel){fds[1], fds[0]};
    case UNIX_DATAGRAM:
        assert_ok(socketpair(AF_UNIX, SOCK_DGRAM, 0, fds));
        return (struct channel){fds[1], fds[0]};
    case TCP_STREAM:
    case UNIX_STREAM:
        return open_channel(scene->row.kind == TCP_STREAM ? TCP : UNIX);
    default:
        break;
    }
    bool is_full = scene->row.kind == UNIX_LISTENER && scene->row.call == CONNECT;
    scene->listener = open_listener(scene->row.kind == TCP_LISTENER ? TCP : UNIX, is_full ? 0 : 8);
    if (is_full) /* TCP would try again only after a second */
        scene->clients[scene->client_count++] = dial(&scene->listener);
    return scene->row.call == CONNECT
               ? (struct channel){scene->listener.fd, socket_for(&scene->listener)}
               : (struct channel){-1, scene->listener.fd};
}

/* Leave a write no room, where the kernel will not find more later by itself. */
static void fill(struct scene *scene)
{
    enum kind kind = scene->row.kind;
    (void)setsockopt(scene->fd, SOL_SOCKET, SO_SNDBUF, &(int){32768}, sizeof(int));
    (void)setsockopt(scene->peer, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int));
    if (kind == EVENTFD)
        assert_ok(eventfd_write(scene->fd, UINT64_MAX - 1));
    if (!is_bulk(&scene->row) && (kind == A_PIPE || kind == UNIX_STREAM || kind == UNIX_DATAGRAM))
        while (transfer_now(scene->fd, (char[1024]){0}, 1024, true) > 0) {
        }
}

/* Count what the calls have written: every byte of the bulk, or each word among the filling. */
static void drain_peer(struct scene *scene)
{
    unsigned char part[1 << 14];
    while (poll(&(struct pollfd){.fd = scene->peer, .events = POLLIN}, 1, 0) == 1) {
        ssize_t count = read(scene->peer, part, sizeof part);
        if (count <= 0)
            return;
        if (is_bulk(&scene->row)) {
            assert_pattern(part, (size_t)count, (size_t)scene->drained);
            scene->drained += count;
        } else if (scene->row.kind != EVENTFD || part[WORD - 1] == 0) {
            for (ssize_t i = 0; i < count; i++)
                scene->drained += part[i];
        }
    }
}

/* Give one call what it waits for. */
static void feed(struct scene *scene)
{
    if (scene->row.kind <= APPEND_FILE)
        return;
    if (is_listener(scene->row.kind) && scene->row.call != CONNECT)
        scene->clients[scene->client_count++] = dial(&scene->listener);
    else if (!is_listener(scene->row.kind) && !writes(&scene->row))
        assert_returns(write(scene->peer, &word, WORD), WORD);
    else if (!is_listener(scene->row.kind))
        drain_peer(scene);
    else if (scene->client_count) {
        assert_ok(close(accept(scene->peer, NULL, NULL)));
        assert_ok(close(scene->clients[--scene->client_count]));
    }
}

static void close_peer(struct scene *scene)
{
    assert_ok(close(scene->peer));
    scene->peer = -1;
}

static void reset(struct scene *scene)
{
    if (scene->row.kind == UDP) /* the peer keeps its port, but now refuses all others */
        assert_ok(connect(scene->peer, &scene->listener.address.any, scene->listener.length));
    if (scene->row.kind == TCP_STREAM)
        assert_ok(setsockopt(scene->peer, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                             sizeof(struct linger)));
    else
        (void)send(scene->fd, "", 1, MSG_DONTWAIT);
    if (scene->row.kind != UDP)
        close_peer(scene);
}

static void cause_event(struct scene *scene)
{
    enum event event = scene->row.event;
    if (event == DATA && scene->row.event_is_first)
        feed(scene);
    if (event == END)
        close_peer(scene);
    if (event == RESET)
        reset(scene);
    if (event == ERROR_QUEUE) {
        if (setsockopt(scene->fd, SOL_SOCKET, SO_ZEROCOPY, &(int){1}, sizeof(int)))
            skip_because("there is no MSG_ZEROCOPY here");
        assert_returns(send(scene->fd, &word, WORD, MSG_ZEROCOPY), WORD);
        assert_returns(recv(scene->peer, (char[WORD]){0}, WORD, 0), WORD);
        assert_returns(poll(&(struct pollfd){.fd = scene->fd}, 1, -1), 1);
    }
    if (event >= CLOSE_AND_REUSE) {
        assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, scene->bait));
        assert_returns(write(scene->bait[1], "bait", 4), 4);
    }
    if (event == SHUTDOWN || event == SHUTDOWN_CLOSE_AND_REUSE)
        (void)shutdown(scene->fd, SHUT_RDWR);
    if (event >= CLOSE_AND_REUSE)
        assert_returns(dup2(scene->bait[0], scene->fd), scene->fd);
}

static uint64_t cpu_ns(clockid_t clock)
{
    struct timespec time;
    assert_ok(clock_gettime(clock, &time));
    return (uint64_t)time.tv_sec * RQ_SEC(1) + (uint64_t)time.tv_nsec;
}

/* Whether the other threads use next to no CPU, as they do when a system call blocks. */
static bool others_rest(void)
{
    int64_t before = (int64_t)(cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns(CLOCK_THREAD_CPUTIME_ID));
    sleep_ms(QUIET_MS);
    int64_t after = (int64_t)(cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu_ns(CLOCK_THREAD_CPUTIME_ID));
    struct thread_list threads = threads_named("");
    for (int i = 0; i < threads.count; i++)
        if (threads.tids[i] != gettid() && !thread_is_asleep(threads.tids[i]))
            return false;
    return after - before < (int64_t)RQ_MS(QUIET_MS) / 10;
}

static bool all_are_done(struct scene *scene)
{
    return gate_count(&scene->finished) == scene->actor_count;
}

/* Return: whether any call is blocked. */
static bool settle(struct scene *scene)
{
    WAIT_UNTIL(all_are_done(scene) || others_rest());
    return !all_are_done(scene);
}

static void start_actors(struct scene *scene)
{
    scene->actor_count = scene->row.event == SEVERAL_CALLERS ? SEVERAL : 1;
    for (unsigned i = 0; i < scene->actor_count; i++) {
        struct actor *actor = &scene->actors[i];
        actor->scene = scene;
        if (queues[scene->caller])
            post(queues[scene->caller], act, actor);
        else
            start_thread(&actor->thread, act, actor);
    }
    for (unsigned i = 0; i < scene->actor_count; i++)
        WAIT_UNTIL(scene->actors[i].tid);
}

static void unblock(struct scene *scene)
{
    if (scene->row.event == END || scene->row.event == RESET) {
        assert_ok(shutdown(scene->fd, SHUT_RDWR));
    } else if (writes(&scene->row)) {
        WAIT_UNTIL((feed(scene), all_are_done(scene)));
    } else {
        for (unsigned i = 0; i < scene->actor_count; i++)
            feed(scene);
    }
}

static int compare_answers(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct answer));
}

static int64_t digest_of_file(int fd)
{
    uint64_t digest = 0;
    unsigned char part[1 << 14];
    ssize_t count;
    for (off_t at = 0; (count = pread(fd, part, sizeof part, at)) > 0; at += count)
        for (ssize_t i = 0; i < count; i++)
            digest = digest * 31 + part[i] + 1;
    return (int64_t)(digest + (uint64_t)lseek(fd, 0, SEEK_CUR));
}

static void gather(struct scene *scene, struct outcome *outcome)
{
    int64_t reported = 0;
    gate_wait_count(&scene->finished, scene->actor_count);
    for (unsigned i = 0; i < scene->actor_count; i++) {
        struct answer *answer = &outcome->answers[i];
        if (!queues[scene->caller])
            join_thread(&scene->actors[i].thread);
        *answer = scene->actors[i].answer;
        if (writes(&scene->row) && answer->result > 0)
            reported += is_bulk(&scene->row) ? answer->result : 1;
        if (is_bulk(&scene->row) && answer->result > 0 && answer->result < BULK)
            answer->result = SOME;
    }
    qsort(outcome->answers, scene->actor_count, sizeof *outcome->answers, compare_answers);
    if (scene->row.kind <= APPEND_FILE) {
        outcome->written = digest_of_file(scene->peer);
    } else if (reported && scene->peer >= 0) {
        WAIT_UNTIL((drain_peer(scene), scene->drained >= reported));
        outcome->written = scene->drained - reported;
    }
    /* Whether sendfile() uses the error up depends on where in its own buffer the reset finds it.
     */
    bool sends_file =
        scene->row.call == SENDFILE_BULK || scene->row.call == SENDFILE_BULK_NONBLOCKING;
    if (scene->row.kind == TCP_STREAM && scene->row.event == RESET && !sends_file)
        outcome->next_result = recv(scene->fd, &(char){0}, 1, MSG_DONTWAIT) < 0 ? -errno : 0;
}

static void clear_away(struct scene *scene)
{
    if (scene->bait[0]) {
        assert_returns(recv(scene->fd, (char[WORD]){0}, WORD, MSG_DONTWAIT), 4);
        assert_returns(recv(scene->bait[1], (char[WORD]){0}, WORD, MSG_DONTWAIT), -1);
        assert_false(fcntl(scene->fd, F_GETFL) & O_NONBLOCK);
        close_channel((struct channel){scene->bait[0], scene->bait[1]});
    }
    while (scene->client_count)
        assert_ok(close(scene->clients[--scene->client_count]));
    if (scene->peer >= 0)
        close_peer(scene);
    assert_ok(close(scene->fd));
}

static struct scene *playing;

static void say_which_row(int signal)
{
    (void)signal;
    const char *const names[] = {"while playing",
                                 kind_names[playing->row.kind],
                                 call_names[playing->row.call],
                                 event_names[playing->row.event],
                                 playing->row.event_is_first ? "beforehand" : "meanwhile",
                                 caller_names[playing->caller]};
    for (size_t i = 0; i < COUNT(names); i++)
        if (write(STDERR_FILENO, names[i], strlen(names[i])) < 0 ||
            write(STDERR_FILENO, " ", 1) < 0)
            return;
}

/* @right is NULL for the system call. Where that ends by itself, the others get no help either. */
static struct outcome play(struct row row, enum caller caller, const struct outcome *right)
{
    static struct scene scene;
    struct outcome outcome = {0};
    scene = (struct scene){.row = row, .caller = caller, .listener.length = sizeof(sa_family_t)};
    playing = &scene;
    struct channel pair = open_pair(&scene);
    scene.peer = pair.in;
    scene.fd = pair.out;
    if (writes(&row))
        fill(&scene);
    if (wants_two_words(&row) && (row.kind == TCP_STREAM || row.kind == UNIX_STREAM))
        feed(&scene); /* the first half */
    if (row.event_is_first)
        cause_event(&scene);
    start_actors(&scene);
    outcome.blocked = (!right || right->blocked) && settle(&scene);
    if (!outcome.blocked)
        gate_wait_count(&scene.finished, scene.actor_count);
    if (!row.event_is_first && outcome.blocked)
        cause_event(&scene);
    outcome.blocked_after_event = (!right || right->blocked_after_event) && settle(&scene);
    if (outcome.blocked_after_event)
        unblock(&scene);
    gather(&scene, &outcome);
    clear_away(&scene);
    return outcome;
}

static void assert_same(const struct outcome *got, const struct outcome *right)
{
    for (size_t i = 0; i < SEVERAL; i++) {
        assert_returns(got->answers[i].result, right->answers[i].result);
        assert_ok(compare_answers(&got->answers[i], &right->answers[i]));
    }
    assert_returns(got->blocked, right->blocked);
    assert_returns(got->blocked_after_event, right->blocked_after_event);
    assert_returns(got->next_result, right->next_result);
    assert_returns(got->written, right->written);
}

static void compare_on(void *arg)
{
    const enum kind *kind = arg;
    skip_under_qemu_user("it has no preadv2(), and a thread's state there is the emulator's");
    fill_pattern(bulk, sizeof bulk, 0);
    char name[] = "/tmp/ringq-io-XXXXXX";
    bulk_file = mkstemp(name);
    assert_ok(unlink(name));
    assert_returns(write(bulk_file, bulk, BULK), BULK);
    assert_true(signal(SIGABRT, say_which_row) != SIG_ERR);
    queues[FIBER] = QUEUE(.fibers = true, .concurrency = SEVERAL);
    queues[THREAD_TASK] = QUEUE(.concurrency = SEVERAL);
    unsigned blocked_rows = 0;
    for (int i = 0; i < CALL_COUNT * EVENT_COUNT * 2; i++) {
        struct row row = {*kind, i / 2 / EVENT_COUNT, i / 2 % EVENT_COUNT, i % 2};
        if (!makes_sense(&row))
            continue;
        struct outcome right = play(row, SYSTEM_CALL, NULL);
        blocked_rows += right.blocked;
        if (!right.blocked && !row.event_is_first && row.event > SEVERAL_CALLERS)
            continue; /* the event would come too late to matter */
        for (enum caller caller = FIBER; caller < CALLER_COUNT; caller++) {
            struct outcome got = play(row, caller, &right);
            assert_same(&got, &right);
        }
    }
    assert_int_equal(blocked_rows > 0, *kind > APPEND_FILE);
    destroy(queues[FIBER]);
    destroy(queues[THREAD_TASK]);
    assert_ok(rq_stop(patiently()));
}

static void run_kind(void **kind)
{
    run_in_child(compare_on, *kind);
}

#define TEST(name) \
    {"promise_10_calls_match_system_calls_on_" #name, run_kind, NULL, NULL, &(enum kind){name}},

int main(void)
{
    const struct CMUnitTest tests[] = {KINDS(TEST)};
    return RUN_TESTS(tests);
}
