/* capture.c - points standard error at a file in memory. */
#include "support/support.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int file = -1, real_stderr = -1;
static char text[64 * 1024];

static const char *read_text(void)
{
    ssize_t length = pread(file, text, sizeof text - 1, 0);
    text[length < 0 ? 0 : length] = '\0';
    return text;
}

static void pass_text_on(int signal_number)
{
    (void)signal_number;
    read_text();
    (void)!write(real_stderr, text, strlen(text));
}

/* ThreadSanitizer takes dup2() over a descriptor that another thread wrote to for a race. */
static void point_stderr_at(int fd)
{
    assert_int_equal(syscall(SYS_dup3, fd, STDERR_FILENO, 0), STDERR_FILENO);
}

void capture_begin(void)
{
    file = memfd_create("stderr", MFD_CLOEXEC);
    real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    assert_true(file >= 0 && real_stderr >= 0);
    assert_int_equal(fcntl(file, F_SETFL, O_APPEND), 0);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = pass_text_on}, NULL);
    point_stderr_at(file);
}

bool captured(const char *part)
{
    return strstr(read_text(), part) != NULL;
}

const char *capture_end(void)
{
    point_stderr_at(real_stderr);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    read_text();
    close(file);
    close(real_stderr);
    return text;
}
