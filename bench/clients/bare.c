/* The floor: `bare (COMMAND | URL)`. Blocking writes and reads, with nothing parsed: on two pipes, or on one
 * socket for each call in flight. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "timing.h"

static int to_server[2], from_server[2];

static size_t over_pipes(const char *tool, int in_flight, int calls) {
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

static int sockets[64];

/* A small reply comes in one piece, and ends with a line feed. */
static size_t over_sockets(const char *tool, int in_flight, int calls) {
    char body[256], request[512], reply[4096];
    int size = snprintf(body, sizeof body, "{\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"%s\"}}", tool);
    int length = snprintf(request, sizeof request, "POST /mcp HTTP/1.1\r\ncontent-length: %d\r\n\r\n%s", size, body);
    size_t total = 0;
    for (int at = 0; at < calls + in_flight; at++) {
        int connection = sockets[at % in_flight];
        if (at >= in_flight) {
            ssize_t got = read(connection, reply, sizeof reply);
            if (got < 2 || memcmp(reply + got - 2, "}\n", 2)) exit(1);
            total += (size_t)got;
        }
        if (at < calls && write(connection, request, (size_t)length) != length) exit(1);
    }
    return total;
}

static int serve_http(unsigned short port) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    for (size_t at = 0; at < sizeof sockets / sizeof *sockets; at++) {
        sockets[at] = socket(AF_INET, SOCK_STREAM, 0);
        setsockopt(sockets[at], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        if (connect(sockets[at], (void *)&address, sizeof address)) return 1;
    }
    serve(over_sockets);
    return 0;
}

int main(int argc, char **argv) {
    unsigned short port;
    if (argc == 2 && sscanf(argv[1], "http://127.0.0.1:%hu", &port) == 1) return serve_http(port);
    if (argc != 2 || pipe2(to_server, O_CLOEXEC) || pipe2(from_server, O_CLOEXEC)) return 2;
    fcntl(from_server[0], F_SETPIPE_SZ, 1 << 20);
    if (fork() == 0) {
        dup2(to_server[0], 0);
        dup2(from_server[1], 1);
        _exit(execv(argv[1], argv + 1));
    }
    serve(over_pipes);
    return 0;
}
