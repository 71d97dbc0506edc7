/* What the echo servers in C share. */
#include "echo/echo.h"
#include "support/support.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct echo_rules echo_rules;

int echo_listen(void)
{
    echo_rules = (struct echo_rules){
        .buffer_bytes = strcmp(row_name(), "stream") == 0 ? ECHO_STREAM_BYTES : ECHO_BUFFER_BYTES,
        .has_idle_timeout = strcmp(row_name(), "sparse") == 0,
        .has_costly_requests = strcmp(row_name(), "netmix") == 0};
    raise_descriptor_limit();

    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    require(!setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) &&
                !bind(fd, (struct sockaddr *)&address, sizeof address) && !listen(fd, SOMAXCONN),
            "cannot listen on loopback: %m");
    return fd;
}

void echo_measure(int listener, size_t milliseconds)
{
    struct sockaddr_in address = {0};
    getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    char *self = realpath("/proc/self/exe", NULL), *client, row[32], port[8], duration[24];
    require(self && asprintf(&client, "%.*s/bench-echo-client", (int)(strrchr(self, '/') - self),
                             self) > 0,
            "cannot find the client: %m");
    snprintf(row, sizeof row, "%s", row_name());
    snprintf(port, sizeof port, "%d", ntohs(address.sin_port));
    snprintf(duration, sizeof duration, "%zu", milliseconds);

    pid_t child;
    int status;
    char *arguments[] = {client, row, port, duration, NULL};
    require(!posix_spawn(&child, client, NULL, NULL, arguments, environ), "cannot run %s", client);
    _exit(waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status)
                                                                   : EXIT_FAILURE);
}
