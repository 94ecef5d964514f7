/* A timed C client: `client OPTIONS`. It blocks for one call at a time, and uses a queue for more. */
#include <indusagi_mcp.h>
#include <stdlib.h>
#include <string.h>

#include "timing.h"

static imcp_handle client, queue;
static const char *arguments;

static size_t consume(imcp_status status, char *reply) {
    if (status != IMCP_OK || strstr(reply, "\"isError\":true")) {
        fprintf(stderr, "%s\n", reply);
        exit(1);
    }
    size_t length = strlen(reply);
    imcp_string_free(reply);
    return length;
}

static size_t measure(const char *tool, int in_flight, int calls) {
    size_t read = 0;
    char params[1024], *reply;
    if (in_flight == 1) {
        while (calls--) {
            double started = now();
            imcp_status status = imcp_call_tool(client, tool, arguments, &reply);
            read += consume(status, reply);
            latencies[noted++] = now() - started;
        }
        return read;
    }
    snprintf(params, sizeof params, "{\"name\":\"%s\",\"arguments\":%s}", tool, arguments);
    /* Calls are numbered in order, so a call's number finds the time at which it began. */
    uint64_t call, first = 0;
    for (int sent = 0; noted < calls;) {
        imcp_event event;
        for (; sent < calls && sent - noted < in_flight; sent++) {
            latencies[sent] = now();
            if (imcp_submit(queue, client, "callTool", params, &call, NULL) != IMCP_OK) exit(1);
            if (sent == 0) first = call;
            if (call != first + sent) exit(1);
        }
        if (imcp_queue_next(queue, -1, &event) != IMCP_OK) exit(1);
        size_t length = consume(event.status, event.json);
        if (event.kind != IMCP_EVENT_COMPLETION) continue;
        latencies[event.call - first] = now() - latencies[event.call - first];
        read += length, noted++;
    }
    return read;
}

int main(int argc, char **argv) {
    char *reply;
    arguments = getenv("BENCH_ARGUMENTS");
    if (argc != 2 || imcp_queue_new(&queue, NULL) || imcp_client_new(argv[1], &client, NULL)) return 2;
    imcp_status status = imcp_connect(client, &reply);
    consume(status, reply);
    serve(measure);
    return imcp_call(client, "disconnect", NULL, NULL);
}
