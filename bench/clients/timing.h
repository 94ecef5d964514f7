/* The loop of a timed C client. workers.py describes what it reads and prints. */
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* `measure` makes the calls and returns how many bytes of results it read. */
static void serve(size_t (*measure)(const char *tool, int in_flight, int calls)) {
    char tool[64];
    int in_flight, calls;
    puts("ready");
    while (fflush(stdout) == 0 && scanf("%63s %d %d", tool, &in_flight, &calls) == 3) {
        double started = now();
        size_t read = measure(tool, in_flight, calls);
        printf("%.9f %zu\n", now() - started, read);
    }
}
