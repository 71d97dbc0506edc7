/* proxy.c - a request is two steps, each in a scope with a deadline: finding the response, and
 * sending it. So one that has run out of time can still be told so. */
#include "proxy.h"

#include <ctype.h>
#include <fcntl.h>
#include <http_parser.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define IDLE_LIMIT RQ_SEC(30)  /* between requests, and for the handshake */
#define SEND_LIMIT RQ_SEC(300) /* for a whole response */
#define FILES "/static/"

enum {
    CLIENT_HAS_LEFT = 499 /* for the log, as in nginx's */
};

struct connection {
    const struct proxy *proxy;
    struct stream *stream;
    rq_scope *idle; /* for the waits between requests, which a shutdown ends at once */
    http_parser parser;
    char input[4096];
    size_t size, parsed; /* of `input` */
    bool goes_on;

    struct exchange {
        char url[2048];
        size_t url_length;
        bool url_too_long, is_whole, was_sent;
        struct upstream_response response;
        int file; /* the body in place of the response's, or -1 */
    } now;
};

static void say(struct connection *connection, int status, const char *text)
{
    connection->now.response = (struct upstream_response){
        status, "Content-Type: text/plain; charset=utf-8\r\n", text, strlen(text), NULL};
}

/* Return: false for a name that is hidden, or could lead out of the root. */
static bool decode_path(const char *url, char *path)
{
    char *out = path;
    for (; *url && *url != '?'; url++) {
        char byte = *url;
        if (byte == '%' && isxdigit((unsigned char)url[1]) && isxdigit((unsigned char)url[2])) {
            byte = (char)strtol((char[]){url[1], url[2], '\0'}, NULL, 16);
            url += 2;
        }
        bool begins_name = out == path || out[-1] == '/';
        if (!byte || (begins_name && (byte == '.' || byte == '/')))
            return false;
        *out++ = byte;
    }
    *out = '\0';
    return true;
}

static const char *type_of(const char *path)
{
    static const char *const types[][2] = {
        {".html", "Content-Type: text/html\r\n"},     {".css", "Content-Type: text/css\r\n"},
        {".js", "Content-Type: text/javascript\r\n"}, {".svg", "Content-Type: image/svg+xml\r\n"},
        {".txt", "Content-Type: text/plain\r\n"},     {".md", "Content-Type: text/plain\r\n"}};
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < sizeof types / sizeof *types; i++)
        if (strcmp(suffix, types[i][0]) == 0)
            return types[i][1];
    return "Content-Type: application/octet-stream\r\n";
}

static void find_file(struct connection *connection, const char *url)
{
    char path[sizeof connection->now.url];
    int file = decode_path(url, path) ? rq_openat(connection->proxy->root, path,
                                                  O_RDONLY | O_CLOEXEC | O_NONBLOCK, 0, RQ_FOREVER)
                                      : -ENOENT;
    struct stat status;
    if (file >= 0 && fstat(file, &status) == 0 && S_ISREG(status.st_mode)) {
        connection->now.file = file;
        connection->now.response =
            (struct upstream_response){200, type_of(path), .size = (size_t)status.st_size};
        return;
    }
    if (file >= 0)
        rq_close(file);
    if (file >= 0 || file == -ENOENT || file == -ENOTDIR || file == -ENAMETOOLONG ||
        file == -EACCES)
        say(connection, 404, "there is no such file\n");
    else
        say(connection, 503, "cannot open the file now\n");
}

static void ask_upstream(struct connection *connection)
{
    const struct upstreams *upstreams = &connection->proxy->upstreams;
    if (!upstreams->servers[0].host) {
        say(connection, 502, "there is no --upstream; try " FILES "\n");
        return;
    }
    int err = upstream_get(upstreams, connection->now.url, connection->stream->fd,
                           &connection->now.response);
    if (err == -ECONNABORTED) {
        say(connection, CLIENT_HAS_LEFT, "");
    } else if (err == -ETIMEDOUT) {
        say(connection, 504, "the upstream has not answered in time\n");
    } else if (err) {
        rq_log("the upstream has failed: %s",
               err == -ENOENT ? "no such host or port" : strerror(-err));
        say(connection, 502, "the upstream has failed\n");
    }
}

static int on_url(http_parser *parser, const char *part, size_t length)
{
    struct exchange *now = &((struct connection *)parser->data)->now;
    now->url_too_long |= length >= sizeof now->url - now->url_length;
    if (!now->url_too_long) {
        memcpy(now->url + now->url_length, part, length);
        now->url_length += length;
    }
    return 0;
}

static int on_request_end(http_parser *parser)
{
    http_parser_pause(parser, 1);
    return 0;
}

/* Return: whether there is input to parse. */
static bool receive(struct connection *connection, uint64_t deadline)
{
    if (connection->parsed == connection->size) {
        connection->size =
            stream_read(connection->stream, connection->input, sizeof connection->input, deadline);
        connection->parsed = 0;
    }
    return connection->size > 0;
}

