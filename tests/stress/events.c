/* events.c - episodes on sources and child processes. What a source's calls share is plain data,
 * so that ThreadSanitizer checks that they never overlap. */
#include "stress/ledger.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

struct reader {
    int ends[2];
    rq_source *source;
    struct rng rng;
    unsigned sent, received;
    bool in_call, has_ended;
    rq_wait_group *running;
};

static void read_one(void *argument)
{
    struct reader *reader = argument;
    CHECK(!reader->in_call && !reader->has_ended);
    reader->in_call = true;
    dawdle(&reader->rng);
    char byte;
    CHECK(recv(reader->ends[0], &byte, 1, MSG_DONTWAIT) == 1 && byte == (char)reader->received);
    if (++reader->received == reader->sent)
        MUST(rq_source_stop(reader->source, RQ_FOREVER));
    reader->in_call = false;
}

static void note_end(void *argument)
{
    struct reader *reader = argument;
    CHECK(!reader->in_call && !reader->has_ended);
    reader->has_ended = true;
    MUST(rq_wait_group_done(reader->running));
}

static void start_reader(struct reader *reader, rq_queue *queue, rq_scope *scope, struct rng *rng)
{
    MUST(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, reader->ends) ? -errno : 0);
    reader->rng = rng_split(rng);
    reader->sent = 1 + rng_below(rng, 8);
    rq_source_opts opts = {
        .fd = reader->ends[0], .events = POLLIN, .on_end = note_end, .scope = scope};
    opts.qos = rng_one_in(rng, 4) ? some_class(rng) : RQ_QOS_UNSET;
    MUST(rq_wait_group_add(reader->running, 1));
    MUST(rq_source_start(queue, read_one, reader, &opts, &reader->source));
}

static void feed(const struct reader *reader, struct rng *rng)
{
    for (unsigned i = 0; i < reader->sent; i++) {
        dawdle(rng);
        CHECK(send(reader->ends[1], &(char){(char)i}, 1, 0) == 1);
    }
}

void play_sources(struct rng *rng, void *stage)
{
    (void)stage;
    rq_queue_opts opts = some_unlimited_opts(rng);
    rq_scope *scope = NULL;
    rq_wait_group running = {0}, gone = {0};
    struct reader readers[3];
    bool runs_out = rng_one_in(rng, 2); /* nothing ends a source before its last byte */
    rq_queue *queue = open_queue(opts, &gone);
    uint64_t ends_at = runs_out ? RQ_FOREVER : some_deadline(rng);
    if (rng_one_in(rng, 2))
        MUST(rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = ends_at}));
    for (size_t i = 0; i < COUNT(readers); i++) {
        readers[i] = (struct reader){.running = &running};
        start_reader(&readers[i], queue, scope, rng);
    }
    for (size_t i = 0; i < COUNT(readers); i++) {
        feed(&readers[i], rng);
        if (!runs_out && rng_one_in(rng, 2)) {
            AWAIT(rng, rq_source_stop(readers[i].source, deadline));
            CHECK(readers[i].has_ended);
        }
    }
    if (runs_out)
        MUST(rq_wait_group_wait(&running));
    else if (rng_one_in(rng, 3))
        CHECK(rq_queue_cancel_all(queue) >= 0);
    if (rng_one_in(rng, 2)) {
        MUST(rq_scope_destroy(scope));
        scope = NULL;
    }
    close_queue(queue, &gone);
    MUST(rq_scope_destroy(scope));
    MUST(rq_wait_group_wait(&running));
    for (size_t i = 0; i < COUNT(readers); i++) {
        CHECK(!runs_out || readers[i].received == readers[i].sent);
        add(&tasks_done, readers[i].received);
        rq_source_release(readers[i].source);
        MUST(rq_close(readers[i].ends[0]));
        MUST(rq_close(readers[i].ends[1]));
    }
}

static void run_children(struct rng *rng, void *unused)
{
    (void)unused;
    rq_scope *scope;
    rq_process *ending, *killed;
    int status;
    MUST(rq_scope_create(&scope, NULL));
    MUST(rq_process_start((char *[]){"/bin/sh", "-c", "exit 7", NULL}, NULL, &ending));
    MUST(rq_process_start((char *[]){"/bin/sleep", "60", NULL}, &(rq_process_opts){.scope = scope},
                          &killed));
    AWAIT(rng, rq_process_wait(ending, &status, deadline));
    CHECK(status == W_EXITCODE(7, 0));
    MUST(rq_scope_destroy(scope));
    MUST(rq_process_wait(killed, &status, 0));
    CHECK(status == W_EXITCODE(0, SIGKILL));
    rq_process_release(ending);
    rq_process_release(killed);
}

void play_processes(struct rng *rng, void *stage)
{
    run_actors(rng, 1, run_children, stage);
    CHECK(waitpid(-1, NULL, WNOHANG) < 0 && errno == ECHILD);
    WAIT_UNTIL(threads_named("rq-parent").count == 0);
}
