/* main.c - the ringq command's arguments and exit status. */
#include "doctor.h"

#include <ringq/ringq.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2
};

static const char usage[] =
    "Usage: ringq doctor [--json]\n"
    "       ringq --help | --version\n"
    "\n"
    "doctor shows what the kernel grants a ringq program that is started as this command is, and\n"
    "the setting that lifts each limit. With RINGQ_CGROUP=on it tries cgroup weights too.\n";

static int finish_output(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    rq_log("cannot write the output: %s", strerror(errno));
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    bool has_command = false, as_json = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0) {
            fputs(usage, stdout);
            return finish_output();
        }
        if (strcmp(argv[i], "--version") == 0) {
            puts("ringq " RINGQ_VERSION);
            return finish_output();
        }
        if (strcmp(argv[i], "--json") == 0) {
            as_json = true;
        } else if (!has_command && strcmp(argv[i], "doctor") == 0) {
            has_command = true;
        } else {
            rq_log("unknown argument \"%s\"", argv[i]);
            has_command = false;
            break;
        }
    }
    if (!has_command) {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    if (doctor(as_json)) {
        rq_log("%s", rq_last_error());
        return EXIT_FAILURE;
    }
    return finish_output();
}
