// A server with the options that it is given, whose tool `who` returns the caller: `users OPTIONS HTTP_OPTIONS`.

#include <indusagi_mcp.h>
#include <stdio.h>

int main(int count, char **arguments) {
    imcp_handle queue, server;
    imcp_event event;
    uint64_t start;
    if (count != 3 || imcp_queue_new(&queue, NULL) || imcp_server_new(arguments[1], &server, NULL)) return 1;
    if (imcp_call(server, "addTool", "{\"name\":\"who\"}", NULL)) return 1;
    if (imcp_submit(queue, server, "startHttp", arguments[2], &start, NULL)) return 1;
    while (imcp_queue_next(queue, -1, &event) == IMCP_OK) {
        if (event.kind == IMCP_EVENT_REQUEST) {
            char *caller, answer[4096];
            if (imcp_call(event.request, "getCaller", NULL, &caller)) return 1;
            snprintf(answer, sizeof answer, "{\"result\":%s}", caller);
            imcp_call(event.request, "respond", answer, NULL);
            imcp_close(event.request);
            imcp_string_free(caller);
        } else {
            fprintf(stderr, "%s\n", event.json);
        }
        imcp_string_free(event.json);
    }
    return 1;
}
