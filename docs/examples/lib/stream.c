/* stream.c - drives OpenSSL from a fiber: try, wait for what it asks for, and try again. */
#include "stream.h"

#include <fcntl.h>
#include <openssl/err.h>

enum {
    RECORD_SIZE = 16384 /* the most that one TLS record holds */
};

static bool use_self_signed(SSL_CTX *context)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = X509_new();
    X509_NAME *name = certificate ? X509_get_subject_name(certificate) : NULL;
    bool ok = key && name && ASN1_INTEGER_set(X509_get_serialNumber(certificate), 1) &&
              X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                                         (const unsigned char *)"localhost", -1, -1, 0) &&
              X509_set_issuer_name(certificate, name) &&
              X509_gmtime_adj(X509_getm_notBefore(certificate), 0) &&
              X509_gmtime_adj(X509_getm_notAfter(certificate), 30L * 24 * 3600) &&
              X509_set_pubkey(certificate, key) && X509_sign(certificate, key, EVP_sha256()) &&
              SSL_CTX_use_certificate(context, certificate) && SSL_CTX_use_PrivateKey(context, key);
    X509_free(certificate);
    EVP_PKEY_free(key);
    return ok;
}

SSL_CTX *stream_load_certificate(const char *path)
{
    SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (context && SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) &&
        (path ? SSL_CTX_use_certificate_chain_file(context, path) == 1 &&
                    SSL_CTX_use_PrivateKey_file(context, path, SSL_FILETYPE_PEM) == 1
              : use_self_signed(context))) {
        SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
        return context;
    }
    char why[256];
    ERR_error_string_n(ERR_get_error(), why, sizeof why);
    rq_log("cannot use the certificate %s: %s", path ? path : "that it has made", why);
    SSL_CTX_free(context);
    return NULL;
}

bool stream_open(struct stream *stream, int fd, SSL_CTX *context)
{
    *stream = (struct stream){.fd = fd};
    /* OpenSSL needs that, and it lets rq_sendfile() do without a copy. */
    bool ok = fcntl(fd, F_SETFL, O_NONBLOCK) == 0;
    if (ok && context && (ok = (stream->tls = SSL_new(context)) && SSL_set_fd(stream->tls, fd)))
        SSL_set_accept_state(stream->tls);
    stream->has_failed = !ok;
    return ok;
}

void stream_close(struct stream *stream)
{
    if (stream->tls && !stream->has_failed && SSL_is_init_finished(stream->tls))
        (void)SSL_shutdown(stream->tls); /* once, with no wait for the client's reply */
    SSL_free(stream->tls);
    ERR_clear_error();
    rq_close(stream->fd);
}

/* OpenSSL keeps its errors in a queue of the thread's, and a fiber may change threads at any wait.
 * So there is no wait from ERR_clear_error(), through the call, to this.
 * Return: whether the call is to be made again. */
static bool await_retry(struct stream *stream, uint64_t deadline)
{
    int error = SSL_get_error(stream->tls, 0);
    if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE)
        return rq_poll(stream->fd, error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, deadline) > 0;
    stream->has_failed = error != SSL_ERROR_ZERO_RETURN;
    return false;
}

size_t stream_read(struct stream *stream, void *buffer, size_t size, uint64_t deadline)
{
    if (!stream->tls) {
        ssize_t got = rq_recv(stream->fd, buffer, size, 0, deadline);
        return got > 0 ? (size_t)got : 0;
    }
    size_t got;
    do {
        ERR_clear_error();
        if (SSL_read_ex(stream->tls, buffer, size, &got))
            return got;
    } while (await_retry(stream, deadline));
    return 0;
}

static bool encrypt_and_write(struct stream *stream, const void *bytes, size_t size)
{
    size_t written;
    do {
        ERR_clear_error();
        if (!size || SSL_write_ex(stream->tls, bytes, size, &written))
            return true;
    } while (await_retry(stream, RQ_FOREVER));
    stream->has_failed = true; /* a record may be half written */
    return false;
}

bool stream_write(struct stream *stream, const void *head, size_t head_size, const void *body,
                  size_t body_size)
{
    if (stream->tls)
        return encrypt_and_write(stream, head, head_size) &&
               encrypt_and_write(stream, body, body_size);
    const struct iovec parts[] = {{(void *)head, head_size}, {(void *)body, body_size}};
    return rq_writev(stream->fd, parts, 2, RQ_FOREVER) == (ssize_t)(head_size + body_size);
}

bool stream_write_file(struct stream *stream, int file, int64_t size)
{
    int64_t offset = 0;
    if (!stream->tls)
        return rq_sendfile(stream->fd, file, &offset, (size_t)size, RQ_FOREVER) == size;
    char record[RECORD_SIZE]; /* what OpenSSL encrypts must pass through memory */
    for (ssize_t got; offset < size; offset += got) {
        int64_t wanted = size - offset < RECORD_SIZE ? size - offset : RECORD_SIZE;
        got = rq_pread(file, record, (size_t)wanted, offset, RQ_FOREVER);
        if (got <= 0 || !encrypt_and_write(stream, record, (size_t)got))
            return false;
    }
    return true;
}
