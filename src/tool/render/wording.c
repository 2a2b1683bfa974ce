#include "tool/render/wording.h"

#include "tool/base/figures.h"
#include "tool/known/libraries.h"
#include "tool/model/names.h"
#include "tool/model/sites.h"

#include <inttypes.h>
#include <string.h>

struct kind_words {
    const char *noun;                      /* the kind's own name when NULL */
    const char *opencl, *runtime, *driver; /* the call that releases it, in each API */
};

static const struct kind_words words[KIND_COUNT] = {
    [KIND_BUFFER] = {NULL, "clReleaseMemObject", NULL, NULL},
    [KIND_IMAGE] = {NULL, "clReleaseMemObject", NULL, NULL},
    [KIND_SUB_BUFFER] = {NULL, "clReleaseMemObject", NULL, NULL},
    [KIND_PIPE] = {NULL, "clReleaseMemObject", NULL, NULL},
    [KIND_SVM] = {"SVM block", "clSVMFree", NULL, NULL},
    [KIND_USM] = {"USM block", "clMemFreeINTEL", NULL, NULL},
    [KIND_DEVICE] = {"device block", NULL, "cudaFree", "cuMemFree"},
    [KIND_PINNED] = {"pinned block", NULL, "cudaFreeHost", "cuMemFreeHost"},
    [KIND_REGISTERED] = {"registered block", NULL, "cudaHostUnregister", "cuMemHostUnregister"},
    [KIND_MANAGED] = {"managed block", NULL, "cudaFree", "cuMemFree"},
    [KIND_ARRAY] = {NULL, NULL, "cudaFreeArray", "cuArrayDestroy"},
    [KIND_VIRTUAL] = {"virtual block", NULL, NULL, "cuMemRelease"},
    [KIND_GRAPH_MEMORY] = {"graph allocation", NULL, "cudaFreeAsync", "cuMemFreeAsync"},
    [KIND_IPC_MEMORY] = {"IPC mapping", NULL, "cudaIpcCloseMemHandle", "cuIpcCloseMemHandle"},
    [KIND_EXTERNAL_MEMORY] = {"external block", NULL, "cudaDestroyExternalMemory",
                              "cuDestroyExternalMemory"},
    [KIND_POOL_BLOCK] = {"pool block", NULL, NULL, NULL},
    [KIND_MAPPING] = {NULL, "clEnqueueUnmapMemObject", NULL, "cuMemUnmap"},
    [KIND_ADDRESS_RANGE] = {"address range", NULL, NULL, "cuMemAddressFree"},
    [KIND_EVENT] = {NULL, "clReleaseEvent", "cudaEventDestroy", "cuEventDestroy"},
    [KIND_STREAM] = {NULL, NULL, "cudaStreamDestroy", "cuStreamDestroy"},
    [KIND_QUEUE] = {NULL, "clReleaseCommandQueue", NULL, NULL},
    [KIND_CONTEXT] = {NULL, "clReleaseContext", NULL, "cuCtxDestroy"},
    [KIND_PROGRAM] = {NULL, "clReleaseProgram", NULL, NULL},
    [KIND_KERNEL] = {NULL, "clReleaseKernel", NULL, NULL},
    [KIND_SAMPLER] = {NULL, "clReleaseSampler", NULL, NULL},
    [KIND_SUB_DEVICE] = {NULL, "clReleaseDevice", NULL, NULL},
    [KIND_COMMAND_BUFFER] = {"command buffer", "clReleaseCommandBufferKHR", NULL, NULL},
    [KIND_SEMAPHORE] = {NULL, "clReleaseSemaphoreKHR", "cudaDestroyExternalSemaphore",
                        "cuDestroyExternalSemaphore"},
    [KIND_GRAPH] = {NULL, NULL, "cudaGraphDestroy", "cuGraphDestroy"},
    [KIND_GRAPH_EXEC] = {"graph exec", NULL, "cudaGraphExecDestroy", "cuGraphExecDestroy"},
    [KIND_MODULE] = {NULL, NULL, NULL, "cuModuleUnload"},
    [KIND_LIBRARY] = {"library module", NULL, "cudaLibraryUnload", "cuLibraryUnload"},
    [KIND_LINK_STATE] = {"link state", NULL, NULL, "cuLinkDestroy"},
    [KIND_TEXTURE] = {NULL, NULL, "cudaDestroyTextureObject", "cuTexObjectDestroy"},
    [KIND_SURFACE] = {NULL, NULL, "cudaDestroySurfaceObject", "cuSurfObjectDestroy"},
    [KIND_POOL] = {NULL, NULL, "cudaMemPoolDestroy", "cuMemPoolDestroy"},
    [KIND_GRAPHICS_RESOURCE] = {"graphics resource", NULL, "cudaGraphicsUnregisterResource",
                                "cuGraphicsUnregisterResource"},
    [KIND_DESCRIPTOR] = {"exported descriptor", NULL, "close", "close"},
    [KIND_EGL_STREAM] = {"EGL stream", NULL, NULL, NULL},
};

