/* upstream.c - each attempt is a spawned task, in a scope whose end cancels the loser. */
#include "upstream.h"

#include <http_parser.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    ATTEMPTS = 2
};

struct attempt {
    const struct upstream *server;
    int family;
    const char *url;
    rq_task *task;
    int err;
    struct upstream_response response;
    bool is_complete;
};

/* Return: a connected socket, or a negative errno. */
static int dial(const struct attempt *attempt)
{
    struct addrinfo hints = {.ai_family = attempt->family, .ai_socktype = SOCK_STREAM}, *addresses;
    int err = rq_getaddrinfo(attempt->server->host, attempt->server->port, &hints, &addresses,
                             RQ_FOREVER);
    if (err)
        return err;
    int fd = -1;
    for (const struct addrinfo *at = addresses; at && fd < 0; at = at->ai_next) {
        if ((fd = socket(at->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) < 0) {
            err = -errno;
        } else if ((err = rq_connect(fd, at->ai_addr, at->ai_addrlen, RQ_FOREVER))) {
            rq_close(fd);
            fd = -1;
        }
    }
    freeaddrinfo(addresses);
    return fd < 0 ? err : fd;
}

/* With HTTP/1.0 the response has no chunks. */
static int send_request(int fd, const struct attempt *attempt)
{
    const char *host = attempt->server->host;
    bool is_ipv6 = strchr(host, ':');
    char *request;
    int size = asprintf(&request, "GET %s HTTP/1.0\r\nHost: %s%s%s:%s\r\n\r\n", attempt->url,
                        is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "", attempt->server->port);
    if (size < 0)
        return -ENOMEM;
    ssize_t sent = rq_send(fd, request, (size_t)size, 0, RQ_FOREVER);
    free(request);
    return sent == size ? 0 : sent < 0 ? (int)sent : -EPIPE;
}

static int on_body(http_parser *parser, const char *part, size_t size)
{
    (void)part;
    ((struct attempt *)parser->data)->response.size += size;
    return 0;
}

static int on_response_end(http_parser *parser)
{
    ((struct attempt *)parser->data)->is_complete = true;
    http_parser_pause(parser, 1);
    return 0;
}

static bool is_passed_on(const char *line)
{
    static const char *const ours[] = {
        "Connection:", "Keep-Alive:", "Content-Length:", "Transfer-Encoding:"};
    for (size_t i = 0; i < sizeof ours / sizeof *ours; i++)
        if (strncasecmp(line, ours[i], strlen(ours[i])) == 0)
            return false;
    return true;
}

/* Find the parts of a whole response of @size bytes, and filter its headers in place. */
static int split(struct upstream_response *response, size_t size)
{
    char *text = response->to_free, *kept = text, *body = text + size - response->size;
    if (body - text < 4 || memcmp(body - 4, "\r\n\r\n", 4) != 0)
        return -EPROTO;
    for (char *line = (char *)rawmemchr(text, '\n') + 1, *next; line < body - 2; line = next) {
        next = (char *)rawmemchr(line, '\n') + 1;
        if (is_passed_on(line))
            kept = (char *)memmove(kept, line, (size_t)(next - line)) + (next - line);
    }
    *kept = '\0';
    response->headers = text;
    response->body = body;
    return 0;
}

static int receive_response(int fd, struct attempt *attempt)
{
    static const http_parser_settings settings = {.on_body = on_body,
                                                  .on_message_complete = on_response_end};
    struct upstream_response *response = &attempt->response;
    http_parser parser = {.data = attempt};
    http_parser_init(&parser, HTTP_RESPONSE);
    size_t size = 0, room = 0;
    while (!attempt->is_complete) {
        if (size == UPSTREAM_RESPONSE_MAX)
            return -EMSGSIZE;
        if (size == room) {
            char *larger = realloc(response->to_free, room = room ? 2 * room : 4096);
            if (!larger)
                return -ENOMEM;
            response->to_free = larger;
        }
        ssize_t got = rq_recv(fd, response->to_free + size, room - size, 0, RQ_FOREVER);
        if (got < 0)
            return (int)got;
        size_t parsed =
            http_parser_execute(&parser, &settings, response->to_free + size, (size_t)got);
        size += got ? parsed : 0;
        if (!attempt->is_complete && (!got || HTTP_PARSER_ERRNO(&parser) != HPE_OK))
            return -EPROTO;
    }
    response->status = (int)parser.status_code;
    return parser.flags & F_CHUNKED || response->status < 200 ? -EPROTO : split(response, size);
}

static void try_server(void *arg)
{
    struct attempt *attempt = arg;
    int fd = dial(attempt);
    if (!(attempt->err = fd < 0 ? fd : send_request(fd, attempt)))
        attempt->err = receive_response(fd, attempt);
    if (fd >= 0)
        rq_close(fd);
}

/* Return: the index of the attempt that has won, or a negative errno. */
static int race(struct attempt *attempts, uint64_t hedge_ns, int client, rq_scope *scope)
{
    rq_case cases[ATTEMPTS + 1] = {
        [ATTEMPTS] = {.kind = RQ_CASE_POLL, .fd = client, .events = POLLRDHUP}};
    for (int started = 0, failed = 0;;) {
        if (started < ATTEMPTS) { /* the one before is slow, or has failed */
            struct attempt *next = &attempts[started];
            int err = rq_spawn_with(try_server, next,
                                    &(rq_spawn_opts){.scope = scope, .fibers = true}, &next->task);
            if (err)
                return err;
            cases[started++] = (rq_case){.kind = RQ_CASE_TASK, .task = next->task};
        }
        int index =
            rq_select(cases, ATTEMPTS + 1, started < ATTEMPTS ? rq_after(hedge_ns) : RQ_FOREVER);
        if (index == ATTEMPTS)
            return -ECONNABORTED;
        if (index < 0 && (index != -ETIMEDOUT || rq_current_is_asked_to_stop()))
            return index;
        if (index < 0)
            continue;
        if (!attempts[index].err)
            return index;
        cases[index].kind = RQ_CASE_NONE;
        if (++failed == ATTEMPTS)
            return attempts[index].err;
    }
}

int upstream_get(const struct upstreams *upstreams, const char *url, int client,
                 struct upstream_response *response)
{
    struct attempt attempts[ATTEMPTS];
    for (int i = 0; i < ATTEMPTS; i++) /* .err stays so if it is dropped before it starts */
        attempts[i] =
            (struct attempt){&upstreams->servers[i], upstreams->family, url, .err = -ETIMEDOUT};
    rq_scope *scope;
    int winner = rq_scope_create(&scope, &(rq_scope_opts){.name = "upstream"});
    if (winner)
        return winner;
    winner = race(attempts, upstreams->hedge_ns, client, scope);
    rq_scope_destroy(scope);
    for (int i = 0; i < ATTEMPTS; i++) {
        rq_task_release(attempts[i].task);
        if (i == winner)
            *response = attempts[i].response;
        else
            free(attempts[i].response.to_free);
    }
    return winner < 0 ? winner : 0;
}
