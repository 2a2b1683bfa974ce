#include "preload/base/deadline.h"
#include "preload/base/elf_file.h"
#include "preload/holders/holders.h"
#include "preload/record/holders.h"
#include "preload/stacks/python.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_GLOBALS = 32,
    MOST_SEARCHED_BYTES = 32 << 20,
    NAME_BYTES = 256,
    WORDS_AT_A_TIME = 4096
};

struct search {
    struct live_blocks blocks;
    char names[MOST_GLOBALS][NAME_BYTES];
    uint32_t name_count, look_up_count;
    size_t searched_bytes;
    uintptr_t variable_end; /* of the last that was named */
    int memory;             /* a descriptor */
    struct deadline deadline;
};

static void note_word(struct search *search, const struct module *module, uintptr_t at,
                      uint64_t word) {
    struct live_block *block = word ? holders_find_block(search->blocks, word) : NULL;
    if (!block || block->start != word || block->holder)
        return;
    if (at >= search->variable_end) {
        if (search->look_up_count++ >= MOST_GLOBALS ||
            !elf_file_variable_at(module, at, search->names[search->name_count], NAME_BYTES,
                                  &search->variable_end))
            return;
        search->name_count++;
    }
    block->holder = search->name_count;
}

/* The kernel reads for us, since the program may have protected a page of its data. */
static void search_words(struct search *search, const struct module *module, uintptr_t start,
                         uintptr_t end) {
    static uint64_t words[WORDS_AT_A_TIME];
    search->variable_end = 0;
    for (uintptr_t at = (start + 7) & ~(uintptr_t)7; at < end && !search->deadline.has_passed;
         at += sizeof words) {
        ssize_t size = pread(search->memory, words,
                             end - at < sizeof words ? end - at : sizeof words, (off_t)at);
        for (ssize_t i = 0;
             i < size / (ssize_t)sizeof *words && !deadline_has_passed(&search->deadline); i++)
            note_word(search, module, at + (size_t)i * sizeof *words, words[i]);
    }
}

/* A module that is in no stack made none of the handles, and a driver keeps its own for other
 * reasons. */
static int search_module(struct dl_phdr_info *info, size_t size, void *context) {
    (void)size;
    struct search *search = context;
    const struct module *module = module_at((uintptr_t)info->dlpi_phdr);
    if (!module || !module->cached_ref || module->is_ours ||
        (!module->is_program && strncmp(module->path, "/usr/lib", strlen("/usr/lib")) == 0))
        return 0;
    for (int i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *header = &info->dlpi_phdr[i];
        uintptr_t start = info->dlpi_addr + header->p_vaddr;
        if (header->p_type != PT_LOAD || !(header->p_flags & PF_W) ||
            search->searched_bytes + header->p_memsz > MOST_SEARCHED_BYTES)
            continue;
        search->searched_bytes += header->p_memsz;
        search_words(search, module, start, start + header->p_memsz);
    }
    return 0;
}

static struct holder_words describe(uint32_t holder, void *context) {
    return (struct holder_words){
        .path = ((struct search *)context)->names[holder - 1], .detail = "", .cause = CAUSE_GLOBAL};
}

void holders_search_globals(void) {
    static struct search search;
    if (!startup_options()->holders || python_is_found())
        return;
    search.deadline.ns = clock_exact() + HOLDERS_PAUSE_NS / 4 * 3;
    search.blocks = holders_list_blocks(false, 0, HOLDERS_PAUSE_NS);
    search.memory = search.blocks.count ? open("/proc/self/mem", O_RDONLY | O_CLOEXEC) : -1;
    if (search.memory >= 0) {
        modules_walk(search_module, &search);
        close(search.memory);
        bool is_whole = !search.blocks.is_partial && !search.deadline.has_passed;
        holders_store(search.blocks, is_whole ? WALK_SATISFIED : WALK_STOPPED, describe, &search);
    }
    holders_free_blocks(search.blocks);
}
