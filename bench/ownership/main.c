/* `ring-ownership timer|socket` puts each design through its rounds and prints a table.
 * The designs take turns, each turn in a fresh process, and their samples are pooled. */
#include "ownership/ownership.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TURNS 5
#define IDLE_ROUNDS 200
#define BUSY_ROUNDS 10
#define EVENT_AFTER MS
#define USER_CODE_MS 10
#define CHECK_INTERVAL (500 * US)

/* What the submitter does once it has asked for the event. */
enum activity {
    SLEEPS, /* on its ring, as an idle worker */
    COMPUTES,
    BLOCKS, /* in an epoll_wait of its own */
    ACTIVITIES,
};

struct record {
    uint64_t latencies[TURNS * IDLE_ROUNDS];
    size_t rounds;
    size_t stranded; /* rounds whose event was not handled until the user code had ended */
    size_t interrupted;
    uint64_t cpu_time;
};

struct awaited awaited;

static const struct design *design;
static enum activity activity;
static struct record *record;
static int sender, users_epoll;
static _Atomic uint64_t task_ended_at;

void handle(struct thread *self)
{
    (void)self;
    uint64_t time = now(), not_yet = 0;
    if (time >= awaited.due) /* else it is an earlier round's, which a backstop has dealt with */
        atomic_compare_exchange_strong(&awaited.handled_at, &not_yet, time);
}

static void block_in_user_code(void)
{
    uint64_t end = now() + USER_CODE_MS * MS;
    struct epoll_event never;
    if (epoll_wait(users_epoll, &never, 1, USER_CODE_MS) < 0) {
        require(errno == EINTR, "epoll_wait: %m");
        record->interrupted++;
        sleep_until(end);
    }
}

static void task(struct thread *self)
{
    design->ask_for_event(self);
    if (activity != SLEEPS && design->before_user_code)
        design->before_user_code(self);
    if (activity == COMPUTES)
        compute_for(USER_CODE_MS * MS);
    else if (activity == BLOCKS)
        block_in_user_code();
    task_ended_at = now();
}

static void run_round(void)
{
    uint64_t due = now() + EVENT_AFTER;
    awaited.due = due;
    awaited.handled_at = task_ended_at = 0;
    thread_ask(&submitter, task);
    if (awaited.source == SOCKET) {
        sleep_until(due);
        awaited.due = due = now();
        require(write(sender, "", 1) == 1, "write: %m");
    }
    /* Look now and then, so that the threads spend nothing on waking this one. While user code
     * runs, keep off the CPUs: taking the submitter's would make it enter the kernel. */
    sleep_until(due + (activity == SLEEPS ? CHECK_INTERVAL : USER_CODE_MS * MS));
    while (!awaited.handled_at || !task_ended_at) {
        require(now() < due + 5 * SEC, "%s lost an event", design->name);
        sleep_until(now() + CHECK_INTERVAL);
    }
    record->latencies[record->rounds++] = awaited.handled_at - due;
    record->stranded += awaited.handled_at > task_ended_at;
}

static void take_turn(struct record records[ACTIVITIES])
{
    int pair[2];
    require(!socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), "socketpair: %m");
    sender = pair[0];
    awaited.socket = pair[1];
    users_epoll = epoll_create1(EPOLL_CLOEXEC);
    threads_start();
    if (design->set_up)
        design->set_up();
    sleep_until(now() + 10 * MS);

    for (activity = SLEEPS; activity < ACTIVITIES; activity++) {
        record = &records[activity];
        uint64_t cpu_before = threads_cpu_time();
        for (int i = 0; i < (activity == SLEEPS ? IDLE_ROUNDS : BUSY_ROUNDS); i++)
            run_round();
        record->cpu_time += threads_cpu_time() - cpu_before;
    }
}

static void take_turn_in_child(size_t index, struct record records[ACTIVITIES])
{
    design = &designs[index];
    if (design->timers_only && awaited.source != TIMER)
        return;
    pid_t child = fork();
    require(child >= 0, "fork: %m");
    if (child == 0) {
        take_turn(records);
        _exit(EXIT_SUCCESS);
    }
    int status;
    require(waitpid(child, &status, 0) == child && status == 0, "%s failed", design->name);
}

static void print_line(const char *name, struct record records[ACTIVITIES])
{
    struct record *idle = &records[SLEEPS];
    if (!idle->rounds)
        return;
    struct percentiles latency = percentiles_of(idle->latencies, idle->rounds);
    printf("%-15s %6.1f %6.0f %6.1f", name, latency.p50, latency.p99,
           (double)idle->cpu_time / US / (double)idle->rounds);
    for (struct record *busy = &records[COMPUTES]; busy <= &records[BLOCKS]; busy++)
        printf(" %8.0f %5zu/%zu", percentiles_of(busy->latencies, busy->rounds).p50, busy->stranded,
               busy->rounds);
    printf(" %3zu/%zu\n", records[BLOCKS].interrupted, records[BLOCKS].rounds);
}

int main(int argc, char **argv)
{
    require(argc == 2 && (!strcmp(argv[1], "timer") || !strcmp(argv[1], "socket")),
            "give one argument: timer or socket");
    awaited.source = strcmp(argv[1], "timer") ? SOCKET : TIMER;
    struct record(*records)[ACTIVITIES] = mmap(
        NULL, DESIGNS * sizeof *records, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(records != MAP_FAILED, "mmap: %m");
    for (int turn = 1; turn <= TURNS; turn++) {
        fprintf(stderr, "turn %d of %d\n", turn, TURNS);
        for (size_t i = 0; i < DESIGNS; i++)
            take_turn_in_child(i, records[i]);
    }
    puts("the submitter:   ------ sleeps ------   --- computes ---   ------- blocks -------\n"
         "microseconds       p50    p99    CPU      p50 stranded      p50 stranded  EINTR");
    for (size_t i = 0; i < DESIGNS; i++)
        print_line(designs[i].name, records[i]);
    return 0;
}
