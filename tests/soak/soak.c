/* Many calls over many servers, with kills, cancels and timeouts; then many connections.
 *
 *   soak YARDSTICK LEDGER CALLS CYCLES
 *
 * It fails unless every call ends exactly once, with its own answer or an error; no server runs a call
 * twice, or one said to be unsent; and memory, descriptors, threads and children return to their baseline.
 * It uses the queue, since only there would a second completion show.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <indusagi_mcp.h>
#include <inttypes.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REQUIRE(condition, ...)                    \
    do {                                           \
        if (!(condition)) {                        \
            fprintf(stderr, "soak: " __VA_ARGS__); \
            fputc('\n', stderr);                   \
            exit(1);                               \
        }                                          \
    } while (0)

enum { SERVERS = 50, IN_FLIGHT = 512, WARM_UP_CALLS = 5000, WARM_UP_CYCLES = 50, STALL_MS = 60000 };
/* One call in so many. A kill comes from here between calls, or from the server itself within one. */
enum { KILL_ODDS = 4000, CANCEL_ODDS = 50, SILENT_ODDS = 200 };
/* Tables keep the capacity of their busiest moment. A leak of one byte per call would exceed this. */
enum { HEAP_SLACK = 256 << 10 };

enum ending { PENDING, ANSWERED, CANCELLED, TIMED_OUT, UNKNOWN, NOT_SENT, ENDINGS };

struct flight {
    uint64_t call;
    long number;
    int server, cancelled;
};

struct usage {
    long heap, resident, descriptors, threads;
};

static char config[9000];
static unsigned char *ledger, *endings;
static long next_number, totals[ENDINGS], deaths;

