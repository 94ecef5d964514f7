/* Many timed C clients in one process, each with one call in flight: `crowd OPTIONS...`. */
#include <indusagi_mcp.h>
#include <stdlib.h>
#include <string.h>

#include "timing.h"

static imcp_handle *clients, queue;
static int count;

static void fail(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(1);
}

static size_t measure(const char *tool, int in_flight, int calls) {
    char params[128];
    size_t read = 0;
    uint64_t call;
    if (in_flight != count || calls < count) fail("each client has one call in flight");
    snprintf(params, sizeof params, "{\"name\":\"%s\",\"arguments\":{}}", tool);
    for (int at = 0; at < count; at++)
        if (imcp_submit(queue, clients[at], "callTool", params, &call, NULL)) fail("cannot submit");
    for (int sent = count, done = 0; done < calls;) {
        imcp_event event;
        if (imcp_queue_next(queue, -1, &event)) fail("the queue has closed");
        if (event.kind == IMCP_EVENT_COMPLETION) {
            if (event.status != IMCP_OK || strstr(event.json, "\"isError\":true")) fail(event.json);
            read += strlen(event.json), done++;
            if (sent++ < calls && imcp_submit(queue, event.source, "callTool", params, &call, NULL))
                fail("cannot submit");
        }
        imcp_string_free(event.json);
    }
    return read;
}

int main(int argc, char **argv) {
    count = argc - 1;
    clients = calloc(count, sizeof *clients);
    if (!clients || imcp_queue_new(&queue, NULL)) return 2;
    for (int at = 0; at < count; at++) {
        char *reply;
        if (imcp_client_new(argv[at + 1], &clients[at], &reply) || imcp_connect(clients[at], &reply)) fail(reply);
        imcp_string_free(reply);
    }
    serve(measure);
    return 0;
}
