/* The outcome files through which reporters answer `gpuleak run`. One is empty until it is
 * answered, and then holds a word and the reason. */
#include "tool/watch/gate_file.h"

#include "shared/options.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char passed_word[] = "passed ";
static const char failed_word[] = "failed ";

enum { WORD_LENGTH = sizeof passed_word - 1 };

int gate_attend(const char *ledger_name) {
    const char *folder = getenv(OPTION_RUN_FOLDER);
    char path[PATH_MAX];
    if (!folder || !*folder ||
        snprintf(path, sizeof path, "%s/%s", folder, basename(ledger_name)) >= (int)sizeof path)
        return -1;
    int file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    /* Shared, since a reporter and its successor overlap. Unlike flock, it names its holder. */
    if (file >= 0)
        fcntl(file, F_SETLK, &(struct flock){.l_type = F_RDLCK});
    return file;
}

void gate_publish(int file, bool passed, const char *reason) {
    if (file < 0)
        return;
    dprintf(file, "%s%.*s", passed ? passed_word : failed_word, GATE_MAX_REASON - 1, reason);
    close(file);
}

void gate_read(int folder, const char *ledger_name, struct gate_answer *answer) {
    *answer = (struct gate_answer){0};
    int file = openat(folder, ledger_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return;
    /* The lock first: a reporter writes before it lets go. */
    struct flock lock = {.l_type = F_WRLCK};
    if (fcntl(file, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        answer->reporter = lock.l_pid;
    char word[WORD_LENGTH];
    if (read(file, word, sizeof word) == WORD_LENGTH &&
        read(file, answer->reason, sizeof answer->reason - 1) >= 0) {
        answer->answered = true;
        answer->passed = memcmp(word, passed_word, WORD_LENGTH) == 0;
    }
    close(file);
}
