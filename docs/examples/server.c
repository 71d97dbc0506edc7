/* server.c - an HTTP server that stays quick while background work fills every CPU */
#include "lib/gzip_files.h"
#include "lib/http.h"

#include <getopt.h>
#include <glob.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char usage[] =
    "Usage: server [--port N] [--no-priorities] [FILE...]\n"
    "Serves on 127.0.0.1, by default on port 8080; 0 is any. The access log goes to stdout.\n"
    "  /urgent    answers at once, from the highest class\n"
    "  /compress  gives the FILEs (by default ringq's sources) as gzip, from the lowest class\n"
    "  /stuck     hangs for two seconds, which the watchdog reports\n"
    "  /metrics   gives ringq's statistics, for Prometheus\n"
    "--no-priorities runs everything in the default class. SIGTERM or Ctrl-C drains it.\n";

static rq_queue *compressions, *legacy_calls, *access_log;
static char **files;
static size_t file_count;

/* The new scope lies within the request's, so work that has not started by that deadline is
 * dropped. */
static struct http_response hand_over(rq_queue *queue, rq_fn work)
{
    struct http_response response = http_text(503, "the server is too busy\n");
    rq_scope *scope;
    rq_task *task = NULL;
    if (!rq_scope_create(&scope, NULL) &&
        !rq_submit(queue, work, &response, &(rq_task_opts){.scope = scope}, &task))
        rq_task_wait(task, RQ_FOREVER);
    rq_scope_destroy(scope);
    rq_task_release(task);
    return response;
}

static void compress_files(void *arg)
{
    struct http_response *response = arg;
    char *bytes = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&bytes, &size);
    bool ok = out && gzip_files(files, file_count, out);
    if (out && fclose(out) == 0 && ok) {
        *response = (struct http_response){200, "application/gzip", bytes, size, bytes};
    } else {
        free(bytes);
        *response = http_text(500, "cannot compress the files\n");
    }
}

/* Stands for a library that blocks its thread, and knows nothing of ringq. */
static void call_legacy_system(void *response)
{
    sleep(2);
    *(struct http_response *)response = http_text(200, "sorry for the wait\n");
}

static struct http_response metrics(void)
{
    char *text;
    if (rq_metrics_text(&text))
        return http_text(500, "no memory for the metrics\n");
    return (struct http_response){200, "text/plain; version=0.0.4", text, strlen(text), text};
}

static struct http_response route(const char *method, const char *path)
{
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return http_text(501, "only GET and HEAD work here\n");
    if (strcmp(path, "/urgent") == 0)
        return http_text(200, "here you are\n");
    if (strcmp(path, "/compress") == 0)
        return hand_over(compressions, compress_files);
    if (strcmp(path, "/stuck") == 0)
        return hand_over(legacy_calls, call_legacy_system);
    if (strcmp(path, "/metrics") == 0)
        return metrics();
    return http_text(404, "try /urgent, /compress, /stuck or /metrics\n");
}

struct log_entry {
    const char *method;
    int status;
    uint64_t elapsed_ns;
    char path[];
};

/* The queue is serial, so lines neither mix nor need a lock, and a slow disk delays no request. */
static void write_log_entry(void *arg)
{
    struct log_entry *entry = arg;
    printf("%s ", entry->method);
    for (const unsigned char *at = (unsigned char *)entry->path; *at; at++)
        printf(*at > ' ' && *at <= '~' ? "%c" : "%%%02X", *at);
    printf(" %d %.3f ms\n", entry->status, (double)entry->elapsed_ns / 1e6);
    if (rq_queue_count(access_log) == 0)
        fflush(stdout);
    rq_free(entry);
}

static struct http_response handle(const char *method, const char *path)
{
    uint64_t start = rq_now();
    struct http_response response = route(method, path);

    size_t size = strlen(path) + 1;
    struct log_entry *entry = rq_alloc(sizeof *entry + size);
    if (entry) {
        *entry = (struct log_entry){method, response.status, rq_now() - start};
        memcpy(entry->path, path, size);
        if (rq_post(access_log, write_log_entry, entry)) /* /metrics counts it as refused */
            rq_free(entry);
    }
    return response;
}

static int create_queues(bool priorities)
{
    /* Without .keeps_qos, a connection's wait would raise the work to its own class. */
    rq_queue_opts compress = {.name = "compress",
                              .qos = priorities ? RQ_QOS_BACKGROUND : RQ_QOS_DEFAULT,
                              .concurrency = 2,
                              .capacity = 16,
                              .keeps_qos = true};
    rq_queue_opts legacy = {.name = "legacy",
                            .capacity = 1,
                            .eager = true,
                            .watchdog_ns = RQ_MS(500),
                            .keeps_qos = true};
    rq_queue_opts log = {.name = "access log",
                         .qos = priorities ? RQ_QOS_UTILITY : RQ_QOS_DEFAULT,
                         .capacity = 100000,
                         .on_drop = rq_free};
    return rq_queue_create(&compressions, &compress) || rq_queue_create(&legacy_calls, &legacy) ||
           rq_queue_create(&access_log, &log);
}

static int serve(int port, bool priorities)
{
    /* Blocked, so that they wait for sigwait(). ringq's threads never take them. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTERM);
    sigaddset(&stop, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    if (create_queues(priorities)) {
        rq_log("%s", rq_last_error());
        return EXIT_FAILURE;
    }
    port = http_start(port, priorities ? RQ_QOS_USER_INTERACTIVE : RQ_QOS_DEFAULT, handle);
    if (port < 0)
        return EXIT_FAILURE;
    fprintf(stderr, "listening on http://127.0.0.1:%d\n", port);

    int received;
    sigwait(&stop, &received);
    fputs("draining\n", stderr);
    if (rq_shutdown(rq_after(RQ_SEC(10))))
        _exit(EXIT_FAILURE); /* it has logged what still runs, which may hold stdout's lock */

    http_destroy();
    rq_queue_destroy(compressions);
    rq_queue_destroy(legacy_calls);
    rq_queue_destroy(access_log);
    fputs("drained\n", stderr);
    return EXIT_SUCCESS;
}

static int parse_port(const char *text)
{
    char *end;
    long port = strtol(text, &end, 10);
    return end == text || *end || port < 0 || port > UINT16_MAX ? -1 : (int)port;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"port", required_argument, NULL, 'p'},
                                            {"no-priorities", no_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    int port = 8080;
    bool priorities = true;
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        if (option == 'n') {
            priorities = false;
        } else if (option != 'p') {
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : 2;
        } else if ((port = parse_port(optarg)) < 0) {
            rq_log("the port must be from 0 to 65535, not \"%s\"", optarg);
            return 2;
        }
    }

    static glob_t sources;
    if (optind == argc && glob(DEFAULT_FILES, 0, NULL, &sources)) {
        rq_log("nothing matches %s; name some files", DEFAULT_FILES);
        return 2;
    }
    files = optind < argc ? argv + optind : sources.gl_pathv;
    file_count = optind < argc ? (size_t)(argc - optind) : sources.gl_pathc;
    return serve(port, priorities);
}
