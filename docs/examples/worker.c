/* worker.c - takes jobs from a Redis stream, and resumes those of workers that have died */
#include "lib/redis.h"

#include <getopt.h>
#include <inttypes.h>
#include <ringq/ringq.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static const char usage[] =
    "Usage: worker --redis HOST:PORT [OPTION...]\n"
    "Reserves, charges and ships each order that `XADD orders * item NAME` adds. How far an order\n"
    "has come is in the hash orders:ID. The password, if any, is in $REDISCLI_AUTH.\n"
    "  --concurrency N  hold at most N orders, 1 to 1000 (8)\n"
    "  --claim-ms N     claim orders whose worker has been silent for this long (10000)\n"
    "  --step-ms N      how long each step works (100)\n"
    "  --add N          first add N orders\n"
    "  --drain          exit once no order is left\n"
    "SIGTERM or Ctrl-C lets it finish the orders that it holds.\n";

/* Each worker that takes an order gets the next number of its `turn`. Every later write checks that
 * number, so a worker that was only slow can change nothing once its order has been claimed. */
#define IF_STILL_OURS "if redis.call('HGET', KEYS[1], 'turn') ~= ARGV[1] then return 0 end "
#define ADD_TO_HISTORY(event)                 \
    "redis.call('HSET', KEYS[1], 'history', " \
    "(redis.call('HGET', KEYS[1], 'history') or '') .. '" event "' .. ARGV[2] .. ' ') "

static const char take_script[] = "redis.call('HINCRBY', KEYS[1], 'turn', 1) "
                                  "return redis.call('HMGET', KEYS[1], 'turn', 'step', 'result')";

/* This stands for the step's effect on the world, such as a call to the bank. */
static const char work_script[] = IF_STILL_OURS ADD_TO_HISTORY("ran:") "return 1";

static const char record_script[] = IF_STILL_OURS ADD_TO_HISTORY(
    "recorded:") "redis.call('HSET', KEYS[1], 'step', ARGV[2] + 1, 'result', ARGV[3]) return 1";

/* The outcome can be read for a day. */
static const char finish_script[] =
    IF_STILL_OURS "redis.call('HSET', KEYS[1], 'state', ARGV[3], 'message', ARGV[4]) "
                  "redis.call('EXPIRE', KEYS[1], 86400) "
                  "redis.call('XACK', KEYS[2], 'workers', ARGV[2]) "
                  "redis.call('XDEL', KEYS[2], ARGV[2]) return 1";

/* Each start has a new name, so remove the names that hold nothing and were silent for an hour. */
static const char join_script[] =
    "redis.pcall('XGROUP', 'CREATE', KEYS[1], 'workers', '0', 'MKSTREAM') "
    "for _, c in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], 'workers')) do "
    "  if c[4] == 0 and c[6] > 3600000 then "
    "    redis.call('XGROUP', 'DELCONSUMER', KEYS[1], 'workers', c[2]) end end";

enum {
    MOST_ORDERS = 1000,
    ENTRY_SIZE = 42 /* two 64-bit numbers and a hyphen */
};

/* There is one for each order that the worker may hold, so a free one is room for an order. */
struct order {
    struct redis redis;
    char entry[ENTRY_SIZE], turn[24];
    char item[64]; /* "" if the entry has none that fits */
};

static struct redis_server server;
static struct redis intake = {.server = &server}; /* the main thread's */
static rq_dispatcher *dispatcher;
static rq_channel *free_orders;
static char own_name[128];
static int concurrency = 8, claim_ms = 10000, step_ms = 100;

static _Noreturn void die(const char *cause)
{
    fprintf(stderr, "worker: %s\n", cause);
    exit(1);
}

static void check(int64_t result)
{
    if (result < 0)
        die(rq_last_error());
}

/* A job's id is the two numbers of its entry, so every worker gives it the same one. */
static rq_job_id id_of(const char *entry)
{
    char *rest;
    uint64_t numbers[2] = {strtoull(entry, &rest, 10)};
    numbers[1] = strtoull(rest + (*rest == '-'), NULL, 10);
    rq_job_id id;
    memcpy(id.bytes, numbers, sizeof numbers);
    return id;
}

