// A server on stdio with one tool, `add`.
//
//     cc server.c $(pkg-config --cflags --libs indusagi-mcp) -o server

#include <indusagi_mcp.h>
#include <stdio.h>
#include <string.h>

static const char OPTIONS[] = "{\"name\":\"adder\",\"tools\":[{"
                              "  \"name\":\"add\","
                              "  \"description\":\"Adds two numbers\","
                              "  \"inputSchema\":{"
                              "    \"type\":\"object\","
                              "    \"properties\":{\"a\":{\"type\":\"number\"},\"b\":{\"type\":\"number\"}},"
                              "    \"required\":[\"a\",\"b\"],"
                              "    \"additionalProperties\":false}}]}";

// The library has checked the arguments against the schema, so they hold two numbers and no text that
// could pass for a key. Anything richer calls for a JSON parser.
static int number(const char *json, const char *key, double *value) {
    const char *found = strstr(json, key);
    return found && sscanf(found + strlen(key), " : %lf", value) == 1;
}

// The JSON is {"type":"callTool","serverName":"adder","params":{"name":"add","arguments":{...}}}.
static void add(const imcp_event *event) {
    char answer[64];
    double a, b;
    int answered = number(event->json, "\"a\"", &a) && number(event->json, "\"b\"", &b) &&
                   snprintf(answer, sizeof answer, "{\"result\":\"%.17g\"}", a + b) > 0;
    imcp_call(event->request, "respond", answered ? answer : "{\"error\":{\"message\":\"unreadable\"}}", NULL);
    imcp_close(event->request);
}

int main(void) {
    imcp_handle queue = 0, server = 0;
    uint64_t serving;
    char *error;
    int running = imcp_queue_new(&queue, &error) == IMCP_OK && imcp_server_new(OPTIONS, &server, &error) == IMCP_OK &&
                  imcp_submit(queue, server, "startStdio", NULL, &serving, &error) == IMCP_OK;
    int failed = !running;
    if (failed) fprintf(stderr, "%s\n", error);
    imcp_string_free(error);

    imcp_event event;
    while (running && imcp_queue_next(queue, -1, &event) == IMCP_OK) {
        if (event.kind == IMCP_EVENT_REQUEST) add(&event);
        if (event.kind == IMCP_EVENT_COMPLETION && event.call == serving) {
            running = 0;
            failed = event.status != IMCP_OK;
            if (failed) fprintf(stderr, "%s\n", event.json);
        }
        imcp_string_free(event.json);
    }

    imcp_close(server);
    imcp_close(queue);
    return failed;
}
