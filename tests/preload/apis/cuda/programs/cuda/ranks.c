/* Two ranks that pass device memory as CUDA-aware MPI does: the sender exports each buffer, and the
 * receiver maps it and reads it. Prints both pids, the sender's first. */
#include "work.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int channel;

/* Returns in both processes: whether this is the receiver. */
static bool split(void) {
    int ends[2];
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends));
    pid_t child = fork();
    if (child)
        dprintf(STDOUT_FILENO, "%d %d\n", getpid(), child);
    channel = ends[!child];
    close(ends[child != 0]);
    start();
    return !child;
}

static void receive(bool keeps_mappings, bool reads_them_all) {
    CUdeviceptr mappings[ROUNDS];
    CUipcMemHandle handle;
    int count = 0;
    while (read(channel, &handle, sizeof handle) == sizeof handle) {
        OK(cuIpcOpenMemHandle(&mappings[count], handle,
                              CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)); /* @mapped */
        for (int i = reads_them_all ? 0 : count; i <= count; i++)
            launch(mappings[i]);
        OK(cuCtxSynchronize());
        if (keeps_mappings)
            count++;
        else
            OK(cuIpcCloseMemHandle(mappings[count]));
        REQUIRE(write(channel, "", 1) == 1);
    }
    while (count)
        OK(cuIpcCloseMemHandle(mappings[--count]));
    finish();
}

static void send_all(bool keeps_buffers) {
    CUdeviceptr buffers[ROUNDS];
    int count = 0;
    for (int round = 0; round < ROUNDS; round++) {
        CUipcMemHandle handle;
        OK(cuMemAlloc(&buffers[count], 2 * MIB)); /* @sent */
        launch(buffers[count]);
        OK(cuCtxSynchronize());
        OK(cuIpcGetMemHandle(&handle, buffers[count]));
        REQUIRE(write(channel, &handle, sizeof handle) == sizeof handle);
        REQUIRE(read(channel, &(char){0}, 1) == 1);
        if (keeps_buffers)
            count++;
        else
            OK(cuMemFree(buffers[count]));
        usleep(1000);
    }
    int status = 0;
    close(channel);
    REQUIRE(wait(&status) > 0 && status == 0);
    while (count)
        OK(cuMemFree(buffers[--count]));
    finish();
}

static void receiver_caches(void) {
    if (split())
        receive(!is_fixed, false);
    else
        send_all(false);
}

/* Fixed, the receiver goes on reading all that it was sent. */
static void sender_keeps(void) {
    if (split())
        receive(is_fixed, is_fixed);
    else
        send_all(true);
}

RUN_SCENARIOS(SCENARIO(receiver_caches), SCENARIO(sender_keeps))
