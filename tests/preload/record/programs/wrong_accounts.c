/* Usage: wrong_accounts FIGURE [last]. Changes a figure in its own ledger, as a bug of the
 * recorder's would. Then it makes another buffer, unless that was to be the last thing that it
 * does. */
#include "opencl_setup.h"
#include "shared/ledger.h"

#include <string.h>

static char *find_ledger(void) {
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) && !strstr(line, LEDGER_SUFFIX)) {
    }
    fclose(maps);
    return (char *)strtoul(line, NULL, 16);
}

static struct ledger_record *record_of(char *ledger, cl_mem buffer) {
    for (char *at = ledger + sizeof(struct ledger_header);;) {
        struct ledger_records *chunk = (void *)at;
        size_t count = (chunk->entry.size - sizeof *chunk) / sizeof *chunk->records;
        for (size_t i = 0; chunk->entry.type == LEDGER_RECORDS && i < count; i++)
            if (chunk->records[i].handle == (uintptr_t)buffer)
                return &chunk->records[i];
        at += (chunk->entry.size + 7) & ~7U;
    }
}

int main(int argc, char **argv) {
    struct opencl cl = opencl_open();
    cl_mem buffer = clCreateBuffer(cl.context, 0, 4096, NULL, NULL);
    char *ledger = find_ledger();
    struct ledger_header *header = (void *)ledger;
    struct ledger_record *record = record_of(ledger, buffer);
    const char *figure = argv[1];
    ((struct ledger_site *)(ledger + record->site))->live_count += !strcmp(figure, "site");
    ((struct ledger_thread *)(ledger + record->thread))->records += !strcmp(figure, "thread");
    header->live_bytes -= !strcmp(figure, "total");
    header->peak_bytes -= !strcmp(figure, "peak");
    record->bytes += !strcmp(figure, "bytes");
    record->handle += !strcmp(figure, "handle");
    record->holders += !strcmp(figure, "holders");
    if (argc == 2)
        clCreateBuffer(cl.context, 0, 4096, NULL, NULL);
    fputs("went on\n", stderr);
    return 0;
}