static void find_response(void *arg)
{
    static const http_parser_settings settings = {.on_url = on_url,
                                                  .on_message_complete = on_request_end};
    struct connection *connection = arg;
    struct exchange *now = &connection->now;
    http_parser *parser = &connection->parser;
    http_parser_pause(parser, 0);
    while (HTTP_PARSER_ERRNO(parser) == HPE_OK && !rq_current_is_asked_to_stop() &&
           receive(connection, RQ_FOREVER))
        connection->parsed +=
            http_parser_execute(parser, &settings, connection->input + connection->parsed,
                                connection->size - connection->parsed);
    now->is_whole = HTTP_PARSER_ERRNO(parser) == HPE_PAUSED;
    if (HTTP_PARSER_ERRNO(parser) == HPE_OK && rq_current_is_asked_to_stop())
        say(connection, 408, "the request has not come in time\n");
    else if (HTTP_PARSER_ERRNO(parser) == HPE_OK)
        say(connection, CLIENT_HAS_LEFT, "");
    else if (now->url_too_long)
        say(connection, 414, "the URL is too long\n");
    else if (!now->is_whole || now->url[0] != '/')
        say(connection, 400, "that is no request for a path\n");
    else if (parser->method != HTTP_GET && parser->method != HTTP_HEAD)
        say(connection, 501, "only GET and HEAD work here\n");
    else if (strncmp(now->url, FILES, strlen(FILES)) == 0)
        find_file(connection, now->url + strlen(FILES));
    else
        ask_upstream(connection);
}

static void send_response(void *arg)
{
    struct connection *connection = arg;
    struct exchange *now = &connection->now;
    const struct upstream_response *response = &now->response;
    char *head;
    int length =
        asprintf(&head, "HTTP/1.1 %d %s\r\n%sContent-Length: %zu\r\nConnection: %s\r\n\r\n",
                 response->status, http_status_str(response->status), response->headers,
                 response->size, connection->goes_on ? "keep-alive" : "close");
    if (length < 0)
        return;
    size_t size = connection->parser.method == HTTP_HEAD ? 0 : response->size;
    now->was_sent =
        stream_write(connection->stream, head, (size_t)length, response->body,
                     now->file < 0 ? size : 0) &&
        (now->file < 0 || stream_write_file(connection->stream, now->file, (int64_t)size));
    free(head);
}

static void write_line(void *line)
{
    puts(line);
    fflush(stdout);
    free(line);
}

static void log_exchange(struct connection *connection)
{
    struct exchange *now = &connection->now;
    for (char *at = now->url; *at; at++)
        if (*at <= ' ' || *at > '~')
            *at = '?';
    char *line;
    if (asprintf(&line, "%s %d %s", *now->url ? now->url : "-", now->response.status,
                 now->was_sent ? "sent" : "unsent") >= 0 &&
        rq_post(connection->proxy->log, write_line, line))
        free(line);
}

static bool run_within(uint64_t limit_ns, rq_fn step, struct connection *connection)
{
    rq_scope *scope;
    if (rq_scope_create(&scope, &(rq_scope_opts){.deadline_ns = rq_after(limit_ns)}))
        return false;
    bool has_run = rq_scope_run(scope, step, connection) == 0;
    rq_scope_destroy(scope);
    return has_run;
}

static void close_if_stopped(void *connection)
{
    ((struct connection *)connection)->goes_on &= !rq_current_is_asked_to_stop();
}

static void answer(struct connection *connection)
{
    struct exchange *now = &connection->now;
    *now = (struct exchange){.file = -1};
    if (!run_within(connection->proxy->request_ns, find_response, connection))
        say(connection, 503, "there is no memory for the request\n");
    connection->goes_on =
        now->is_whole && http_should_keep_alive(&connection->parser) && !connection->parser.upgrade;
    rq_scope_run(connection->idle, close_if_stopped, connection);
    if (now->response.status != CLIENT_HAS_LEFT)
        run_within(SEND_LIMIT, send_response, connection);
    connection->goes_on &= now->was_sent;
    log_exchange(connection);
    free(now->response.to_free);
    if (now->file >= 0)
        rq_close(now->file);
}

static void await_request(void *connection)
{
    receive(connection, rq_after(IDLE_LIMIT));
}

void proxy_serve(const struct proxy *proxy, struct stream *stream)
{
    struct connection connection = {.proxy = proxy, .stream = stream, .parser.data = &connection};
    http_parser_init(&connection.parser, HTTP_REQUEST);
    if (rq_scope_create(&connection.idle, &(rq_scope_opts){.cancel_on_shutdown = true}))
        return;
    do {
        rq_scope_run(connection.idle, await_request, &connection);
        if (connection.parsed == connection.size)
            break;
        answer(&connection);
        rq_yield(); /* while OpenSSL always finds input, nothing else would give way */
    } while (connection.goes_on);
    rq_scope_destroy(connection.idle);
}
