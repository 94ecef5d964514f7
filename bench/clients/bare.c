/* The floor: `bare COMMAND`. Blocking writes and reads on two pipes, with nothing parsed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "timing.h"

static int to_server[2], from_server[2];

static size_t measure(const char *tool, int in_flight, int calls) {
    static char requests[1 << 16], replies[1 << 20];
    size_t length = 0, total = 0;
    for (int i = 0; i < in_flight; i++)
        length += (size_t)sprintf(requests + length, "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"%s\"}}\n", tool);
    for (; calls > 0; calls -= in_flight) {
        if (write(to_server[1], requests, length) != (ssize_t)length) exit(1);
        for (int lines = 0; lines < in_flight;) {
            ssize_t got = read(from_server[0], replies, sizeof replies);
            if (got <= 0) exit(1);
            total += (size_t)got;
            for (char *at = replies; (at = memchr(at, '\n', (size_t)(replies + got - at))); at++) lines++;
        }
    }
    return total;
}

int main(int argc, char **argv) {
    if (argc != 2 || pipe2(to_server, O_CLOEXEC) || pipe2(from_server, O_CLOEXEC)) return 2;
    fcntl(from_server[0], F_SETPIPE_SZ, 1 << 20);
    if (fork() == 0) {
        dup2(to_server[0], 0);
        dup2(from_server[1], 1);
        _exit(execv(argv[1], argv + 1));
    }
    serve(measure);
    return 0;
}
