// Many calls in flight on one connection, driven by poll(). The server needs a tool `echo`.
//
//     cc poll_loop.c $(pkg-config --cflags --libs indusagi-mcp) -o poll_loop
//     ./poll_loop '{"name":"everything","config":{"command":"mcp-server-everything"}}'

#include <errno.h>
#include <indusagi_mcp.h>
#include <inttypes.h>
#include <stdio.h>

#ifdef _WIN32 // The descriptor is a socket. Link with ws2_32.
#include <winsock2.h>
#define poll WSAPoll
#else
#include <poll.h>
#endif

enum { CALLS = 64 };

struct work {
    imcp_handle queue, client;
    uint64_t connecting;
    int in_flight, failed;
};

// Gives the call's id, or 0 if it did not start.
static uint64_t submit(struct work *work, const char *operation, const char *params) {
    uint64_t call;
    char *error;
    if (imcp_submit(work->queue, work->client, operation, params, &call, &error) != IMCP_OK) {
        fprintf(stderr, "%s\n", error);
        imcp_string_free(error);
        work->failed = 1;
        return 0;
    }
    work->in_flight++;
    return call;
}

static void completed(struct work *work, const imcp_event *event) {
    work->in_flight--;
    if (event->status != IMCP_OK) {
        fprintf(stderr, "call %" PRIu64 " failed: %s\n", event->call, event->json);
        work->failed = 1;
    } else if (event->call == work->connecting) {
        for (int i = 0; i < CALLS; i++) {
            char params[80];
            snprintf(params, sizeof params, "{\"name\":\"echo\",\"arguments\":{\"message\":\"number %d\"}}", i);
            submit(work, "callTool", params);
        }
    } else {
        printf("call %" PRIu64 ": %s\n", event->call, event->json);
    }
}

int main(int argc, char **argv) {
    if (argc != 2) {
        fprintf(stderr, "usage: %s CLIENT_OPTIONS\n", argv[0]);
        return 2;
    }
    struct work work = {0};
    char *error;
    if (imcp_queue_new(&work.queue, &error) != IMCP_OK || imcp_client_new(argv[1], &work.client, &error) != IMCP_OK) {
        fprintf(stderr, "%s\n", error);
        imcp_string_free(error);
        imcp_close(work.queue);
        return 1;
    }

    // A real program watches its own descriptors in the same poll().
    int descriptor;
    if (imcp_queue_fd(work.queue, &descriptor) != IMCP_OK) return 1;
    struct pollfd watched = {.fd = descriptor, .events = POLLIN};
    work.connecting = submit(&work, "connect", NULL);

    while (work.in_flight > 0) {
        if (poll(&watched, 1, -1) < 0 && errno != EINTR) {
            perror("poll");
            return 1;
        }
        imcp_event event;
        while (imcp_queue_next(work.queue, 0, &event) == IMCP_OK) {
            if (event.kind == IMCP_EVENT_COMPLETION) completed(&work, &event);
            if (event.kind == IMCP_EVENT_REQUEST) imcp_close(event.request);
            imcp_string_free(event.json);
        }
    }

    imcp_call(work.client, "disconnect", NULL, NULL);
    imcp_close(work.client);
    imcp_close(work.queue);
    return work.failed;
}
