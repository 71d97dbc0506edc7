/* libuv.c - tasks' results arrive in libuv's loop */
#include "lib/primes.h"

#include <uv.h>

static int answered;

static void on_readable(uv_poll_t *watcher, int status, int events)
{
    (void)events;
    answered += print_answers(watcher->data);
    if (answered == QUESTIONS || status < 0)
        uv_close((uv_handle_t *)watcher, NULL); /* the loop's last handle, so it ends */
}

int main(void)
{
    rq_queue *queue;
    rq_completions *finished;
    if (rq_queue_create(&queue, &(rq_queue_opts){.name = "primes", .concurrency = QUESTIONS}) ||
        rq_completions_create(&finished) || ask_questions(queue, finished)) {
        fprintf(stderr, "%s\n", rq_last_error());
        return 1;
    }

    uv_loop_t *loop = uv_default_loop();
    uv_poll_t watcher = {.data = finished};
    int err = loop ? uv_poll_init(loop, &watcher, rq_completions_fd(finished)) : UV_ENOMEM;
    if (!err)
        err = uv_poll_start(&watcher, UV_READABLE, on_readable);
    if (err) {
        fprintf(stderr, "libuv: %s\n", uv_strerror(err));
        return 1;
    }
    uv_run(loop, UV_RUN_DEFAULT);

    uv_loop_close(loop);
    rq_completions_destroy(finished); /* only after the watcher: this closes the descriptor */
    return rq_queue_destroy(queue) || answered != QUESTIONS;
}
