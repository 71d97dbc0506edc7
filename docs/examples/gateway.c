/* gateway.c - ends TLS, serves files, and makes hedged calls to upstream servers */
#include "lib/proxy.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <getopt.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONNECTIONS_MAX 300 /* each may have two upstream calls, and 1024 descriptors are usual */
#define MS_MAX 3600000

static const char usage[] =
    "Usage: gateway [OPTION...]\n"
    "Serves on 127.0.0.1. /static/NAME is a file, and any other path goes to the upstream.\n"
    "  --port N              for HTTPS, by default 8443; 0 is any\n"
    "  --plain-port N        for HTTP, by default 8080\n"
    "  --certificate FILE    the key and the chain, in PEM; by default self-signed\n"
    "  --root DIRECTORY      of the files; by default ringq's manual\n"
    "  --upstream HOST:PORT  an HTTP server. Give it twice to hedge with another.\n"
    "  --ipv4                look up only their IPv4 addresses\n"
    "  --hedge MS            when to make the second call, by default 50\n"
    "  --deadline MS         for a request, from its first byte to its answer; by default 5000\n"
    "The access log goes to stdout. SIGTERM or Ctrl-C drains it.\n";

struct listener {
    int port, fd;
    SSL_CTX *tls; /* or NULL */
};

static struct proxy proxy = {.upstreams.hedge_ns = RQ_MS(50), .request_ns = RQ_SEC(5)};
static struct listener secure = {.port = 8443}, plain = {.port = 8080};
static const char *certificate, *root = DEFAULT_ROOT;
static rq_queue *events, *connections;

static void hang_up(void *stream)
{
    stream_close(stream);
    free(stream);
}

static void serve(void *stream)
{
    proxy_serve(&proxy, stream);
    hang_up(stream);
}

static void accept_one(void *arg)
{
    const struct listener *listener = arg;
    int fd = rq_accept(listener->fd, NULL, NULL, 0);
    struct stream *stream = fd < 0 ? NULL : malloc(sizeof *stream);
    if (stream) {
        if (!stream_open(stream, fd, listener->tls) || rq_post(connections, serve, stream))
            hang_up(stream);
    } else if (fd >= 0) {
        rq_close(fd);
    } else if (fd != -ETIMEDOUT) {
        rq_log("cannot accept a connection: %s", strerror(-fd));
        rq_sleep(RQ_MS(100)); /* a lack of descriptors takes time to pass */
    }
}

static void stop_listening(void *listener)
{
    rq_close(((struct listener *)listener)->fd);
}

static bool listen_on(struct listener *listener, rq_scope *scope)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)listener->port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = listener->fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        bind(fd, (struct sockaddr *)&address, length) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &length)) {
        rq_log("cannot listen on 127.0.0.1:%d: %s", listener->port, strerror(errno));
        return false;
    }
    listener->port = ntohs(address.sin_port);
    rq_source_opts opts = {.fd = fd, .events = POLLIN, .on_end = stop_listening, .scope = scope};
    if (rq_source_start(events, accept_one, listener, &opts, NULL) == 0)
        return true;
    rq_log("%s", rq_last_error());
    return false;
}

static void note_signal(void *signalled)
{
    rq_sem_release(signalled, 1);
}

static int start_runtime(rq_sem *signalled, rq_scope **listening)
{
    rq_queue_opts clients = {.name = "connections",
                             .fibers = true,
                             .concurrency = CONNECTIONS_MAX,
                             .capacity = 64,
                             .eager = true, /* a burst within the concurrency is not a backlog */
                             .watchdog_ns = RQ_FOREVER,
                             .on_drop = hang_up};
    rq_queue_opts log = {.name = "log", .qos = RQ_QOS_UTILITY, .capacity = 100000, .on_drop = free};
    return rq_queue_create(&events, &(rq_queue_opts){.name = "events", .fibers = true}) ||
           rq_queue_create(&connections, &clients) || rq_queue_create(&proxy.log, &log) ||
           rq_scope_create(listening, &(rq_scope_opts){.cancel_on_shutdown = true}) ||
           rq_source_start(events, note_signal, signalled, &(rq_source_opts){.signal = SIGTERM},
                           NULL) ||
           rq_source_start(events, note_signal, signalled, &(rq_source_opts){.signal = SIGINT},
                           NULL);
}