static int one_in(int odds) {
    return random() % odds == 0;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static long entries(const char *path) {
    DIR *folder = opendir(path);
    long count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static struct usage usage(void) {
    long pages = 0;
    FILE *statm = fopen("/proc/self/statm", "r");
    REQUIRE(statm && fscanf(statm, "%*s %ld", &pages) == 1, "cannot read /proc/self/statm");
    fclose(statm);
    struct mallinfo2 heap = mallinfo2();
    return (struct usage){(long)(heap.uordblks + heap.hblkhd), pages * sysconf(_SC_PAGESIZE),
                          entries("/proc/self/fd") - 1, entries("/proc/self/task")};
}

static void print_usage(const char *when, struct usage now) {
    printf("%-18s heap %ld KiB, resident %ld KiB, %ld descriptors, %ld threads, no children\n", when,
           now.heap >> 10, now.resident >> 10, now.descriptors, now.threads);
}

static int is_child(int pid) {
    return waitid(P_PID, (id_t)pid, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Zombies count as children. */
static struct usage at_rest(void) {
    double deadline = seconds() + 30;
    while (waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0) {
        REQUIRE(seconds() < deadline, "children remain");
        usleep(10000);
    }
    usleep(300000);
    malloc_trim(0);
    return usage();
}

static void require_baseline(const char *when, struct usage baseline) {
    struct usage now = at_rest();
    print_usage(when, now);
    REQUIRE(now.descriptors == baseline.descriptors && now.threads == baseline.threads,
            "descriptors or threads leaked");
    REQUIRE(now.heap <= baseline.heap + HEAP_SLACK, "memory leaked");
}

static void call(imcp_handle client, const char *operation, const char *params) {
    char *reply = NULL;
    REQUIRE(imcp_call(client, operation, params, &reply) == IMCP_OK, "%s: %s", operation, reply);
    imcp_string_free(reply);
}

static imcp_handle new_client(void) {
    imcp_handle client = 0;
    REQUIRE(imcp_client_new(config, &client, NULL) == IMCP_OK, "cannot make a client");
    return client;
}

static void submit(imcp_handle queue, const imcp_handle *clients, struct flight *flight) {
    char params[128];
    *flight = (struct flight){.number = next_number++, .server = (int)(random() % SERVERS)};
    const char *rest = "}}";
    if (one_in(SILENT_ODDS)) rest = ",\"silent\":true},\"timeout\":50}";
    if (one_in(KILL_ODDS)) rest = ",\"fatal\":true}}";
    snprintf(params, sizeof params, "{\"name\":\"tally\",\"arguments\":{\"n\":%ld%s", flight->number, rest);
    REQUIRE(imcp_submit(queue, clients[flight->server], "callTool", params, &flight->call, NULL) == IMCP_OK,
            "cannot submit");
}

/* For an answer, `pid` gets the server that gave it. */
static enum ending classify(const imcp_event *event, const struct flight *flight, int *pid) {
    if (event->status == IMCP_OK) {
        long number = -1;
        sscanf(event->json, "{\"content\":[{\"type\":\"text\",\"text\":\"%ld %d", &number, pid);
        REQUIRE(number == flight->number, "call %ld got the answer %s", flight->number, event->json);
        return ANSWERED;
    }
    if (event->status == IMCP_CANCELLED && flight->cancelled) return CANCELLED;
    REQUIRE(event->status == IMCP_TIMEOUT || event->status == IMCP_NOT_CONNECTED,
            "unexpected error %s", event->json);
    if (strstr(event->json, "\"outcome\":\"notSent\"")) return NOT_SENT;
    REQUIRE(strstr(event->json, "\"outcome\":\"unknown\""), "an error has no outcome: %s", event->json);
    return event->status == IMCP_TIMEOUT ? TIMED_OUT : UNKNOWN;
}

static void run_calls(long count) {
    imcp_handle queue = 0, clients[SERVERS];
    struct flight flights[IN_FLIGHT] = {{0}};
    int killed[SERVERS] = {0};
    imcp_event event;
    REQUIRE(imcp_queue_new(&queue, NULL) == IMCP_OK, "cannot make a queue");
    for (int at = 0; at < SERVERS; at++) call(clients[at] = new_client(), "connect", NULL);

    long last = next_number + count;
    for (int at = 0; at < IN_FLIGHT && next_number < last; at++) submit(queue, clients, &flights[at]);
    for (long ended = 0; ended < count; imcp_string_free(event.json)) {
        REQUIRE(imcp_queue_next(queue, STALL_MS, &event) == IMCP_OK, "%ld calls never ended", count - ended);
        if (event.kind != IMCP_EVENT_COMPLETION) {
            deaths += strstr(event.json, "Connection lost") != NULL;
            continue;
        }
        struct flight *flight = flights, *other = &flights[random() % IN_FLIGHT];
        while (flight < flights + IN_FLIGHT && flight->call != event.call) flight++;
        REQUIRE(flight < flights + IN_FLIGHT, "call id %" PRIu64 " ended twice", event.call);
        int pid = 0;
        totals[endings[flight->number] = (unsigned char)classify(&event, flight, &pid)]++;
        if (pid && pid != killed[flight->server] && one_in(KILL_ODDS) && is_child(pid))
            kill(killed[flight->server] = pid, SIGKILL);
        flight->call = 0;
        ended++;
        if (next_number < last) submit(queue, clients, flight);
        if (one_in(CANCEL_ODDS)) {
            other = one_in(2) ? other : flight;
            other->cancelled = 1;
            imcp_cancel(queue, other->call);
        }
    }

    for (int at = 0; at < SERVERS; at++) {
        call(clients[at], "connect", NULL);
        call(clients[at], "disconnect", NULL);
        imcp_close(clients[at]);
    }
    for (; imcp_queue_next(queue, 200, &event) == IMCP_OK; imcp_string_free(event.json))
        REQUIRE(event.kind != IMCP_EVENT_COMPLETION, "call id %" PRIu64 " ended twice", event.call);
    imcp_close(queue);
}

/* A third each: an orderly end, a handle merely closed, and a connect given up half way. */
static void run_cycles(long count) {
    for (long cycle = 0; cycle < count; cycle++) {
        imcp_handle client = new_client(), queue = 0;
        if (cycle % 3 == 2) {
            REQUIRE(imcp_queue_new(&queue, NULL) == IMCP_OK, "cannot make a queue");
            REQUIRE(imcp_submit(queue, client, "connect", NULL, &(uint64_t){0}, NULL) == IMCP_OK,
                    "cannot submit");
            usleep((useconds_t)(random() % 3000));
        } else {
            call(client, "connect", NULL);
            call(client, "callTool", "{\"name\":\"small\"}");
            if (cycle % 3 == 0) call(client, "disconnect", NULL);
        }
        imcp_close(queue);
        imcp_close(client);
    }
}

static void audit(void) {
    for (long number = 0; number < next_number; number++) {
        int least = endings[number] == ANSWERED, most = endings[number] != NOT_SENT;
        REQUIRE(endings[number] != PENDING, "call %ld never ended", number);
        REQUIRE(least <= ledger[number] && ledger[number] <= most,
                "call %ld ran %d times, and ended as kind %d", number, ledger[number], endings[number]);
    }
}

int main(int argc, char **argv) {
    REQUIRE(argc == 5, "usage: soak YARDSTICK LEDGER CALLS CYCLES");
    long calls = atol(argv[3]), cycles = atol(argv[4]);
    size_t size = (size_t)calls + WARM_UP_CALLS;
    snprintf(config, sizeof config,
             "{\"name\":\"soak\",\"reconnect\":true,"
             "\"config\":{\"command\":\"%s\",\"args\":[\"--ledger\",\"%s\"]}}", argv[1], argv[2]);
    int file = open(argv[2], O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    REQUIRE(ftruncate(file, (off_t)size) == 0, "cannot make %s", argv[2]);
    ledger = mmap(NULL, size, PROT_READ, MAP_SHARED | MAP_POPULATE, file, 0);
    endings = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    REQUIRE(ledger != MAP_FAILED && endings != MAP_FAILED, "cannot map %s", argv[2]);
    close(file);

    run_calls(WARM_UP_CALLS);
    run_cycles(WARM_UP_CYCLES);
    struct usage baseline = at_rest();
    print_usage("after warming up:", baseline);
    memset(totals, 0, sizeof totals);
    deaths = 0;

    double started = seconds();
    run_calls(calls);
    audit();
    printf("%ld calls over %d servers in %.1f s, with %ld kills; none ran or ended twice\n", calls,
           SERVERS, seconds() - started, deaths);
    printf("  %ld answered, %ld cancelled, %ld timed out, %ld lost with their server, %ld not sent\n",
           totals[ANSWERED], totals[CANCELLED], totals[TIMED_OUT], totals[UNKNOWN], totals[NOT_SENT]);
    require_baseline("after the calls:", baseline);

    started = seconds();
    run_cycles(cycles);
    printf("%ld connect and close cycles in %.1f s\n", cycles, seconds() - started);
    require_baseline("after the cycles:", baseline);
    return 0;
}
