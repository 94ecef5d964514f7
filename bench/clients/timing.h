/* The loop of a timed C client. workers.py describes what it reads and prints. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* How long each call of this round took, if `measure` notes that. */
static double *latencies;
static int noted;

static int by_size(const void *left, const void *right) {
    return (*(const double *)left > *(const double *)right) - (*(const double *)left < *(const double *)right);
}

/* `measure` makes the calls and returns how many bytes of results it read. */
static void serve(size_t (*measure)(const char *tool, int in_flight, int calls)) {
    char tool[64];
    int in_flight, calls;
    puts("ready");
    while (fflush(stdout) == 0 && scanf("%63s %d %d", tool, &in_flight, &calls) == 3) {
        if (!(latencies = realloc(latencies, calls * sizeof *latencies))) exit(1);
        noted = 0;
        double started = now();
        size_t read = measure(tool, in_flight, calls);
        printf("%.9f %zu", now() - started, read);
        qsort(latencies, noted, sizeof *latencies, by_size);
        if (noted) printf(" %.9f", latencies[noted * 99L / 100]);
        puts("");
    }
}
