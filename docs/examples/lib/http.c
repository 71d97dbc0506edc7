/* http.c - accepts connections, and on each parses requests and sends the handler's responses. */
#include "http.h"

#include <arpa/inet.h>
#include <http_parser.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#define CONNECTIONS_MAX 900 /* under the usual limit of 1024 descriptors */
#define BACKLOG_MAX 16      /* accepted, and waiting for one of those places */
#define PATIENCE RQ_SEC(30) /* for a whole request to arrive, or a response to leave */

struct connection {
    int fd;
    LIST_ENTRY(connection) link;
    char url[2048];
    size_t url_length;
    bool url_too_long;
};

static struct {
    int listener;
    rq_queue *acceptor, *connections;
    http_handler handler;
    atomic_bool stopping;
    rq_mutex lock; /* for `open` */
    LIST_HEAD(, connection) open;
} server;

struct http_response http_text(int status, const char *text)
{
    return (struct http_response){status, "text/plain; charset=utf-8", text, strlen(text), NULL};
}

/* Return: whether the connection goes on. */
static bool send_response(int fd, struct http_response response, bool with_body, bool keep_alive)
{
    char head[256];
    int length = snprintf(head, sizeof head,
                          "HTTP/1.1 %d %s\r\nContent-Type: %s\r\nContent-Length: %zu\r\n"
                          "Connection: %s\r\n\r\n",
                          response.status, http_status_str(response.status), response.type,
                          response.size, keep_alive ? "keep-alive" : "close");
    size_t size = with_body ? response.size : 0;
    uint64_t deadline = rq_after(PATIENCE);
    bool sent = rq_send(fd, head, (size_t)length, size ? MSG_MORE : 0, deadline) == length &&
                (!size || rq_send(fd, response.body, size, 0, deadline) == (ssize_t)size);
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

static bool answer(struct connection *connection, const http_parser *parser)
{
    connection->url[connection->url_length] = '\0';
    connection->url[strcspn(connection->url, "?")] = '\0';
    struct http_response response =
        connection->url_too_long ? http_text(414, "the URL is too long\n")
                                 : server.handler(http_method_str(parser->method), connection->url);
    connection->url_length = 0;
    connection->url_too_long = false;
    return send_response(connection->fd, response, parser->method != HTTP_HEAD,
                         http_should_keep_alive(parser) && !parser->upgrade && !server.stopping);
}

static void converse(struct connection *connection)
{
    static const http_parser_settings settings = {.on_url = on_url,
                                                  .on_message_complete = on_request_end};
    http_parser parser = {.data = connection};
    http_parser_init(&parser, HTTP_REQUEST);
    char buffer[4096];
    uint64_t deadline = rq_after(PATIENCE);
    for (ssize_t size; (size = rq_recv(connection->fd, buffer, sizeof buffer, 0, deadline)) > 0;) {
        for (size_t used = 0; used < (size_t)size;) {
            used += http_parser_execute(&parser, &settings, buffer + used, (size_t)size - used);
            if (HTTP_PARSER_ERRNO(&parser) == HPE_PAUSED) {
                if (!answer(connection, &parser))
                    return;
                http_parser_pause(&parser, 0);
                deadline = rq_after(PATIENCE);
            } else if (HTTP_PARSER_ERRNO(&parser) != HPE_OK) {
                send_response(connection->fd, http_text(400, "that is not HTTP\n"), true, false);
                return;
            }
        }
    }
}

static void hang_up(void *arg)
{
    struct connection *connection = arg;
    rq_mutex_lock(&server.lock);
    LIST_REMOVE(connection, link);
    rq_mutex_unlock(&server.lock);
    close(connection->fd);
    free(connection);
}

static void serve(void *connection)
{
    converse(connection);
    hang_up(connection);
}

static void admit(int fd)
{
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(fd);
        return;
    }
    connection->fd = fd;
    rq_mutex_lock(&server.lock);
    LIST_INSERT_HEAD(&server.open, connection, link);
    if (server.stopping) /* http_stop() has missed this one */
        shutdown(fd, SHUT_RD);
    rq_mutex_unlock(&server.lock);

    if (rq_post(server.connections, serve, connection)) {
        send_response(fd, http_text(503, "too many connections\n"), true, false);
        hang_up(connection);
    }
}

static void accept_connections(void *unused)
{
    (void)unused;
    while (!server.stopping) {
        int fd = rq_accept(server.listener, NULL, NULL, RQ_FOREVER);
        if (fd >= 0) {
            admit(fd);
        } else if (!server.stopping) {
            rq_log("cannot accept a connection: %s", strerror(-fd));
            rq_sleep(RQ_MS(100)); /* a lack of descriptors takes time to pass */
        }
    }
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
    connections.eager = true; /* a burst that finds free places is not a backlog */
    connections.on_drop = hang_up;
    if (rq_queue_create(&server.acceptor, &acceptor) ||
        rq_queue_create(&server.connections, &connections) ||
        rq_post(server.acceptor, accept_connections, NULL)) {
        rq_log("%s", rq_last_error());
        return -1;
    }
    return port;
}

void http_stop(void)
{
    server.stopping = true;
    shutdown(server.listener, SHUT_RD);
    rq_mutex_lock(&server.lock);
    for (struct connection *each = LIST_FIRST(&server.open); each; each = LIST_NEXT(each, link))
        shutdown(each->fd, SHUT_RD);
    rq_mutex_unlock(&server.lock);
}

void http_destroy(void)
{
    rq_queue_destroy(server.acceptor);
    rq_queue_destroy(server.connections);
    close(server.listener);
}
