// Hosts three of the tools of ../conformance/server.py over HTTP.

#include <indusagi_mcp.h>
#include <stdio.h>
#include <string.h>

static const char *OPTIONS =
    "{\"name\":\"jobs\",\"tools\":[{\"name\":\"confirm_delete\",\"taskSupport\":\"optional\"},"
    "{\"name\":\"slow_compute\",\"taskSupport\":\"optional\"},{\"name\":\"test_reconnection\"}]}";
static const char *FORM = "{\"message\":\"Delete it?\",\"requestedSchema\":{\"type\":\"object\",\"properties\":{}}}";

int main(void) {
    imcp_handle queue, server;
    imcp_event event;
    uint64_t start, asking;
    if (imcp_queue_new(&queue, NULL) || imcp_server_new(OPTIONS, &server, NULL)) return 1;
    if (imcp_submit(queue, server, "startHttp", NULL, &start, NULL)) return 1;
    while (imcp_queue_next(queue, -1, &event) == IMCP_OK) {
        if (event.kind == IMCP_EVENT_REQUEST && strstr(event.json, "confirm_delete")) {
            if (imcp_submit(queue, event.request, "elicit", FORM, &asking, NULL)) return 1;
        } else if (event.kind == IMCP_EVENT_REQUEST && strstr(event.json, "test_reconnection")) {
            if (imcp_call(event.request, "closeStream", NULL, NULL)) return 1;
            if (imcp_call(event.request, "respond", "{\"result\":\"Resumed.\"}", NULL)) return 1;
            imcp_close(event.request);
        } else if (event.kind == IMCP_EVENT_WITHDRAWN) {
            imcp_close(event.request);
        } else if (event.kind == IMCP_EVENT_COMPLETION && event.call == start) {
            fprintf(stderr, "%s\n", event.json);
        } else if (event.kind == IMCP_EVENT_COMPLETION && event.status == IMCP_OK) {
            char answer[256];
            snprintf(answer, sizeof answer, "{\"result\":%s}", event.json);
            imcp_call(event.source, "respond", answer, NULL);
            imcp_close(event.source);
        }
        imcp_string_free(event.json);
    }
    return 1;
}
