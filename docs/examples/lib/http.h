/* http.h - as much of an HTTP server as the example needs: loopback, with a fiber for each
 * connection. Request bodies are read and ignored. */
#ifndef HTTP_H
#define HTTP_H

#include <ringq/ringq.h>

struct http_response {
    int status;
    const char *type;
    const char *body;
    size_t size;
    void *to_free; /* for free(), once the body has been sent */
};

/* Runs on the connection's fiber, so a ringq wait in it holds no thread. It is in the request's
 * scope, which has a deadline. */
typedef struct http_response (*http_handler)(const char *method, const char *path);

struct http_response http_text(int status, const char *text);

/* Serve on 127.0.0.1; port 0 is any. Return: the port, or -1 after saying why.
 * rq_shutdown() ends it: it takes no more connections, and ends each after its current request. */
int http_start(int port, rq_qos qos, http_handler handler);

/* After rq_shutdown(): free everything. */
void http_destroy(void);

#endif
