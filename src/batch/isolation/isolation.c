/* isolation.c - gives each batch worker a process, replaces it when it is dead or unfit, and turns
 * what comes back into the unit's outcome. A batch worker's .state is its process, or NULL. */
#include "batch/isolation/isolation.h"

#include "base/clock.h"
#include "batch/isolation/process.h"
#include "batch/output.h"
#include "os/descriptor.h"
#include "os/mappings.h"
#include "os/nice.h"
#include "queue/service.h"
#include "sched/core/priority.h"
#include "sched/core/weights.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CAUSE_BYTES = 160,
    BACKTRACE_BYTES = 8192
};

/* Every stop of a batch is for good, so one descriptor can tell all its processes, now and later.
 */
struct rq_isolation {
    rq_scope *scope; /* that its units run in */
    struct rq_stop_listener listener;
    atomic_bool is_being_told; /* keeps the struct for tell_processes() */
    int stop_fd;
    char context[]; /* .context_size bytes */
};

struct process {
    struct rq_worker_process link;
    struct rq_credentials *identity; /* of all its units */
    uint64_t memory_when_set_up;
    bool is_unfit;
};

static int check_function(const char *what, uintptr_t function)
{
    if (!function || rq_helper_has_address(function))
        return 0;
    return rq_failf(EINVAL, "%s was loaded after rq_isolation_start(), so worker processes lack it",
                    what);
}

int rq_isolation_check_opts(const rq_batch_opts *opts)
{
    if (!opts->isolate)
        return opts->kill_after_ns || opts->memory_limit || opts->context_size
                   ? rq_fail(EINVAL, "kill_after_ns, memory_limit and context_size need isolate")
                   : 0;
    if (!rq_helper_is_started())
        return rq_fail(EINVAL, "isolate needs a helper process; call rq_isolation_start() first in "
                               "main(), before any thread, queue or batch");
    if (opts->run_inline)
        return rq_fail(EINVAL, "run_inline and isolate cannot be combined");
    if (opts->context_size > RQ_UNIT_ARGS_MAX || (opts->context_size && !opts->context))
        return rq_failf(EINVAL, "context_size must be at most %zu, and 0 if context is NULL",
                        RQ_UNIT_ARGS_MAX);
    if ((opts->set_up || opts->tear_down) && !opts->context_size &&
        !rq_helper_has_address((uintptr_t)opts->context) && rq_is_mapped_now(opts->context))
        return rq_fail(EINVAL,
                       "set_up and tear_down run in worker processes, which lack the memory "
                       "that context points to; give context_size to have it copied");
    int err = check_function("set_up", (uintptr_t)opts->set_up);
    return err ? err : check_function("tear_down", (uintptr_t)opts->tear_down);
}

int rq_isolation_check_unit(const rq_batch *batch, rq_unit_fn fn, const rq_unit_opts *opts)
{
    if (batch->isolation)
        return check_function("the unit's function", (uintptr_t)fn);
    return opts && opts->kill_after_ns ? rq_fail(EINVAL, "kill_after_ns needs a batch with isolate")
                                       : 0;
}

static bool keep_for_telling(struct rq_stop_listener *listener)
{
    atomic_store(&rq_container_of(listener, struct rq_isolation, listener)->is_being_told, true);
    return true;
}

static void tell_processes(struct rq_stop_listener *listener)
{
    struct rq_isolation *isolation = rq_container_of(listener, struct rq_isolation, listener);
    (void)eventfd_write(isolation->stop_fd, 1);
    atomic_store(&isolation->is_being_told, false); /* pairs with rq_isolation_close() */
}

