/* http.c - accepts connections, and on each parses requests and sends the handler's responses. */
#include "http.h"

#include <arpa/inet.h>
#include <http_parser.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define CONNECTIONS_MAX 900      /* under the usual limit of 1024 descriptors */
#define BACKLOG_MAX 16           /* accepted, and waiting for one of those to end */
#define IDLE_LIMIT RQ_SEC(30)    /* between requests */
#define REQUEST_LIMIT RQ_SEC(30) /* from a request's first byte to its response's last */

struct connection {
    int fd;
    bool goes_on;
    rq_scope *idle; /* for the waits between requests, which a shutdown ends at once */
    http_parser parser;
    char input[4096];
    size_t size, parsed; /* of `input` */
    char url[2048];
    size_t url_length;
    bool url_too_long;
};

static struct {
    int listener;
    rq_queue *acceptor, *connections;
    rq_scope *accepting;
    http_handler handler;
} server;

struct http_response http_text(int status, const char *text)
{
    return (struct http_response){status, "text/plain; charset=utf-8", text, strlen(text), NULL};
}

/* The request's scope has the deadline. Return: whether the connection goes on. */
static bool send_response(int fd, struct http_response response, bool with_body, bool keep_alive)
{
    char head[256];
    int length = snprintf(head, sizeof head,
                          "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                          "Connection: %s\r\n\r\n",
                          response.status, http_status_str(response.status), response.type,
                          response.size, keep_alive ? "keep-alive" : "close");
    size_t size = with_body ? response.size : 0;
    bool sent = rq_send(fd, head, (size_t)length, size ? MSG_MORE : 0, RQ_FOREVER) == length &&
                (!size || rq_send(fd, response.body, size, 0, RQ_FOREVER) == (ssize_t)size);
    free(response.to_free);
    return sent && keep_alive;
}

static int on_url(http_parser *parser, const char *part, size_t length)
{
    struct connection *connection = parser->data;
    connection->url_too_long |= length >= sizeof connection->url - connection->url_length;
    if (!connection->url_too_long) {
        memcpy(connection->url + connection->url_length, part, length);
        connection->url_length += length;
    }
    return 0;
}

