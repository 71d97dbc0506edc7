/* stream.h - a client's connection, with or without TLS, for a fiber. A stop of the caller's scope
 * ends each call, so only the first needs a deadline. */
#ifndef STREAM_H
#define STREAM_H

#include <openssl/ssl.h>
#include <ringq/ringq.h>

struct stream {
    int fd;
    SSL *tls; /* or NULL */
    bool has_failed;
};

/* From a PEM file with the key and the chain; with NULL, self-signed. Return: NULL after saying
 * why. */
SSL_CTX *stream_load_certificate(const char *path);

/* @context is NULL for plain text. The first read does the handshake. Close it also if this fails.
 */
bool stream_open(struct stream *stream, int fd, SSL_CTX *context);
void stream_close(struct stream *stream);

/* Return: the count; 0 at the end of the input, or after an error, the deadline or a stop. */
size_t stream_read(struct stream *stream, void *buffer, size_t size, uint64_t deadline);

/* Both return whether it was all written. */
bool stream_write(struct stream *stream, const void *head, size_t head_size, const void *body,
                  size_t body_size);
bool stream_write_file(struct stream *stream, int file, int64_t size);

#endif