static int print_entry(char text[ENTRY_SIZE], rq_job_id id)
{
    uint64_t numbers[2];
    memcpy(numbers, id.bytes, sizeof numbers);
    return snprintf(text, ENTRY_SIZE, "%" PRIu64 "-%" PRIu64, numbers[0], numbers[1]);
}

/* Turn the reply to one of the order's writes into the result of a step, and free it. */
static int step_result(rq_job *job, redisReply *reply)
{
    int err = 0;
    if (reply && reply->type == REDIS_REPLY_ERROR) {
        err = rq_job_fail(job, -EIO, "%s", reply->str);
    } else if (!reply || !reply->integer) {
        rq_job_forgo_retries(job);
        err = rq_job_fail(job, -ESTALE, reply ? "another worker has it" : "Redis is away");
    }
    freeReplyObject(reply);
    return err;
}

static int work(rq_job *job, struct order *order, unsigned step)
{
    int err = rq_sleep(RQ_MS(step_ms));
    return err ? err
               : step_result(job, redis_command(&order->redis, "EVAL %s 1 orders:%s %s %u",
                                                work_script, order->entry, order->turn, step));
}

static int reserve(rq_job *job, void *arg)
{
    struct order *order = arg;
    if (*order->item)
        return work(job, order, 0);
    rq_job_forgo_retries(job);
    return rq_job_fail(job, -EINVAL, "an order needs an item of 1 to %zu bytes",
                       sizeof order->item - 1);
}

static int charge(rq_job *job, void *arg)
{
    struct order *order = arg;
    char receipt[sizeof order->item + 16];
    int err = work(job, order, 1);
    int length = snprintf(receipt, sizeof receipt, "paid for %s", order->item);
    return err ? err : rq_job_set_result(job, receipt, (size_t)length);
}

/* The receipt may come from a worker that has died since. */
static int ship(rq_job *job, void *arg)
{
    return rq_job_result(job, NULL) ? work(job, arg, 2) : rq_job_fail(job, -EPERM, "no receipt");
}

static const rq_job_step steps[] = {
    {.name = "reserve", .fn = reserve, .retries = 3, .backoff_ns = RQ_MS(100)},
    {.name = "charge", .fn = charge, .retries = 3, .backoff_ns = RQ_MS(100)},
    {.name = "ship", .fn = ship, .retries = 3, .backoff_ns = RQ_MS(100)},
};

static int record_step(rq_job *job, unsigned step, void *arg)
{
    struct order *order = arg;
    size_t size;
    const char *result = rq_job_result(job, &size);
    return step_result(job,
                       redis_command(&order->redis, "EVAL %s 1 orders:%s %s %u %b", record_script,
                                     order->entry, order->turn, step, result ? result : "", size));
}

/* An order that is not acknowledged stays in the stream, and some worker claims it later. That may
 * be this one, which must by then have forgotten the id. */
static void finish(const rq_job_status *status, void *arg)
{
    struct order *order = arg;
    const char *state = rq_job_state_name(status->state);
    redisReply *reply = NULL;
    if (status->error != -ESTALE && status->state != RQ_JOB_CANCELLED)
        reply =
            redis_command(&order->redis, "EVAL %s 2 orders:%s orders %s %s %s %s", finish_script,
                          order->entry, order->turn, order->entry, state, status->message);
    if (reply && reply->type == REDIS_REPLY_INTEGER && reply->integer)
        printf("%s %s\n", order->entry, state);
    else
        rq_log("order %s is left to the next worker: %s", order->entry,
               reply && reply->str ? reply->str : status->message);
    freeReplyObject(reply);
    (void)rq_job_forget(dispatcher, status->id);
}

static void give_back(void *order)
{
    check(rq_channel_send(free_orders, &order, RQ_FOREVER));
}

static void join_group(void)
{
    redisReply *reply = redis_command(&intake, "EVAL %s 1 orders", join_script);
    if (redis_is_error(reply, ""))
        die(reply->str);
    freeReplyObject(reply);
}

/* Return: @reply, or NULL if it is an error that will pass. */
static redisReply *checked(redisReply *reply)
{
    if (!redis_is_error(reply, ""))
        return reply;
    if (!redis_is_error(reply, "NOGROUP") && !redis_is_error(reply, "UNBLOCKED"))
        die(reply->str);
    freeReplyObject(reply);
    join_group(); /* Redis has come back empty */
    return NULL;
}

