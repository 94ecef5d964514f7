/* A C program that hosts the library under awkward conditions, and checks what it does to the process.
 *
 *   host CASE OPTIONS     OPTIONS are a client's, as JSON. It prints nothing unless a check fails.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <indusagi_mcp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                     \
    do {                                                                                     \
        if (!(condition)) {                                                                  \
            fprintf(stderr, "line %d: %s\nlast reply: %s\n", __LINE__, #condition, reply);   \
            exit(1);                                                                         \
        }                                                                                    \
    } while (0)
#define RUN(steps) "{\"name\":\"run\",\"arguments\":{\"steps\":" steps "}}"
#define ECHO "{\"name\":\"echo\",\"arguments\":{}}"

static const char *options;
static _Thread_local char reply[8192];

static imcp_status call(imcp_handle target, const char *operation, const char *params) {
    char *text = NULL;
    imcp_status status = imcp_call(target, operation, params, &text);
    snprintf(reply, sizeof reply, "%s", text ? text : "");
    imcp_string_free(text);
    return status;
}

static imcp_handle connected(void) {
    imcp_handle client = 0;
    CHECK(imcp_client_new(options, &client, NULL) == IMCP_OK);
    CHECK(call(client, "connect", NULL) == IMCP_OK);
    return client;
}

static void finish(imcp_handle client) {
    CHECK(call(client, "disconnect", NULL) == IMCP_OK);
    imcp_close(client);
}

static int entries(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

struct state {
    void (*handlers[NSIG])(int);
    int blocked[NSIG];
    char folder[4096];
    unsigned long environment;
};

static void observe(struct state *state) {
    sigset_t mask;
    memset(state, 0, sizeof *state);
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0) state->handlers[number] = action.sa_handler;
        state->blocked[number] = sigismember(&mask, number);
    }
    CHECK(getcwd(state->folder, sizeof state->folder));
    for (char **variable = environ; *variable; variable++)
        for (const char *at = *variable; *at; at++)
            state->environment = state->environment * 31 + (unsigned char)*at;
}

static void global_state(void) {
    struct state before, after;
    observe(&before);
    CHECK(imcp_version() && entries("/proc/self/task") == 1);
    imcp_handle client = connected();
    CHECK(call(client, "callTool", RUN("[[\"error\",-32603]]")) == IMCP_SERVER_ERROR);
    CHECK(call(client, "callTool", RUN("[[\"raw\",\"junk\"],[\"exit\",1]]")) != IMCP_OK);
    finish(client);
    observe(&after);
    CHECK(memcmp(&before, &after, sizeof before) == 0);
}

/* The server goes while large and small writes, from this thread and the library's, are under way. */
static void sigpipe(void) {
    enum { SIZE = 512 << 10 };
    char *large = malloc(SIZE + 100);
    sprintf(large, "{\"name\":\"echo\",\"arguments\":{\"text\":\"%*s\"}}", SIZE, "");
    signal(SIGPIPE, SIG_DFL);
    imcp_handle client = connected();
    call(client, "callTool", "{\"name\":\"leave\"}");
    CHECK(call(client, "callTool", large) != IMCP_OK);
    CHECK(call(client, "callTool", ECHO) != IMCP_OK);
    finish(client);
    free(large);
}

static void reap_everything(int number) {
    (void)number;
    while (waitpid(-1, NULL, WNOHANG) > 0) {}
}

static void exit_is_noticed_with(void (*handler)(int)) {
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = handler}, NULL);
    imcp_handle client = connected();
    CHECK(call(client, "callTool", RUN("[[\"stderr\",\"last words\"],[\"exit\",3]]")) == IMCP_NOT_CONNECTED);
    CHECK(strstr(reply, "last words"));
    CHECK(call(client, "connect", NULL) == IMCP_OK);
    finish(client);
}

static void sigchld(void) {
    exit_is_noticed_with(SIG_IGN);
    exit_is_noticed_with(reap_everything);
}

/* The server is a program that prints its own signal state on stderr and exits. */
static void child_signals(void) {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    imcp_handle client = 0;
    CHECK(imcp_client_new(options, &client, NULL) == IMCP_OK);
    CHECK(call(client, "connect", NULL) == IMCP_CONNECTION_FAILED);
    CHECK(strstr(reply, "SigBlk:\\t0000000000000000") && strstr(reply, "SigIgn:\\t0000000000000000"));
    finish(client);
}

/* The library's threads must leave a signal for the thread that the host means to take it. */
static void sigwait_after_start(void) {
    imcp_handle client = connected();
    sigset_t wanted;
    int number = 0;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGUSR1);
    CHECK(call(client, "callTool", ECHO) == IMCP_OK);
    CHECK(sigwait(&wanted, &number) == 0 && number == SIGUSR1);
    finish(client);
}

static void forked(void) {
    imcp_handle inherited = connected();
    pid_t child = fork();
    if (child == 0) {
        CHECK(call(inherited, "callTool", ECHO) == IMCP_MISUSE && strstr(reply, "fork"));
        CHECK(call(inherited, "disconnect", NULL) == IMCP_MISUSE);
        imcp_close(inherited);
        imcp_handle own = connected();
        CHECK(own != inherited && call(own, "callTool", ECHO) == IMCP_OK);
        finish(own);
        exit(0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(call(inherited, "callTool", ECHO) == IMCP_OK);
    finish(inherited);
}

static void *call_until_closed(void *client) {
    while (call(*(imcp_handle *)client, "callTool", ECHO) == IMCP_OK) usleep(1000);
    return NULL;
}

static void closed_under_callers(void) {
    imcp_handle client = connected();
    pthread_t threads[4];
    for (int at = 0; at < 4; at++) pthread_create(&threads[at], NULL, call_until_closed, &client);
    usleep(200000);
    imcp_close(client);
    imcp_close(client);
    for (int at = 0; at < 4; at++) pthread_join(threads[at], NULL);
    CHECK(call(client, "callTool", ECHO) == IMCP_MISUSE);
    for (int tries = 0; waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0; tries++) {
        CHECK(tries < 3000);
        usleep(20000);
    }
}

static void cycles(void) {
    finish(connected());
    int descriptors = entries("/proc/self/fd"), threads = entries("/proc/self/task");
    for (int cycle = 0; cycle < 4; cycle++) {
        imcp_handle client = connected();
        if (cycle % 2) CHECK(call(client, "callTool", ECHO) == IMCP_OK);
        else CHECK(call(client, "callTool", RUN("[[\"exit\",1]]")) == IMCP_NOT_CONNECTED);
        finish(client);
    }
    CHECK(entries("/proc/self/fd") == descriptors && entries("/proc/self/task") == threads);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1);
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"global_state", global_state},
        {"sigpipe", sigpipe},
        {"sigchld", sigchld},
        {"child_signals", child_signals},
        {"sigwait", sigwait_after_start},
        {"fork", forked},
        {"closed_under_callers", closed_under_callers},
        {"cycles", cycles},
    };
    options = argv[argc - 1];
    for (size_t at = 0; argc == 3 && at < sizeof cases / sizeof *cases; at++) {
        if (strcmp(argv[1], cases[at].name) == 0) {
            cases[at].run();
            return 0;
        }
    }
    fputs("usage: host CASE OPTIONS\n", stderr);
    return 2;
}