int rq_isolation_open(rq_batch *batch)
{
    static const struct rq_stop_ops ops = {keep_for_telling, tell_processes};
    size_t context_size = batch->opts.context_size;
    rq_scope *scope = rq_stops_scope(rq_stops_on(batch->queue, &batch->stop, batch->opts.scope));
    struct rq_isolation *isolation = scope ? rq_alloc(sizeof *isolation + context_size) : NULL;
    if (!isolation)
        return rq_fail(ENOMEM, "no memory for the batch");
    int fd = rq_descriptor_keep(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (fd < 0) {
        rq_free(isolation);
        return rq_failf(-fd, "cannot create an eventfd: %s", rq_errno_text(-fd));
    }
    *isolation = (struct rq_isolation){.scope = scope, .stop_fd = fd};
    if (context_size)
        memcpy(isolation->context, batch->opts.context, context_size);
    rq_stop_listen(&isolation->listener, &ops, scope); /* each request tells of an earlier stop */
    batch->isolation = isolation;
    return 0;
}

void rq_isolation_close(rq_batch *batch)
{
    struct rq_isolation *isolation = batch->isolation;
    if (!isolation)
        return;
    rq_stop_unlisten(&isolation->listener);
    for (unsigned round = 0; atomic_load(&isolation->is_being_told);)
        rq_back_off(&round);
    close(isolation->stop_fd);
    rq_free(isolation);
}

/* Put into words why an exchange gave @err. Return: the status for that. */
static int describe_failure(const struct rq_worker_process *link,
                            const struct rq_exchange *exchange, int err, char cause[CAUSE_BYTES])
{
#define SAY(status, ...) ((void)snprintf(cause, CAUSE_BYTES, __VA_ARGS__), (status))
    int status = link->end.wait_status;
    if (err == -EBADMSG)
        return SAY(err, "its process sent something that is no reply, and was killed");
    if (err == -EFBIG)
        return SAY(err, "it was killed for printing more than %zu bytes", RQ_ISOLATED_BYTES_MAX);
    if (err == -ENOMEM)
        return SAY(err, "the program had no memory for its arguments, result or output");
    if (link->has_lost_helper)
        return SAY(-ESRCH, "the helper process of rq_isolation_start() has ended");
    if (link->end.verdict == RQ_OUT_OF_TIME)
        return SAY(-ETIMEDOUT, "it was killed for passing kill_after_ns, a time limit of %g s",
                   (double)exchange->time_limit_ns / (double)RQ_SEC(1));
    if (link->end.verdict == RQ_OUT_OF_MEMORY)
        return SAY(-ENOMEM, "it was killed for exceeding memory_limit, %" PRIu64 " bytes",
                   link->memory_limit);
    if (link->end.verdict == RQ_PRIVILEGE_GIVEN_UP)
        return SAY(-EPERM, "it was killed because the program has given up privilege");
    if (WIFEXITED(status))
        return SAY(-ECHILD, "its process exited with status %d", WEXITSTATUS(status));
    if (!sigabbrev_np(WTERMSIG(status)))
        return SAY(-EFAULT, "its process was killed by signal %d", WTERMSIG(status));
    return SAY(-EFAULT, "its process %s signal SIG%s (%s)",
               WTERMSIG(status) == SIGKILL ? "was killed by" : "crashed with",
               sigabbrev_np(WTERMSIG(status)), sigdescr_np(WTERMSIG(status)));
#undef SAY
}

/* A worker has its code where the program has it, so the program can unwind its stack. */
static int fail(rq_unit *unit, int err, const struct rq_exchange *exchange)
{
    const struct process *process = unit->state;
    char cause[CAUSE_BYTES], backtrace[BACKTRACE_BYTES] = "";
    int status = describe_failure(&process->link, exchange, err, cause);
    if (exchange->reply.stack) {
        struct rq_unwinder *unwinder = rq_unwinder_new();
        rq_unwinder_backtrace(unwinder, exchange->reply.stack, backtrace, sizeof backtrace);
        rq_unwinder_free(unwinder);
    }
    int length = (int)strlen(backtrace);
    return rq_unit_fail(unit, status, "%s%s%s%.*s",
                        exchange->request.kind == RQ_SET_UP ? "in the worker's set-up, " : "",
                        cause, length ? "\n" : "", length ? length - 1 : 0, backtrace);
}

static void count_processes(rq_batch *batch, int change)
{
    rq_lock(&batch->lock);
    batch->processes += change;
    rq_unlock(&batch->lock);
}

static void end_process(rq_unit *unit)
{
    struct process *process = unit->state;
    rq_worker_process_close(&process->link);
    rq_free(process->identity);
    rq_free(process);
    unit->state = NULL;
    count_processes(unit->batch, -1);
}

/* The caller is a worker of the batch's class, and the process follows its priorities. */
static struct rq_request request_for(const rq_batch *batch, enum rq_request_kind kind)
{
    return (struct rq_request){.kind = (int)kind,
                               .nice = rq_nice_get(0),
                               .io_priority = rq_io_priority_get(0),
                               .is_stopped = rq_scope_cause(batch->isolation->scope) != 0};
}

static void tear_down(rq_unit *unit, struct rq_bytes *output)
{
    struct process *process = unit->state;
    const rq_batch_opts *opts = &unit->batch->opts;
    struct rq_exchange exchange = {.request.kind = RQ_TEAR_DOWN,
                                   .time_limit_ns = opts->tear_down ? opts->kill_after_ns : 0,
                                   .output = output};
    int err = !process->link.has_ended ? rq_worker_process_exchange(&process->link, &exchange)
              : opts->tear_down        ? -ECHILD
                                       : 0;
    if (err && !exchange.is_unread) {
        char cause[CAUSE_BYTES];
        describe_failure(&process->link, &exchange, err, cause);
        rq_log("the tear-down of a batch's worker failed: %s", cause);
    }
    end_process(unit);
}

void rq_isolation_dismiss(rq_unit *unit)
{
    struct rq_bytes output = {0};
    if (unit->state)
        tear_down(unit, &output);
    int err = output.size ? rq_batch_write_output(unit->batch, &output) : 0;
    if (err)
        rq_log("the output of a batch's tear-down could not be written: %s", rq_errno_text(-err));
    rq_bytes_clear(&output);
}

/* Return: the status, after an exchange that gave @err. */
static int take_status(rq_unit *unit, int err, const struct rq_exchange *exchange)
{
    if (err) {
        int status = fail(unit, err, exchange);
        end_process(unit);
        return status;
    }
    const struct rq_reply *reply = &exchange->reply;
    ((struct process *)unit->state)->is_unfit = reply->header.kind == RQ_REPLY_DONE_AND_UNFIT;
    if (reply->header.message_size)
        rq_unit_fail(unit, 0, "%.*s", (int)reply->header.message_size, reply->message);
    return reply->header.status;
}

static int start_process(rq_unit *unit, const struct rq_credentials *identity)
{
    rq_batch *batch = unit->batch;
    const rq_batch_opts *opts = &batch->opts;
    struct process *process = rq_alloc(sizeof *process);
    void *own_identity = rq_alloc(rq_credentials_size(identity));
    int err = process && own_identity ? 0 : -ENOMEM;
    if (!err) {
        *process = (struct process){
            .link.memory_limit = opts->memory_limit,
            .identity = memcpy(own_identity, identity, rq_credentials_size(identity))};
        err = rq_worker_process_open(&process->link, batch->isolation->stop_fd);
    }
    if (err) {
        rq_free(process);
        rq_free(own_identity);
        return rq_unit_fail(unit, err, "cannot start a worker process: %s",
                            err == -ESRCH ? "the helper process of rq_isolation_start() has ended"
                                          : rq_errno_text(-err));
    }
    rq_weights_admit(opts->qos, process->link.pid);
    unit->state = process;
    count_processes(batch, 1);
    return 0;
}

/* Give @unit's worker a process that is set up. Return: 0, or the unit's status. */
static int set_up(rq_unit *unit, struct rq_credentials *identity, struct rq_bytes *output)
{
    rq_batch *batch = unit->batch;
    int status = start_process(unit, identity);
    if (status)
        return status;
    struct process *process = unit->state;
    struct rq_set_up brief = {.set_up = batch->opts.set_up,
                              .tear_down = batch->opts.tear_down,
                              .context = batch->opts.context,
                              .deadline = batch->isolation->scope->deadline,
                              .qos = batch->opts.qos,
                              .nice_flags = rq_priority_flags(batch->opts.qos),
                              .creator_size =
                                  batch->creator ? rq_credentials_size(batch->creator) : 0,
                              .identity_size = rq_credentials_size(identity),
                              .context_size = batch->opts.context_size};
    struct iovec parts[] = {{&brief, sizeof brief},
                            {batch->creator, brief.creator_size},
                            {identity, brief.identity_size},
                            {batch->isolation->context, brief.context_size}};
    struct rq_exchange exchange = {.request = request_for(batch, RQ_SET_UP),
                                   .parts = parts,
                                   .part_count = RQ_COUNT(parts),
                                   .time_limit_ns = brief.set_up ? batch->opts.kill_after_ns : 0,
                                   .output = output};
    status = take_status(unit, rq_worker_process_exchange(&process->link, &exchange), &exchange);
    if (!status)
        process->memory_when_set_up = process->link.memory;
    else if (unit->state)
        end_process(unit);
    return status;
}

/* Units that each leak a little all succeed, and their process is replaced in time. */
static bool suits(const struct process *process, const struct rq_credentials *identity)
{
    const struct rq_worker_process *link = &process->link;
    return !process->is_unfit && !link->has_ended &&
           rq_credentials_same(process->identity, identity) &&
           link->memory <= rq_time_add(process->memory_when_set_up, link->memory_limit);
}

static int run(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *identity,
               struct rq_bytes *output)
{
    struct rq_unit_record *record = unit->record;
    struct iovec args = {record->args, record->args_size};
    uint64_t own_limit = record->has_extension ? rq_unit_extension(record)->kill_after_ns : 0;
    if (unit->state && !suits(unit->state, identity))
        tear_down(unit, output);
    for (;;) {
        bool is_new = !unit->state;
        int status = is_new ? set_up(unit, identity, output) : 0;
        if (!unit->state)
            return status;
        struct rq_worker_process *link = &((struct process *)unit->state)->link;
        struct rq_exchange exchange = {.request = request_for(unit->batch, RQ_RUN),
                                       .parts = &args,
                                       .part_count = 1,
                                       .time_limit_ns =
                                           own_limit ? own_limit : unit->batch->opts.kill_after_ns,
                                       .output = output};
        exchange.request.index = record->index;
        exchange.request.fn = fn;
        bool was_late = link->has_ended && link->end.verdict == RQ_OUT_OF_TIME;
        int err = link->has_ended ? -ECHILD : rq_worker_process_exchange(link, &exchange);
        /* It died while idle, or for a set-up that the program heard of late: not this unit's
         * fault. */
        if ((err && exchange.is_unread && !is_new) || was_late) {
            end_process(unit);
            continue;
        }
        if (!err) {
            memcpy(record->args, exchange.reply.args, record->args_size);
            rq_unit_set_result(unit, exchange.reply.result, exchange.reply.header.result_size);
        }
        return take_status(unit, err, &exchange);
    }
}

/* A process that is already there must not lend a unit an identity that the program has lost. */
static int check_identity(rq_unit *unit, const struct rq_credentials *identity)
{
    struct rq_impersonation saved;
    int err = rq_impersonation_begin(identity, &saved);
    if (err)
        return rq_unit_fail_identity(unit, err, identity);
    rq_impersonation_end(&saved);
    return 0;
}

int rq_isolation_run(rq_unit *unit, rq_unit_fn fn, struct rq_credentials *identity)
{
    struct rq_bytes output = {0};
    int status = check_identity(unit, identity);
    if (!status)
        status = run(unit, fn, identity, &output);
    rq_credentials_release(identity);
    if (output.size) /* a copy, since many small outputs may wait, and this one has room to spare */
        rq_unit_write(unit, output.data, output.size);
    rq_bytes_clear(&output);
    return status;
}
