/* The echo server on libuv: one loop, one buffer, and no allocation unless a write must wait. */
#include "echo/echo.h"
#include "support/support.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <uv.h>

struct late_write {
    uv_write_t request;
    char bytes[ECHO_BUFFER_BYTES];
};

static void lend_buffer(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    static char bytes[ECHO_BUFFER_BYTES];
    *buffer = uv_buf_init(bytes, sizeof bytes);
}

static void free_write(uv_write_t *request, int status)
{
    (void)status;
    free(request);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void echo(uv_stream_t *stream, ssize_t count, const uv_buf_t *buffer)
{
    if (count < 0)
        uv_close((uv_handle_t *)stream, free_handle);
    if (count <= 0)
        return;
    uv_buf_t rest = uv_buf_init(buffer->base, (unsigned)count);
    int written = uv_try_write(stream, &rest, 1);
    if (written == count)
        return;
    written = written < 0 ? 0 : written;
    struct late_write *late = allocate(1, sizeof *late);
    rest = uv_buf_init(late->bytes, (unsigned)(count - written));
    memcpy(rest.base, buffer->base + written, rest.len);
    if (uv_write(&late->request, stream, &rest, 1, free_write))
        free(late);
}

static void accept_one(uv_stream_t *listener, int status)
{
    uv_tcp_t *connection = allocate(1, sizeof *connection);
    require(!status && !uv_tcp_init(listener->loop, connection) &&
                !uv_accept(listener, (uv_stream_t *)connection) &&
                !uv_read_start((uv_stream_t *)connection, lend_buffer, echo),
            "cannot accept");
}

static void serve(void *fd)
{
    uv_tcp_t listener;
    require(!uv_tcp_init(uv_default_loop(), &listener) && !uv_tcp_open(&listener, *(int *)fd) &&
                !uv_listen((uv_stream_t *)&listener, SOMAXCONN, accept_one),
            "cannot listen");
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

static void run_echo(size_t milliseconds)
{
    signal(SIGPIPE, SIG_IGN);
    int listener = echo_listen();
    uv_thread_t thread;
    require(!uv_thread_create(&thread, serve, &listener), "cannot start a thread");
    echo_measure(listener, milliseconds);
}

WORKLOADS = ECHO_WORKLOADS(run_echo);