/* Calls whose counterpart is not that of their kind. */
static const struct {
    const char *const *calls;
    const char *release;
} counterparts[] = {
    {PATTERNS("^cudaMallocAsync", "^cudaMallocFromPoolAsync"), "cudaFreeAsync"},
    {PATTERNS("^cuMemAllocAsync", "^cuMemAllocFromPoolAsync"), "cuMemFreeAsync"},
    {PATTERNS("^cudaMallocMipmappedArray", "^cudaExternalMemoryGetMappedMip"),
     "cudaFreeMipmappedArray"},
    {PATTERNS("^cuMipmappedArrayCreate", "^cuExternalMemoryGetMappedMip"),
     "cuMipmappedArrayDestroy"},
    {PATTERNS("^cudaExternalMemoryGetMappedBuffer", "^cudaMemPoolImportPointer"), "cudaFree"},
    {PATTERNS("^cuExternalMemoryGetMappedBuffer", "^cuMemPoolImportPointer"), "cuMemFree"},
    {PATTERNS("^cuDevicePrimaryCtxRetain"), "cuDevicePrimaryCtxRelease"},
    {PATTERNS("^cuGreenCtxCreate"), "cuGreenCtxDestroy"},
    {PATTERNS("^cudaGraphicsMapResources"), "cudaGraphicsUnmapResources"},
    {PATTERNS("^cuGraphicsMapResources"), "cuGraphicsUnmapResources"},
    {PATTERNS("^clEnqueueSVMMap"), "clEnqueueSVMUnmap"},
    {PATTERNS("^gpuleak_pool_alloc"), "gpuleak_pool_free"},
    {PATTERNS("^dup$"), "close"},
};

const char *say_kind(struct report *arena, enum kind kind, uint64_t count) {
    const char *noun = words[kind].noun ? words[kind].noun : kind_names[kind];
    return count == 1 ? noun : report_format(arena, "%ss", noun);
}

static const char *say_bytes_in(struct report *arena, struct amount amount, const char *things) {
    return report_format(arena, "%s%s%s %s", amount.bytes ? format_bytes(amount.bytes).text : "",
                         amount.bytes ? " in " : "", format_count(amount.count).text, things);
}

const char *say_amount(struct report *arena, enum kind kind, struct amount amount) {
    return say_bytes_in(arena, amount, say_kind(arena, kind, amount.count));
}

const char *say_site_kind(struct report *arena, const struct site *site, uint64_t count) {
    const char *noun = site->kind == KIND_POOL_BLOCK ? library_of_site(site)->block_noun : NULL;
    if (!noun)
        return say_kind(arena, site->kind, count);
    return count == 1 ? noun : report_format(arena, "%ss", noun);
}

const char *say_holder(struct report *arena, const struct holder *holder) {
    if (holder->cause == CAUSE_GLOBAL)
        return report_format(arena, "the global %s", holder->path);
    if (holder->cause == CAUSE_GARBAGE)
        return report_format(arena, "garbage (%s)", holder->path);
    if (holder->cause == CAUSE_SHARED_CYCLE)
        return report_format(arena, "a cycle of shared_ptr (%s)",
                             *holder->cycle ? holder->cycle : holder->path);
    if (holder->root == ROOT_UNNAMED_LOCAL && !*holder->name)
        return report_format(arena, "a local of %s", holder->local_of);
    /* "Reachable from" says that the path goes on. */
    struct holder typed = *holder;
    typed.step_count = holder_find_step(holder, STEP_UNTYPED);
    if (typed.step_count < holder->step_count)
        holder_spell(arena, &typed);
    return *holder->local_of
               ? report_format(arena, "%s (a local of %s)", typed.path, holder->local_of)
               : typed.path;
}

const char *say_part(struct report *arena, struct amount part, struct amount whole) {
    if (!whole.bytes && part.count < whole.count)
        return report_format(arena, "at least %s", format_count(part.count).text);
    if (part.bytes >= whole.bytes ||
        strcmp(format_bytes(part.bytes).text, format_bytes(whole.bytes).text) == 0)
        return "";
    return report_format(arena, "at least %s", format_bytes(part.bytes).text);
}

const char *say_kept_by(struct report *arena, const struct site *site, struct amount whole) {
    const struct holder *holder = site_holder(site);
    if (!holder)
        return "";
    const char *part = say_part(arena, holder->kept, whole);
    const char *of_whole = whole.bytes ? " of it " : " of them ";
    return report_format(arena, ", %s%s%s %s", part, *part ? of_whole : "",
                         holder_has_step(holder, STEP_UNTYPED) ? "reachable from" : "kept by",
                         say_holder(arena, holder));
}