static void read_item(struct order *order, const redisReply *fields)
{
    *order->item = '\0';
    for (size_t i = 0; i + 1 < fields->elements; i += 2)
        if (!strcmp(fields->element[i]->str, "item") &&
            fields->element[i + 1]->len < sizeof order->item)
            snprintf(order->item, sizeof order->item, "%s", fields->element[i + 1]->str);
}

/* Start or resume the order of a stream's @entry. Return: whether its job has taken @order. */
static bool take(struct order *order, const redisReply *entry)
{
    if (entry->elements != 2)
        return false;
    snprintf(order->entry, sizeof order->entry, "%s", entry->element[0]->str);
    read_item(order, entry->element[1]);
    rq_job_status status;
    if (rq_job_status_get(dispatcher, id_of(order->entry), &status) == 0)
        return false; /* after an outage, a worker may claim what it still holds */
    redisReply *reply =
        checked(redis_command(&intake, "EVAL %s 1 orders:%s", take_script, order->entry));
    if (!reply)
        return false;
    const redisReply *turn = reply->element[0], *step = reply->element[1],
                     *result = reply->element[2];
    snprintf(order->turn, sizeof order->turn, "%s", turn->str);
    rq_job_opts job = {.id = id_of(order->entry),
                       .first_step = step->str ? strtoul(step->str, NULL, 10) : 0,
                       .result = result->str,
                       .result_size = result->len,
                       .steps = steps,
                       .step_count = COUNT(steps),
                       .arg = order,
                       .on_step_done = record_step,
                       .on_done = finish,
                       .free_arg = give_back};
    if (job.first_step)
        printf("%s resumes at step %zu\n", order->entry, job.first_step);
    int err = rq_job_submit(dispatcher, &job, NULL);
    if (err)
        rq_log("order %s cannot start: %s", order->entry, rq_last_error());
    freeReplyObject(reply);
    return !err;
}

/* The free orders that the main thread holds. */
struct room {
    struct order *orders[MOST_ORDERS];
    int count;
};

static void take_all(struct room *room, const redisReply *entries)
{
    for (size_t i = 0; i < entries->elements && room->count; i++)
        room->count -= take(room->orders[room->count - 1], entries->element[i]);
}

/* Return: whether it has come to the end of the orders that other workers hold. */
static bool claim_abandoned(struct room *room)
{
    static char cursor[ENTRY_SIZE] = "0-0";
    redisReply *reply =
        checked(redis_command(&intake, "XAUTOCLAIM orders workers %s %d %s COUNT %d", own_name,
                              claim_ms, cursor, room->count));
    if (reply) {
        snprintf(cursor, sizeof cursor, "%s", reply->element[0]->str);
        take_all(room, reply->element[1]);
    }
    freeReplyObject(reply);
    return !strcmp(cursor, "0-0");
}

static void read_new(struct room *room, int wait_ms)
{
    redisReply *reply = checked(
        redis_command(&intake, "XREADGROUP GROUP workers %s COUNT %d BLOCK %d STREAMS orders >",
                      own_name, room->count, wait_ms));
    if (reply && reply->elements)
        take_all(room, reply->element[0]->element[1]);
    freeReplyObject(reply);
}

/* Claiming its own orders resets their idle time, so that no other worker takes them. */
static void show_signs_of_life(void)
{
    static rq_job_id ids[MOST_ORDERS];
    int64_t count = rq_dispatcher_list_unfinished(dispatcher, ids, COUNT(ids));
    check(count);
    if (!count)
        return;
    static char entries[MOST_ORDERS * ENTRY_SIZE + 1];
    char *end = entries;
    for (int64_t i = 0; i < count; i++) {
        end += print_entry(end, ids[i]);
        *end++ = ' ';
    }
    *end = '\0';
    static const char script[] =
        "for id in ARGV[2]:gmatch('%S+') do "
        "redis.pcall('XCLAIM', KEYS[1], 'workers', ARGV[1], 0, id, 'JUSTID') end";
    freeReplyObject(
        checked(redis_command(&intake, "EVAL %s 1 orders %s %s", script, own_name, entries)));
}