static int run(void)
{
    static rq_sem signalled;
    rq_scope *listening;
    (void)signal(SIGPIPE, SIG_IGN); /* OpenSSL writes with write() */
    if ((proxy.root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC)) < 0) {
        rq_log("cannot open the directory %s: %s", root, strerror(errno));
        return EXIT_FAILURE;
    }
    if (!(secure.tls = stream_load_certificate(certificate)))
        return EXIT_FAILURE;
    if (start_runtime(&signalled, &listening)) {
        rq_log("%s", rq_last_error());
        return EXIT_FAILURE;
    }
    if (!listen_on(&secure, listening) || !listen_on(&plain, listening))
        return EXIT_FAILURE;
    fprintf(stderr, "listening on https://127.0.0.1:%d http://127.0.0.1:%d\n", secure.port,
            plain.port);

    rq_sem_acquire(&signalled);
    fputs("draining\n", stderr);
    if (rq_shutdown(rq_after(proxy.request_ns + RQ_SEC(10))))
        _exit(EXIT_FAILURE); /* it has logged what still runs, which may hold stdout's lock */
    rq_scope_destroy(listening);
    rq_queue_destroy(events);
    rq_queue_destroy(connections);
    rq_queue_destroy(proxy.log);
    SSL_CTX_free(secure.tls);
    fputs("drained\n", stderr);
    return EXIT_SUCCESS;
}

static int number_for(const char *option, int least, int most)
{
    char *end;
    long value = strtol(optarg, &end, 10);
    if (end == optarg || *end || value < least || value > most) {
        rq_log("--%s must be from %d to %d, not \"%s\"", option, least, most, optarg);
        exit(2);
    }
    return (int)value;
}

static void add_upstream(char *host)
{
    static int count;
    char *colon = strrchr(host, ':');
    if (!colon || colon == host || !colon[1] || count == 2) {
        rq_log("--upstream takes HOST:PORT, at most twice, not \"%s\"", host);
        exit(2);
    }
    *colon = '\0';
    if (*host == '[' && colon[-1] == ']') {
        colon[-1] = '\0';
        host++;
    }
    proxy.upstreams.servers[count++] = proxy.upstreams.servers[1] =
        (struct upstream){host, colon + 1};
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"port", required_argument, NULL, 'p'},
                                            {"plain-port", required_argument, NULL, 'P'},
                                            {"certificate", required_argument, NULL, 'c'},
                                            {"root", required_argument, NULL, 'r'},
                                            {"upstream", required_argument, NULL, 'u'},
                                            {"ipv4", no_argument, NULL, '4'},
                                            {"hedge", required_argument, NULL, 'e'},
                                            {"deadline", required_argument, NULL, 'd'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            secure.port = number_for("port", 0, UINT16_MAX);
            break;
        case 'P':
            plain.port = number_for("plain-port", 0, UINT16_MAX);
            break;
        case 'c':
            certificate = optarg;
            break;
        case 'r':
            root = optarg;
            break;
        case 'u':
            add_upstream(optarg);
            break;
        case '4':
            proxy.upstreams.family = AF_INET;
            break;
        case 'e':
            proxy.upstreams.hedge_ns = RQ_MS(1) * (uint64_t)number_for("hedge", 0, MS_MAX);
            break;
        case 'd':
            proxy.request_ns = RQ_MS(1) * (uint64_t)number_for("deadline", 1, MS_MAX);
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            return option == 'h' ? EXIT_SUCCESS : 2;
        }
    }
    if (optind < argc) {
        fputs(usage, stderr);
        return 2;
    }
    return run();
}