const char *say_pool(struct report *arena, const struct pool *pool) {
    if (!*library_named(pool->name)->name)
        return "the program's own pool";
    return report_format(arena, "%s's %spool", pool->name, pool->is_on_host ? "pinned " : "");
}

const char *say_site_amount(struct report *arena, const struct site *site, struct amount amount) {
    if (site->memory != MEMORY_BORROWED || !amount.bytes)
        return say_bytes_in(arena, amount, say_site_kind(arena, site, amount.count));
    return report_format(arena, "%s over %s of the program's own memory",
                         say_amount(arena, site->kind, (struct amount){0, amount.count}),
                         format_bytes(amount.bytes).text);
}

const char *say_objects(struct report *arena, struct amount amount) {
    return say_bytes_in(arena, amount, amount.count == 1 ? "object" : "objects");
}

const char *say_times(struct report *arena, uint64_t count) {
    if (count == 1 || count == 2)
        return count == 1 ? "once" : "twice";
    return report_format(arena, "%s times", format_count(count).text);
}

const char *say_rate(struct report *arena, enum kind kind, const struct trend *trend) {
    if (trend->bytes_per_second > 0)
        return report_format(arena, "%s", format_byte_rate(trend->bytes_per_second).text);
    if (!(trend->count_per_second > 0))
        return "";
    struct figure rate = format_count_rate(trend->count_per_second);
    int digits = (int)strcspn(rate.text, "/");
    return report_format(arena, "%.*s %s%s", digits, rate.text,
                         say_kind(arena, kind, starts_with(rate.text, "1/") ? 1 : 2),
                         rate.text + digits);
}

const char *say_after(struct report *arena, const char *lead, const char *text) {
    return *text ? report_format(arena, "%s%s", lead, text) : "";
}

const char *say_over_baseline(struct report *arena, const struct site *site) {
    struct amount over = site->judged.over_baseline;
    if (over.bytes)
        return report_format(arena, "%s over the baseline", format_bytes(over.bytes).text);
    return over.count
               ? report_format(arena, "%s over the baseline", say_amount(arena, site->kind, over))
               : "";
}

const char *say_location(struct report *arena, const struct frame *frame) {
    if (frame->line)
        return report_format(arena, "%s%s%" PRIu32, base_name(frame->file), line_separator(frame),
                             frame->line);
    if (!*frame->module)
        return *frame->file ? base_name(frame->file) : "generated code";
    return report_format(arena, "%s+0x%" PRIx64, base_name(frame->module), frame->offset);
}

static const char *say_frame(struct report *arena, const struct frame *frame) {
    struct short_name name = shown_function_name(frame);
    bool is_named = *name.text && strcmp(name.text, "<module>") != 0;
    return report_format(arena, "at %s%s%s", say_location(arena, frame), is_named ? " in " : "",
                         is_named ? name.text : "");
}

const char *say_stack_place(struct report *arena, const struct stack *stack) {
    int frame = innermost_user_frame(stack);
    if (frame >= 0)
        return say_frame(arena, &stack->frames[frame]);
    if (!stack->count || !*stack->frames[0].module)
        return "at an unknown place";
    return report_format(arena, "inside %s", base_name(stack->frames[0].module));
}

const char *making_library(const struct site *site) {
    for (size_t i = 0; !*site->judged.library && i < site->stack.count; i++) {
        const struct frame *frame = &site->stack.frames[i];
        enum origin origin = facts_of_frame(frame).origin;
        if (origin == ORIGIN_SYSTEM && !frame->is_user)
            continue;
        bool is_readable = frame->is_user && (frame->line || origin == ORIGIN_OWN);
        return frame->language != LANGUAGE_NATIVE || frame->in_program || is_readable
                   ? NULL
                   : base_name(frame->module);
    }
    return NULL;
}

const char *say_place(struct report *arena, const struct site *site) {
    int user = site->judged.user_frame;
    if (user >= 0 && !site->stack.frames[user].line && !*site->stack.frames[user].function &&
        making_library(site))
        return report_format(arena, "inside %s", making_library(site));
    int helper = innermost_user_frame(&site->stack);
    if (site->judged.user_frame < 0 && helper < 0 && *site->judged.library)
        return report_format(arena, "inside %s", site->judged.library);
    if (site->judged.user_frame < 0)
        return say_stack_place(arena, &site->stack);
    const char *place = say_frame(arena, &site->stack.frames[site->judged.user_frame]);
    if (helper < 0 || helper == site->judged.user_frame)
        return place;
    return report_format(arena, "%s (through %s)", place,
                         say_location(arena, &site->stack.frames[helper]));
}