static bool stream_is_empty(void)
{
    redisReply *reply = checked(redis_command(&intake, "XLEN orders"));
    bool is_empty = reply && !reply->integer;
    freeReplyObject(reply);
    return is_empty;
}

static void serve(bool drains)
{
    static struct room room;
    int beat_ms = claim_ms < 2000 ? claim_ms / 4 : 500;
    bool has_claimed = false;
    for (uint64_t next_beat = 0;;) {
        if (rq_now() >= next_beat) {
            show_signs_of_life();
            next_beat = rq_after(RQ_MS(beat_ms));
            has_claimed = false;
        }
        bool is_leaving = server.gives_up;
        for (uint64_t deadline = room.count && !is_leaving ? 0 : next_beat;
             room.count < concurrency &&
             !rq_channel_receive(free_orders, &room.orders[room.count], deadline);
             deadline = 0)
            room.count++;
        if (room.count == concurrency && (is_leaving || (drains && stream_is_empty())))
            return;
        if (is_leaving || !room.count)
            continue;
        if (has_claimed)
            read_new(&room, room.count == concurrency ? beat_ms : beat_ms / 10 + 1);
        else
            has_claimed = claim_abandoned(&room);
    }
}

static void leave(int signal)
{
    (void)signal;
    server.gives_up = true;
}

static int number(const char *option, const char *text, int least, int most)
{
    char *end;
    long value = strtol(text, &end, 10);
    if (*text && !*end && value >= least && value <= most)
        return (int)value;
    fprintf(stderr, "worker: %s must be a number from %d to %d\n", option, least, most);
    exit(2);
}

static void read_address(char *address)
{
    char *colon = strrchr(address, ':');
    server.port = number("the port in --redis HOST:PORT", colon ? colon + 1 : "", 1, 65535);
    if (colon)
        *colon = '\0';
    server.host = address;
    server.password = getenv("REDISCLI_AUTH");
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"redis", required_argument, NULL, 'r'},    {"concurrency", required_argument, NULL, 'c'},
        {"claim-ms", required_argument, NULL, 'l'}, {"step-ms", required_argument, NULL, 's'},
        {"add", required_argument, NULL, 'a'},      {"drain", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},           {0}};
    int to_add = 0;
    bool drains = false;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'r')
            read_address(optarg);
        else if (option == 'c')
            concurrency = number("--concurrency", optarg, 1, MOST_ORDERS);
        else if (option == 'l')
            claim_ms = number("--claim-ms", optarg, 100, 86400000);
        else if (option == 's')
            step_ms = number("--step-ms", optarg, 0, 86400000);
        else if (option == 'a')
            to_add = number("--add", optarg, 0, 10000000);
        else if (option == 'd')
            drains = true;
        else
            return fputs(usage, option == 'h' ? stdout : stderr), option == 'h' ? 0 : 2;
    }
    if (!server.host || optind < argc)
        return fputs(usage, stderr), 2;

    char host[65] = "";
    gethostname(host, sizeof host - 1);
    snprintf(own_name, sizeof own_name, "%s-%d", host, getpid());
    setvbuf(stdout, NULL, _IOLBF, 0);
    signal(SIGPIPE, SIG_IGN); /* hiredis writes to sockets that a restart has closed */
    signal(SIGTERM, leave);
    signal(SIGINT, leave);

    static struct order orders[MOST_ORDERS];
    check(rq_dispatcher_create(
        &dispatcher, &(rq_dispatcher_opts){.name = "orders", .concurrency = concurrency}));
    check(rq_channel_create(&free_orders, &(rq_channel_opts){.item_size = sizeof(struct order *),
                                                             .capacity = (size_t)concurrency}));
    for (int i = 0; i < concurrency; i++) {
        orders[i].redis.server = &server;
        give_back(&orders[i]);
    }
    join_group();
    rq_log("worker %s takes orders", own_name);
    for (int i = 1; i <= to_add && !server.gives_up; i++)
        freeReplyObject(checked(redis_command(&intake, "XADD orders * item parcel-%d", i)));
    serve(drains);

    check(rq_dispatcher_destroy(dispatcher));
    check(rq_channel_destroy(free_orders));
    for (int i = 0; i < concurrency; i++)
        redis_close(&orders[i].redis);
    redis_close(&intake);
    return 0;
}
