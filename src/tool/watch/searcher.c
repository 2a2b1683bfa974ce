#include "tool/watch/searcher.h"

#include "shared/options.h"
#include "tool/holders/search.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

bool channel_send(int channel, const void *bytes, size_t size) {
    return send(channel, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool channel_receive(int channel, void *bytes, size_t size) {
    return recv(channel, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

/* It ends with the reporter, leaves no core, and is the OOM killer's first choice. */
static void be_expendable(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "gpuleak-search");
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", strlen("1000"));
    close(score);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    prctl(PR_SET_DUMPABLE, 0);
}

int searcher_main(int pid) {
    static struct options options;
    static struct target target = {.memory = NATIVE_MEMORY_FD, .maps = NATIVE_MAPS_FD};
    static struct images images = {.target = &target};
    be_expendable();
    options_from(environ, &options, NULL, NULL);
    images.symbols = symbols_new(pid, false);
    images.mine = options.mine;
    uint64_t question = 0;
    bool is_heard = true;
    while (is_heard && channel_receive(SEARCHER_CHANNEL_FD, &question, sizeof question)) {
        struct text answer = search_answer(&images, question);
        is_heard = channel_send(SEARCHER_CHANNEL_FD, &answer.size, sizeof answer.size) &&
                   channel_send(SEARCHER_CHANNEL_FD, answer.bytes, answer.size);
        free(answer.bytes);
    }
    return 0;
}