static int on_request_end(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

static void note_stop(void *is_stopped)
{
    *(bool *)is_stopped = rq_current_is_asked_to_stop();
}

static bool answer(struct connection *connection)
{
    const http_parser *parser = &connection->parser;
    connection->url[connection->url_length] = '\0';
    connection->url[strcspn(connection->url, "?")] = '\0';
    struct http_response response =
        connection->url_too_long ? http_text(414, "the URL is too long\n")
                                 : server.handler(http_method_str(parser->method), connection->url);
    connection->url_length = 0;
    connection->url_too_long = false;
    bool is_last = true;
    rq_scope_run(connection->idle, note_stop, &is_last);
    return send_response(connection->fd, response, parser->method != HTTP_HEAD,
                         http_should_keep_alive(parser) && !parser->upgrade && !is_last);
}

/* Return: whether there is input to parse. */
static bool receive(struct connection *connection, uint64_t deadline)
{
    if (connection->parsed == connection->size) {
        ssize_t size =
            rq_recv(connection->fd, connection->input, sizeof connection->input, 0, deadline);
        connection->size = size > 0 ? (size_t)size : 0;
        connection->parsed = 0;
    }
    return connection->size > 0;
}

static void await_request(void *connection)
{
    receive(connection, rq_after(IDLE_LIMIT));
}

static void serve_request(void *arg)
{
    static const http_parser_settings settings = {.on_url = on_url,
                                                  .on_message_complete = on_request_end};
    struct connection *connection = arg;
    http_parser *parser = &connection->parser;
    http_parser_pause(parser, 0);
    while (HTTP_PARSER_ERRNO(parser) == HPE_OK && receive(connection, RQ_FOREVER))
        connection->parsed +=
            http_parser_execute(parser, &settings, connection->input + connection->parsed,
                                connection->size - connection->parsed);
    if (HTTP_PARSER_ERRNO(parser) == HPE_PAUSED)
        connection->goes_on = answer(connection);
    else if (HTTP_PARSER_ERRNO(parser) != HPE_OK)
        send_response(connection->fd, http_text(400, "that is not HTTP\n"), true, false);
}

static void hang_up(void *fd)
{
    close((int)(intptr_t)fd);
}

static void serve(void *fd)
{
    struct connection connection = {.fd = (int)(intptr_t)fd, .parser.data = &connection};
    http_parser_init(&connection.parser, HTTP_REQUEST);
    connection.goes_on =
        !rq_scope_create(&connection.idle, &(rq_scope_opts){.cancel_on_shutdown = true});
    while (connection.goes_on) {
        connection.goes_on = false;
        rq_scope_run(connection.idle, await_request, &connection);
        /* One more try, outside that scope: a request that came before a shutdown is answered. */
        rq_scope *request;
        if (receive(&connection, 0) &&
            !rq_scope_create(&request, &(rq_scope_opts){.deadline_ns = rq_after(REQUEST_LIMIT)})) {
            rq_scope_run(request, serve_request, &connection);
            rq_scope_destroy(request);
        }
    }
    rq_scope_destroy(connection.idle);
    hang_up(fd);
}

static void stop_listening(void *unused)
{
    (void)unused;
    close(server.listener);
}

/* A post does not inherit this task's scope, so connections outlast its cancel. */
static void accept_connections(void *unused)
{
    for (int fd; (fd = rq_accept(server.listener, NULL, NULL, RQ_FOREVER)) != -ECANCELED;) {
        if (fd < 0) {
            rq_log("cannot accept a connection: %s", strerror(-fd));
            rq_sleep(RQ_MS(100)); /* a lack of descriptors takes time to pass */
            /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        } else if (rq_post(server.connections, serve, (void *)(intptr_t)fd)) {
            /* A new socket has room for this, so it does not wait. */
            send_response(fd, http_text(503, "too many connections\n"), true, false);
            close(fd);
        }
    }
    stop_listening(unused);
}

static int listen_on(int port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)port),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int fd = server.listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) ||
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) ||
        bind(fd, (struct sockaddr *)&address, length) || listen(fd, SOMAXCONN) ||
        getsockname(fd, (struct sockaddr *)&address, &length)) {
        rq_log("cannot listen on 127.0.0.1:%d: %s", port, strerror(errno));
        return -1;
    }
    return ntohs(address.sin_port);
}

int http_start(int port, rq_qos qos, http_handler handler)
{
    server.handler = handler;
    port = listen_on(port);
    if (port < 0)
        return -1;

    /* These tasks last as long as their sockets do, so the watchdog must not time them. */
    rq_queue_opts acceptor = {
        .name = "accept", .qos = qos, .fibers = true, .watchdog_ns = RQ_FOREVER};
    rq_queue_opts connections = acceptor;
    connections.name = "connections";
    connections.concurrency = CONNECTIONS_MAX;
    connections.capacity = BACKLOG_MAX;
    connections.eager = true; /* a burst within the concurrency is not a backlog */
    connections.on_drop = hang_up;
    acceptor.on_drop = stop_listening;
    if (rq_queue_create(&server.acceptor, &acceptor) ||
        rq_queue_create(&server.connections, &connections) ||
        rq_scope_create(&server.accepting, &(rq_scope_opts){.cancel_on_shutdown = true}) ||
        rq_submit(server.acceptor, accept_connections, NULL,
                  &(rq_task_opts){.scope = server.accepting}, NULL)) {
        rq_log("%s", rq_last_error());
        return -1;
    }
    return port;
}

void http_destroy(void)
{
    rq_scope_destroy(server.accepting);
    rq_queue_destroy(server.acceptor);
    rq_queue_destroy(server.connections);
}
