/* Forks without fork's handlers. The child leaks 20 bytes, and the parent 10. */
#include "opencl_setup.h"

#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    cl_mem inherited = clCreateBuffer(NULL, 0, 10, NULL, NULL);
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0) {
        CL_OK(clReleaseMemObject(inherited));
        return !clCreateBuffer(NULL, 0, 20, NULL, NULL);
    }
    int status = 0;
    return wait(&status) < 0 || status;
}