const char *say_callers(struct report *arena, const struct site *site) {
    enum { MAX_CALLERS = 2 };
    int first = innermost_user_frame(&site->stack);
    if (first < 0)
        return say_place(arena, site);
    const char *text = say_stack_place(arena, &site->stack);
    size_t callers = 0;
    for (size_t i = (size_t)first + 1; i < site->stack.count; i++)
        if (site->stack.frames[i].is_user && callers++ < MAX_CALLERS)
            text =
                report_format(arena, "%s < %s", text, say_location(arena, &site->stack.frames[i]));
    return text;
}

/* Whether the user wrote the creating call, and not a wrapper's constructor. */
static bool is_called_directly(const struct site *site) {
    if (site->kind == KIND_HANDLE ||
        site_is_called_through(site, library_of_site(site)->bare_calls))
        return true;
    if (making_library(site))
        return false;
    int user = innermost_user_frame(&site->stack);
    for (int i = 0; i < user; i++)
        if (matches_any(site->stack.frames[i].file, PATTERNS(".hpp$", "/thrust/")) ||
            matches_any(site->stack.frames[i].function, PATTERNS("thrust::", "^cl::")))
            return false;
    return !*site->judged.library ||
           (user >= 0 && site->stack.frames[user].language == LANGUAGE_JAVA &&
            !api_traits[site->gpu_api].has_runtime_layer);
}

static bool has_owner_class(const struct site *site) {
    return site->judged.owner_class && *site->judged.owner_class;
}

const char *counterpart_call(const struct site *site) {
    const struct kind_words *calls = &words[site->kind];
    if (site->kind == KIND_HANDLE) {
        const struct handle_call *call =
            site->stack.count ? handle_call_named(short_function_name(site->stack.frames).text)
                              : NULL;
        return call ? call->destroy : NULL;
    }
    for (size_t i = 0; i < sizeof counterparts / sizeof *counterparts; i++)
        if (site->kind != KIND_EVENT && matches_any(site->api, counterparts[i].calls))
            return counterparts[i].release;
    if (starts_with(site->api, "cl"))
        return calls->opencl;
    return starts_with(site->api, "cuda") ? calls->runtime : calls->driver;
}

const char *release_call(const struct site *site) {
    return is_called_directly(site) && !has_owner_class(site) ? counterpart_call(site) : NULL;
}

const char *say_how_to_release(struct report *arena, const struct site *site) {
    const char *call = release_call(site);
    const char *noun = say_kind(arena, site->kind, 1);
    if (call && site->kind == KIND_EVENT && starts_with(site->api, "clEnqueue"))
        return "Call clReleaseEvent on each event, or pass NULL for one that you do not need.";
    if (call)
        return report_format(arena, "Release %s %s with %s.",
                             site->live.count == 1 ? "the" : "each", noun, call);
    if (making_library(site))
        return report_format(
            arena,
            "%s made inside %s: look for its call that frees what it makes. To see "
            "its lines, add --debuginfod; if it is yours, --mine '%s'.",
            site->live.count == 1 ? "It was" : "They were", making_library(site),
            making_library(site));
    if (has_owner_class(site))
        return report_format(arena,
                             "~%s() releases %s %s, but has not run: find what keeps or loses the "
                             "object.",
                             site->judged.owner_class, site->live.count == 1 ? "the" : "each",
                             noun);
    if (site->kind == KIND_POOL_BLOCK && library_of_site(site)->block_noun)
        return report_format(
            arena, "Find what keeps these %s, and let them go.%s", say_site_kind(arena, site, 2),
            say_after(arena, " ",
                      library_of_site(site)->block_advice ? library_of_site(site)->block_advice
                                                          : ""));
    return report_format(arena, "Find what keeps the object that owns %s %s, and let it go.",
                         site->live.count == 1 ? "the" : "each", noun);
}

const char *say_next(struct report *arena, const char *list, const char *item) {
    return *list ? report_format(arena, "%s, %s", list, item) : item;
}

const char *say_error(struct report *arena, const struct finding *finding) {
    if (*finding->error_name)
        return report_format(arena, " with %s", finding->error_name);
    return finding->error ? report_format(arena, " with error %d", finding->error) : "";
}

bool heap_includes_buffers(const struct report *report) {
    for (size_t i = 0; i < report->device_count; i++)
        if (report->devices[i].shares_host_memory &&
            (api_traits[report->devices[i].gpu_api].is_nvidia_only))
            return true;
    for (size_t i = 0; i < report->unseen.count; i++)
        if (strcmp(report->unseen.items[i], "NvBufSurface") == 0)
            return true;
    return false;
}

const char *say_heap(const struct report *report) {
    return heap_includes_buffers(report) ? "anonymous" : "heap";
}
