/* Plain escape codes, not curses: a container often has no terminfo. */
#include "tool/cli/screen.h"

#include "tool/base/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

/* The alternate screen, without a cursor, and without wrapping what is wider than we reckoned. */
#define TAKE_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define GIVE_SCREEN_BACK "\033[?7h\033[?25h\033[?1049l"

static const int handled_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH};

static struct termios found_modes;
static bool has_keyboard;
static const char *unread = "";
static sigset_t mask_while_waiting;
static volatile sig_atomic_t must_quit, must_suspend;

static void on_signal(int number) {
    if (number == SIGTSTP)
        must_suspend = true;
    else if (number != SIGWINCH)
        must_quit = true;
}

static void take_terminal(void) {
    has_keyboard = tcgetattr(STDIN_FILENO, &found_modes) == 0;
    struct termios modes = found_modes;
    modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    modes.c_cc[VMIN] = 1;
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    fputs(TAKE_SCREEN, stdout);
}

void screen_leave(void) {
    fputs(GIVE_SCREEN_BACK, stdout);
    fflush(stdout);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &found_modes);
}

bool screen_enter(void) {
    const char *type = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || (type && strcmp(type, "dumb") == 0))
        return false;
    sigset_t handled;
    sigemptyset(&handled);
    for (size_t i = 0; i < sizeof handled_signals / sizeof *handled_signals; i++) {
        sigaddset(&handled, handled_signals[i]);
        sigaction(handled_signals[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    sigprocmask(SIG_BLOCK, &handled, &mask_while_waiting);
    setvbuf(stdout, NULL, _IOFBF, 0);
    take_terminal();
    return true;
}

struct screen_size screen_size(void) {
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct screen_size){size.ws_row ? size.ws_row : 24, size.ws_col ? size.ws_col : 80};
}

void screen_show(const char *lines) {
    size_t rows = screen_size().rows;
    for (size_t row = 1; row <= rows; row++) {
        int length = (int)strcspn(lines, "\n");
        printf("\033[%zuH\033[K%.*s", row, length, lines);
        lines += length + (lines[length] != '\0');
    }
    fflush(stdout);
}

static int take_key(void) {
    static const struct {
        const char *bytes;
        enum key key;
    } sequences[] = {{"\033[A", KEY_UP},   {"\033OA", KEY_UP},       {"\033[B", KEY_DOWN},
                     {"\033OB", KEY_DOWN}, {"\033[5~", KEY_PAGE_UP}, {"\033[6~", KEY_PAGE_DOWN}};
    for (size_t i = 0; i < sizeof sequences / sizeof *sequences; i++) {
        size_t length = strlen(sequences[i].bytes);
        if (strncmp(unread, sequences[i].bytes, length) == 0) {
            unread += length;
            return sequences[i].key;
        }
    }
    return (unsigned char)*unread++;
}

int screen_read_key(int64_t deadline) {
    static char typed[64];
    if (*unread)
        return take_key();
    int64_t left = deadline - now_ns();
    struct timespec patience = timespec_of(left > 0 ? left : 0);
    struct pollfd keyboard = {.fd = has_keyboard ? STDIN_FILENO : -1, .events = POLLIN};
    int ready = ppoll(&keyboard, 1, &patience, &mask_while_waiting);
    if (must_suspend) {
        must_suspend = false;
        screen_leave();
        raise(SIGSTOP);
        take_terminal();
    }
    if (must_quit)
        return KEY_QUIT;
    if (ready <= 0)
        return ready ? KEY_REDRAW : KEY_TIMEOUT;
    ssize_t count = read(STDIN_FILENO, typed, sizeof typed - 1);
    if (count <= 0)
        return KEY_QUIT;
    typed[count] = '\0';
    unread = typed;
    return take_key();
}
