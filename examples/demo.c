/* Loads mcp.json, shows its servers and their tools, and reads a file through one. */
#include <indusagi_mcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *reply;

/* Ends the program on failure, when `reply` holds the error. */
static void check(imcp_status status) {
    if (status == IMCP_OK) return;
    fprintf(stderr, "%s\n", reply);
    exit(1);
}

/* Replies are JSON text, for the parser of your choice. This prints the start of one. */
static void show(const char *label, imcp_status status) {
    check(status);
    printf("%s: %.300s%s\n", label, reply, strlen(reply) > 300 ? "..." : "");
    imcp_string_free(reply);
}

int main(void) {
    check(imcp_load_config("examples/mcp.json", &reply));
    char *options = malloc(strlen(reply) + sizeof "{\"servers\":}");
    if (!options) return 1;
    sprintf(options, "{\"servers\":%s}", reply);
    imcp_string_free(reply);

    imcp_handle pool;
    check(imcp_pool_new(options, &pool, &reply));
    free(options);
    check(imcp_call(pool, "connectAll", NULL, &reply));
    imcp_string_free(reply);

    show("status", imcp_call(pool, "getStatus", NULL, &reply));
    show("tools", imcp_call(pool, "listAllTools", NULL, &reply));
    show("result", imcp_call_tool(pool, "filesystem_read_text_file", "{\"path\":\"hello.txt\"}", &reply));

    imcp_call(pool, "disconnectAll", NULL, NULL);
    imcp_close(pool);
    return 0;
}
