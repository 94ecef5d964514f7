// A blocking client: connects the servers of a config file, prints their tools, and calls one.
//
//     cc client.c $(pkg-config --cflags --libs indusagi-mcp) -o client
//     ./client mcp.json filesystem_read_text_file '{"path":"README.md"}'

#include <indusagi_mcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Prints a reply or an error, and frees it.
static int show(const char *label, imcp_status status, char **reply) {
    fprintf(status == IMCP_OK ? stdout : stderr, "%s: %s\n", label, *reply);
    imcp_string_free(*reply);
    return status == IMCP_OK;
}

// Gives 0 on failure.
static imcp_handle open_pool(const char *path) {
    char *servers, *error;
    imcp_status status = imcp_load_config(path, &servers);
    if (status != IMCP_OK) {
        show("config", status, &servers);
        return 0;
    }

    imcp_handle pool = 0;
    size_t size = strlen(servers) + sizeof "{\"servers\":}";
    char *options = malloc(size);
    if (options) {
        snprintf(options, size, "{\"servers\":%s}", servers);
        status = imcp_pool_new(options, &pool, &error);
        if (status != IMCP_OK) show("pool", status, &error);
    }
    free(options);
    imcp_string_free(servers);
    return pool;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc > 4) {
        fprintf(stderr, "usage: %s CONFIG TOOL [ARGUMENTS]\n", argv[0]);
        return 2;
    }
    imcp_handle pool = open_pool(argv[1]);
    if (!pool) return 1;

    // A server that fails to start is left out, and getFailures says why.
    char *reply;
    int ok = imcp_call(pool, "connectAll", NULL, NULL) == IMCP_OK &&
             show("status", imcp_call(pool, "getStatus", NULL, &reply), &reply) &&
             show("failures", imcp_call(pool, "getFailures", NULL, &reply), &reply) &&
             show("tools", imcp_call(pool, "getTools", NULL, &reply), &reply) &&
             show("result", imcp_call_tool(pool, argv[2], argv[3], &reply), &reply);

    imcp_call(pool, "disconnectAll", NULL, NULL);
    imcp_close(pool);
    return !ok;
}
