/* Usage: daemon log|null|daemon. Gives its standard error up in that way, and then leaks. */
#include "any_gpu.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (strcmp(argv[1], "log") == 0) {
        close(STDERR_FILENO);
        REQUIRE(open("own.log", O_WRONLY | O_CREAT, 0600) == STDERR_FILENO);
        fputs("started\n", stderr);
    } else if (strcmp(argv[1], "null") == 0) {
        dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);
    } else if (strcmp(argv[1], "daemon") == 0) {
        REQUIRE(daemon(0, 0) == 0);
    }
    gpu_allocate(gpu_open(), 4096);
    return 0;
}
