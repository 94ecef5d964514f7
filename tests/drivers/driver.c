/* The C API behind the line protocol of README.md: one thread that polls its input and one queue. */

#include <indusagi_mcp.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A call in flight: the test's id for it, and the library's. */
struct call {
    uint64_t id, number;
    struct call *next;
};

static struct call *calls;
static imcp_handle queue;

static void require(int condition, const char *what) {
    if (!condition) {
        fprintf(stderr, "driver.c: %s\n", what);
        exit(1);
    }
}

/* Ends a line of output with one member, and frees its text. */
static void finish_line(const char *key, char *json) {
    for (char *at = json; (at = strpbrk(at, "\r\n"));) *at = ' ';
    printf("\"%s\":%s}\n", key, json);
    imcp_string_free(json);
}

static void report(uint64_t id, imcp_status status, char *json) {
    printf("{\"id\":%" PRIu64 ",", id);
    finish_line(status == IMCP_OK ? "result" : "error", json);
}

static void create(uint64_t id, imcp_status (*constructor)(const char *, imcp_handle *, char **),
                   const char *options) {
    imcp_handle handle;
    char *error;
    imcp_status status = constructor(options, &handle, &error);
    if (status == IMCP_OK) printf("{\"id\":%" PRIu64 ",\"result\":{\"handle\":%" PRIu64 "}}\n", id, handle);
    else report(id, status, error);
}

static void submit(uint64_t id, imcp_handle target, const char *operation, const char *params) {
    uint64_t number;
    char *error;
    imcp_status status = imcp_submit(queue, target, operation, params, &number, &error);
    if (status != IMCP_OK) {
        report(id, status, error);
        return;
    }
    struct call *call = malloc(sizeof *call);
    require(call != NULL, "out of memory");
    *call = (struct call){id, number, calls};
    calls = call;
}

static void obey(const char *line) {
    uint64_t id, target;
    char operation[64];
    int length;
    require(sscanf(line, "%" SCNu64 " %" SCNu64 " %63s %n", &id, &target, operation, &length) == 3, line);
    const char *params = line + length;

    if (strcmp(operation, "newClient") == 0) {
        create(id, imcp_client_new, params);
    } else if (strcmp(operation, "newPool") == 0) {
        create(id, imcp_pool_new, params);
    } else if (strcmp(operation, "cancel") == 0) {
        for (struct call *call = calls; call; call = call->next) {
            if (call->id == target) imcp_cancel(queue, call->number);
        }
    } else if (strcmp(operation, "respond") == 0) {
        require(imcp_call(target, "respond", params, NULL) == IMCP_OK, "an answer was refused");
        imcp_close(target);
    } else {
        submit(id, target, operation, params);
    }
}

static void complete(imcp_event event) {
    struct call **link = &calls;
    while (*link && (*link)->number != event.call) link = &(*link)->next;
    require(*link != NULL, "a call completed twice");
    struct call *call = *link;
    *link = call->next;
    report(call->id, event.status, event.json);
    free(call);
}

static void relay(imcp_event event) {
    switch (event.kind) {
    case IMCP_EVENT_COMPLETION:
        complete(event);
        break;
    case IMCP_EVENT_NOTIFICATION:
        printf("{\"source\":%" PRIu64 ",", event.source);
        finish_line("told", event.json);
        break;
    case IMCP_EVENT_REQUEST:
        printf("{\"source\":%" PRIu64 ",\"request\":%" PRIu64 ",", event.source, event.request);
        finish_line("asked", event.json);
        break;
    case IMCP_EVENT_WITHDRAWN:
        /* The handle stays open, so that a test can answer late. */
        printf("{\"withdrawn\":%" PRIu64 "}\n", event.request);
        imcp_string_free(event.json);
        break;
    }
}

/* Obeys the whole lines that have arrived. False at the end of input. */
static int read_commands(void) {
    enum { CHUNK = 1 << 16 };
    static char *buffer;
    static size_t length;
    buffer = realloc(buffer, length + CHUNK);
    require(buffer != NULL, "out of memory");
    ssize_t count = read(STDIN_FILENO, buffer + length, CHUNK);
    if (count <= 0) return 0;

    char *line = buffer, *limit = buffer + length + count;
    for (char *end = buffer + length; (end = memchr(end, '\n', (size_t)(limit - end))); line = ++end) {
        *end = '\0';
        obey(line);
    }
    length = (size_t)(limit - line);
    if (line != buffer) memmove(buffer, line, length);
    return 1;
}

int main(void) {
    struct pollfd watched[] = {{.fd = STDIN_FILENO, .events = POLLIN}, {.events = POLLIN}};
    require(imcp_queue_new(&queue, NULL) == IMCP_OK, "no queue");
    require(imcp_queue_fd(queue, &watched[1].fd) == IMCP_OK, "no descriptor");
    do {
        imcp_event event;
        while (imcp_queue_next(queue, 0, &event) == IMCP_OK) relay(event);
        fflush(stdout);
        require(poll(watched, 2, -1) > 0, "poll failed");
    } while (!watched[0].revents || read_commands());
    imcp_close(queue);
    return 0;
}
