// Hosts the tools that ../README.md describes: `tools stdio|http`.
// It has no JSON parser, and leans on the order in which the library writes a request's members.

#include <indusagi_mcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *OPTIONS =
    "{\"name\":\"tools\",\"limits\":{\"stopTimeout\":500},\"tools\":["
    "{\"name\":\"echo\",\"description\":\"Returns its arguments\",\"inputSchema\":"
    "{\"type\":\"object\",\"properties\":{\"text\":{\"type\":\"string\"}},\"required\":[\"text\"]}},"
    "{\"name\":\"fail\"},{\"name\":\"count\"},{\"name\":\"confirm\"},{\"name\":\"wait\"},"
    "{\"name\":\"grow\"},{\"name\":\"cancelled\"}]}";

static imcp_handle queue, server, waiting;
static int cancelled;

static void must(imcp_status status) {
    if (status == IMCP_OK) return;
    fprintf(stderr, "status %d\n", (int)status);
    exit(1);
}

// Answers with `before`, `length` bytes of `json`, and `after`.
static void respond(imcp_handle request, const char *before, const char *json, size_t length, const char *after) {
    char *answer = malloc(strlen(before) + length + strlen(after) + 1);
    if (!answer) exit(1);
    sprintf(answer, "%s%.*s%s", before, (int)length, json, after);
    must(imcp_call(request, "respond", answer, NULL));
    imcp_close(request);
    free(answer);
}

static void call_tool(imcp_handle request, const char *json) {
    char name[32] = "", text[32];
    uint64_t call;
    sscanf(strstr(json, "\"name\":"), "\"name\":\"%31[^\"]", name);
    if (!strcmp(name, "echo")) {
        const char *arguments = strstr(json, "\"arguments\":") + strlen("\"arguments\":");
        printf("stray output\n");
        respond(request, "{\"result\":{\"structuredContent\":", arguments, strlen(arguments) - 2, "}}");
    } else if (!strcmp(name, "count")) {
        must(imcp_call(request, "progress", "{\"message\":\"one\"}", NULL));
        must(imcp_call(request, "progress", "{\"message\":\"two\"}", NULL));
        respond(request, "{\"result\":\"counted\"}", "", 0, "");
    } else if (!strcmp(name, "confirm")) {
        const char *form = "{\"message\":\"Sure?\",\"requestedSchema\":{\"type\":\"object\",\"properties\":{}}}";
        must(imcp_submit(queue, request, "elicit", form, &call, NULL));
    } else if (!strcmp(name, "wait")) {
        waiting = request;
        must(imcp_call(request, "progress", "{\"message\":\"waiting\"}", NULL));
    } else if (!strcmp(name, "grow")) {
        must(imcp_call(server, "addTool", "{\"name\":\"grown\"}", NULL));
        respond(request, "{\"result\":\"grown\"}", "", 0, "");
    } else if (!strcmp(name, "cancelled")) {
        respond(request, "{\"result\":", text, (size_t)sprintf(text, "%d", cancelled), "}");
    } else {
        respond(request, "{\"error\":{\"message\":\"on purpose\"}}", "", 0, "");
    }
}

int main(int count, char **arguments) {
    int on_stdio = count > 1 && !strcmp(arguments[1], "stdio"), serving = 1;
    uint64_t start;
    must(imcp_queue_new(&queue, NULL));
    must(imcp_server_new(OPTIONS, &server, NULL));
    must(imcp_submit(queue, server, on_stdio ? "startStdio" : "startHttp", NULL, &start, NULL));
    while (serving) {
        imcp_event event;
        must(imcp_queue_next(queue, -1, &event));
        if (event.kind == IMCP_EVENT_REQUEST) {
            call_tool(event.request, event.json);
        } else if (event.kind == IMCP_EVENT_WITHDRAWN) {
            cancelled += event.request == waiting;
            imcp_close(event.request);
        } else if (event.kind == IMCP_EVENT_COMPLETION && event.call == start) {
            must(event.status);
            serving = !on_stdio;
            if (serving) fprintf(stderr, "%s\n", event.json);
        } else if (event.kind == IMCP_EVENT_COMPLETION && event.status != IMCP_CANCELLED) {
            // An elicitation has ended, and its source is the request that asked.
            const char *member = event.status == IMCP_OK ? "{\"result\":" : "{\"error\":";
            respond(event.source, member, event.json, strlen(event.json), "}");
        }
        imcp_string_free(event.json);
    }
    imcp_close(server);
    imcp_close(queue);
    return 0;
}
