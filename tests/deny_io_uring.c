/* deny_io_uring.c - runs a command with io_uring's calls failing with EPERM, as they do under
 * Docker's default seccomp profile. */
#include "support/filter.h"

#include <errno.h>
#include <error.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 2)
        error(2, 0, "usage: %s COMMAND [ARGUMENT...]", argv[0]);
    int err = filter_io_uring(SCMP_ACT_ERRNO(EPERM));
    if (err)
        error(EXIT_FAILURE, -err, "cannot install a seccomp filter");
    execvp(argv[1], argv + 1);
    error(EXIT_FAILURE, errno, "cannot run %s", argv[1]);
}
